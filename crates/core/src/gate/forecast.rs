//! How many more cases an undecided trial will take.
//!
//! The gain that has been seen so far is itself uncertain, so one extrapolation is often out by a factor of five. The
//! trial is played on several times instead. Each new pair is drawn from all those before it, the drawn ones included
//! (Pólya's urn, which is the Bayesian bootstrap), so each future has a true gain of its own.

use serde::Serialize;

use super::{Outcome, Trial};
use crate::Score;

const FUTURES: usize = 50;
const HORIZON: usize = 5000;

/// In further groups. Four trials in five are settled between `low` and `high`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, utoipa::ToSchema)]
pub struct Forecast {
    pub low: usize,
    /// This and `high` are `None` beyond 5,000.
    pub median: Option<usize>,
    pub high: Option<usize>,
}

impl Trial {
    /// `None` where more cases of the same kind would not help, and for a student's promise.
    pub fn forecast(&self) -> Option<Forecast> {
        let &(usual, _) =
            self.pairs.first().filter(|_| self.student.is_none() && !self.has_too_many_missing())?;
        // A few pairs may hold no loss, or no win, though both can happen.
        let [wrong, right] = [Score::ZERO, Score::ONE].map(|score| Outcome { score, ..usual });
        let urn = [&self.pairs[..], &[(wrong, right), (right, wrong)]].concat();
        let mut rng = fastrand::Rng::with_seed(0);
        let mut lengths = Vec::from_iter((0..FUTURES).map(|_| self.clone().play_on(urn.clone(), &mut rng)));
        lengths.sort_by_key(|length| length.unwrap_or(usize::MAX));
        let tenth = FUTURES / 10;
        Some(Forecast {
            low: lengths[tenth - 1]?,
            median: lengths[FUTURES / 2],
            high: lengths[FUTURES - tenth],
        })
    }

    fn play_on(mut self, mut urn: Vec<(Outcome, Outcome)>, rng: &mut fastrand::Rng) -> Option<usize> {
        let mut drawn = 0;
        while drawn < HORIZON {
            // Each look reads every pair, so the looks grow rarer.
            let step = 2 + drawn / 6;
            for _ in 0..step {
                let (baseline, candidate) = urn[rng.usize(..urn.len())];
                urn.push((baseline, candidate));
                self.pairs.push((baseline, candidate));
                self.cautious_gains.push(candidate.score.get() - baseline.score.get());
            }
            drawn += step;
            if self.is_settled() {
                return Some(drawn);
            }
        }
        None
    }
}
