//! Whether a student agrees with its teacher as often as it promises.

use serde::{Deserialize, Serialize};

use super::binomial::{at_most, lower_bound};

/// The chance of rejecting a student that does keep its promise.
const FUTILITY_ALPHA: f64 = 0.05;
/// A student that would need more held-out groups than this has no prospect of a proof.
const MOST_GROUPS: usize = 1_000_000;

/// How a student did on one row of each held-out group.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
#[schema(as = StudentTally)]
pub struct Tally {
    pub groups: usize,
    /// Those that it answered, and did not pass on to the model.
    pub answered: usize,
    pub agreed: usize,
}

impl Tally {
    pub fn coverage(self) -> f64 {
        self.answered as f64 / self.groups.max(1) as f64
    }

    pub fn agreement(self) -> Option<f64> {
        (self.answered > 0).then(|| self.agreed as f64 / self.answered as f64)
    }

    /// The highest agreement that it proves at the level `alpha`.
    pub fn bound(self, alpha: f64) -> f64 {
        lower_bound(self.agreed, self.answered, alpha)
    }

    /// A student that falls short of `promise` does this well with a chance of at most `alpha`.
    pub fn proves(self, promise: f64, alpha: f64) -> bool {
        at_most(self.answered - self.agreed, self.answered, 1.0 - promise) <= alpha
    }

    pub fn refutes(self, promise: f64) -> bool {
        at_most(self.agreed, self.answered, promise) <= FUTILITY_ALPHA
    }

    /// What to expect of this many groups, if they go like these.
    pub fn scaled_to(self, groups: usize) -> Self {
        let scaled =
            |count: usize| (count as f64 * groups as f64 / self.groups.max(1) as f64).round() as usize;
        let answered = scaled(self.answered);
        Self { groups, answered, agreed: answered - scaled(self.answered - self.agreed) }
    }

    /// About how many groups would prove `promise`, if they went like these.
    pub fn groups_to_prove(self, promise: f64, alpha: f64) -> Option<usize> {
        self.agreement().filter(|&agreement| agreement > promise)?;
        let sizes = std::iter::successors(Some(1), |groups| Some(groups + 1 + groups / 100));
        let mut sizes = sizes.take_while(|&groups| groups <= MOST_GROUPS);
        sizes.find(|&groups| self.scaled_to(groups).proves(promise, alpha))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flawless_student_needs_72_answers_to_prove_95_percent() {
        let flawless = Tally { groups: 20, answered: 10, agreed: 10 };
        assert!(flawless.scaled_to(144).proves(0.95, 0.025) && !flawless.scaled_to(142).proves(0.95, 0.025));
        assert!(matches!(flawless.groups_to_prove(0.95, 0.025), Some(143..=145)));
    }

    #[test]
    fn a_student_that_answers_nothing_proves_nothing() {
        let silent = Tally { groups: 500, answered: 0, agreed: 0 };
        assert!(!silent.proves(0.0, 0.025) && !silent.refutes(0.95));
        assert_eq!(silent.groups_to_prove(0.5, 0.025), None);
    }

    #[test]
    fn falling_short_by_little_neither_proves_nor_refutes() {
        let of = |agreed| Tally { groups: 100, answered: 100, agreed };
        assert!(!of(94).proves(0.95, 0.025) && !of(94).refutes(0.95) && of(89).refutes(0.95));
    }
}
