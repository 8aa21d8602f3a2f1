//! How much each kind of feedback counts, learned from which kinds came before promotions.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::feedback::{Feedback, Grading};

/// No signal is ever ignored, and none can drown the others.
const BOUNDS: (f64, f64) = (0.5, 2.0);
/// Each signal starts as if it had led to this many rounds of the usual outcome.
const PRIOR_ROUNDS: f64 = 4.0;

/// The most telling thing that is known of a task's result.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum SignalKind {
    Correction,
    Comment,
    /// The other names are those of a [`Grading`], which is all that older tasks have.
    #[serde(alias = "person")]
    Rating,
    #[serde(alias = "signal")]
    Behaviour,
    Checks,
    Judge,
}

impl SignalKind {
    const ALL: [Self; 6] =
        [Self::Correction, Self::Comment, Self::Rating, Self::Behaviour, Self::Checks, Self::Judge];

    pub fn of(grading: Grading, said: &[Feedback]) -> Self {
        match grading {
            Grading::Person if said.iter().any(|said| said.expected.is_some()) => Self::Correction,
            Grading::Person if said.iter().any(|said| said.comment.is_some()) => Self::Comment,
            Grading::Person => Self::Rating,
            Grading::Signal => Self::Behaviour,
            Grading::Checks => Self::Checks,
            Grading::Judge => Self::Judge,
        }
    }
}

/// How many tasks had each signal.
pub type SignalCounts = BTreeMap<SignalKind, u32>;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct SignalWeight {
    pub signal: SignalKind,
    /// From 0.5 to 2. It starts at 1.
    pub weight: f64,
    /// The rounds that it led to, and the promotions. Each counts by this signal's share of what came before it.
    pub rounds: f64,
    pub promotions: f64,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct SignalWeights(pub Vec<SignalWeight>);

impl Default for SignalWeights {
    fn default() -> Self {
        Self::learn(&[])
    }
}

impl SignalWeights {
    /// From the signals before each round, and whether it ended in a promotion. A weight is the signal's rate of
    /// promotions over that of all rounds.
    pub fn learn(rounds: &[(SignalCounts, bool)]) -> Self {
        let promotions = rounds.iter().filter(|(_, is_promoted)| *is_promoted).count();
        let usual = promotions as f64 / rounds.len().max(1) as f64;
        let weigh = |signal| {
            let mut learned = SignalWeight { signal, weight: 1.0, rounds: 0.0, promotions: 0.0 };
            for (counts, is_promoted) in rounds {
                let own = counts.get(&signal).copied().unwrap_or_default();
                let share = f64::from(own) / f64::from(counts.values().sum::<u32>().max(1));
                learned.rounds += share;
                learned.promotions += if *is_promoted { share } else { 0.0 };
            }
            if usual > 0.0 {
                let rate = (learned.promotions + PRIOR_ROUNDS * usual) / (learned.rounds + PRIOR_ROUNDS);
                learned.weight = (rate / usual).clamp(BOUNDS.0, BOUNDS.1);
            }
            learned
        };
        Self(SignalKind::ALL.map(weigh).into())
    }

    pub fn of(&self, signal: SignalKind) -> f64 {
        self.0.iter().find(|known| known.signal == signal).map_or(1.0, |known| known.weight)
    }

    /// The most tasks that it can take for their weights to reach `total`.
    pub fn most_tasks_for(total: u32) -> u32 {
        (f64::from(total) / BOUNDS.0).ceil() as u32
    }
}

#[cfg(test)]
mod tests {
    use super::SignalKind::{Correction, Judge, Rating};
    use super::*;

    fn weights(each: usize) -> [String; 3] {
        let fruitful = (SignalCounts::from([(Correction, 9), (Judge, 1)]), true);
        let fruitless = (SignalCounts::from([(Judge, 10)]), false);
        let learned = SignalWeights::learn(&[vec![fruitful; each], vec![fruitless; 3 * each]].concat());
        [Correction, Judge, Rating].map(|signal| format!("{:.2}", learned.of(signal)))
    }

    #[test]
    fn a_weight_moves_with_the_evidence_and_stays_within_its_bounds() {
        assert_eq!(weights(0), ["1.00", "1.00", "1.00"]);
        assert_eq!(weights(1), ["1.55", "0.62", "1.00"]);
        assert_eq!(weights(50), ["2.00", "0.50", "1.00"]);
    }
}
