//! A paired test for a sample whose size was fixed beforehand, as a file of cases is.
//!
//! Each group gives one difference in [-1, 1]. With their sum `S` and the sum of their squares `Q`, the interval for the
//! true sum is `S ± (z √Q + 1)`. For pass/fail scores, whether that leaves out zero is McNemar's test with Edwards's
//! continuity correction. Where few groups differ, `Q` says little about the differences that were not seen, so the
//! interval also takes in each `T` with `|T - S| ≤ z √|T|`, the score interval for a count of rare events.

use serde::{Deserialize, Serialize};

use super::estimate::{Estimate, Z};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Difference {
    Better,
    /// Any loss is shown to be within the margin.
    NoWorse,
    Undecided,
    Worse,
}

/// The mean of `gains`, with its 95% interval.
pub(crate) fn mean_gain(gains: &[f64]) -> Option<Estimate> {
    let sum: f64 = gains.iter().sum();
    let spread = Z * gains.iter().map(|gain| gain * gain).sum::<f64>().sqrt() + 1.0;
    let lowest = |sum: f64| {
        let discriminant = Z * Z - 4.0 * sum;
        let by_rare_losses = (discriminant >= 0.0).then(|| -f64::midpoint(Z, discriminant.sqrt()).powi(2));
        by_rare_losses.map_or(sum - spread, |bound| bound.min(sum - spread))
    };
    let count = gains.len() as f64;
    (!gains.is_empty()).then(|| Estimate {
        mean: sum / count,
        low: (lowest(sum) / count).max(-1.0),
        high: (-lowest(-sum) / count).min(1.0),
    })
}

impl Difference {
    pub(crate) fn of(gain: Estimate, margin: f64) -> Self {
        if gain.high < 0.0 {
            Self::Worse
        } else if gain.low > 0.0 {
            Self::Better
        } else if gain.low > -margin {
            Self::NoWorse
        } else {
            Self::Undecided
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn outcome(losses: usize, wins: usize, ties: usize) -> Difference {
        let gain = mean_gain(&[vec![-1.0; losses], vec![1.0; wins], vec![0.0; ties]].concat()).unwrap();
        Difference::of(gain, 0.03)
    }

    #[test]
    fn by_the_binomial_distribution_an_equal_side_is_never_called_worse_more_than_once_in_forty() {
        for tosses in 1..=400 {
            let mut term = 0.5_f64.powi(tosses as i32);
            let mut chance = 0.0;
            for wins in (0..tosses).take_while(|wins| outcome(tosses - wins, *wins, 0) == Difference::Worse) {
                chance += term;
                term *= (tosses - wins) as f64 / (wins + 1) as f64;
            }
            assert!(chance <= 0.025, "{chance} with {tosses}");
        }
    }

    #[test]
    fn six_differences_one_way_are_the_fewest_that_decide() {
        assert_eq!(outcome(5, 0, 50), Difference::Undecided);
        assert_eq!(outcome(6, 0, 50), Difference::Worse);
        assert_eq!(outcome(0, 6, 50), Difference::Better);
    }

    #[test]
    fn a_few_equal_answers_do_not_show_that_nothing_was_lost() {
        assert_eq!(outcome(0, 0, 128), Difference::Undecided);
        assert_eq!(outcome(0, 0, 129), Difference::NoWorse);
    }
}
