//! Choosing when a student answers. Both choices are made from its guesses on the rows that it was fitted on, each as
//! if that row's group had been left out.

use hivewright_core::gate::Tally;
use hivewright_core::student::Threshold;

use crate::trial::{Attempt, tally};

/// The share of unrelated messages that may pass for familiar, and the most of its own rows that this may cost.
const UNRELATED_ADMITTED: f64 = 0.05;
const MOST_UNFAMILIAR: f64 = 0.1;
/// Few rows say little about where a topic ends. Over the root of their number, this is the least share of them that
/// count as unfamiliar, and the most if that is more than usual.
const WITH_FEW_ROWS: [f64; 2] = [0.4, 2.5];
const RUNGS: usize = 200;

/// Messages on many topics, which show how like a student's rows an unrelated input can seem to an encoder.
pub fn unrelated_texts() -> Vec<String> {
    include_str!("unrelated.txt").lines().map(str::to_owned).collect()
}

fn quantile(sorted: &[f64], share: f64) -> f64 {
    sorted.get((share * sorted.len() as f64) as usize).copied().unwrap_or_default()
}

/// From the similarities of a student's own rows and of unrelated messages.
pub(crate) fn least_similarity(mut own: Vec<f64>, mut unrelated: Vec<f64>) -> f64 {
    own.sort_by(f64::total_cmp);
    unrelated.sort_by(f64::total_cmp);
    let [least, most] = WITH_FEW_ROWS.map(|share| (share / (own.len() as f64).sqrt()).min(0.5));
    let highest = quantile(&own, most.max(MOST_UNFAMILIAR));
    quantile(&unrelated, 1.0 - UNRELATED_ADMITTED).min(highest).max(quantile(&own, least))
}

/// Thresholds from the strictest to the laxest, each with how the student did at it.
pub struct Ladder(Vec<(Threshold, Tally)>);

impl Ladder {
    /// `attempts` are out of fold.
    pub fn new(attempts: &[Attempt], similarity: f64) -> Self {
        let mut margins =
            Vec::from_iter(attempts.iter().filter_map(|attempt| Some(attempt.guess.as_ref()?.margin)));
        margins.sort_by(|a, b| b.total_cmp(a));
        let margins = margins.iter().copied().step_by(margins.len().div_ceil(RUNGS).max(1)).chain([0.0]);
        let thresholds = margins.map(|margin| Threshold { margin, similarity });
        Self(thresholds.map(|threshold| (threshold, tally(attempts, threshold))).collect())
    }

    /// The laxest threshold at which the student reached `agreement`.
    pub fn laxest_with(&self, agreement: f64) -> Option<Threshold> {
        self.0
            .iter()
            .rfind(|(_, tally)| tally.agreement() >= Some(agreement))
            .map(|(threshold, _)| *threshold)
    }

    /// The highest agreement that this many held-out groups are expected to prove, and the rung that does so.
    fn best(&self, groups: usize, alpha: f64) -> (f64, usize) {
        let bounds = self.0.iter().map(|(_, tally)| tally.scaled_to(groups).bound(alpha)).zip(0..);
        bounds.max_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or_default()
    }

    pub fn provable(&self, groups: usize, alpha: f64) -> f64 {
        self.best(groups, alpha).0
    }

    /// About how many held-out groups would prove `promise` at some threshold. Rungs at which the student answered
    /// under a tenth of the rows are too small to go by.
    pub fn groups_to_prove(&self, promise: f64, alpha: f64) -> Option<usize> {
        let telling = self.0.iter().filter(|(_, tally)| tally.coverage() >= 0.1);
        telling.filter_map(|(_, tally)| tally.groups_to_prove(promise, alpha)).min()
    }

    /// Goes down from the rung that is likeliest to be proved, for as long as `held_out` proves `promise`, and returns
    /// the last that was. If the first is not, it returns that.
    ///
    /// The order is fixed before `held_out` is seen, and a threshold is reached only past all those before it. So one
    /// that breaks the promise is proved with a chance of at most `alpha` in all (Angelopoulos and others, *Learn then
    /// test*).
    pub fn descend(&self, held_out: &[Attempt], promise: f64, alpha: f64) -> Threshold {
        let (_, first) = self.best(held_out.len(), alpha);
        let rungs = self.0[first..].iter().map(|(threshold, _)| *threshold);
        let proved = rungs.take_while(|threshold| tally(held_out, *threshold).proves(promise, alpha));
        proved.last().unwrap_or(self.0[first].0)
    }
}
