//! What a candidate has to show, and how much is left to luck.

use serde::{Deserialize, Serialize};

use crate::{Invalid, invalid};

/// Each replay stores its own, so a verdict does not change with the settings.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Rules {
    /// The gain that counts, as a share of the baseline score; also the saving in cost or time that counts.
    pub improvement: f64,
    /// How much quality a cheaper or faster version must be shown not to lose.
    pub quality_margin: f64,
    /// The gain that the user finds worth shipping, in place of `improvement`'s.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub min_gain: Option<f64>,
    /// The share of an attempt's [`alpha`] at which a gain is tested after the first few pairs. A long test comes nearer
    /// to its bound than a short one. Replays that were stored without it were short, and took it all.
    #[serde(default = "whole")]
    pub alpha_share: f64,
}

fn whole() -> f64 {
    1.0
}

impl Default for Rules {
    fn default() -> Self {
        Self { improvement: 0.08, quality_margin: 0.03, min_gain: None, alpha_share: 0.5 }
    }
}

impl Rules {
    /// The user's gain, or else a share of the `baseline` score, or half of the remaining error if that is smaller.
    pub(super) fn required_gain(&self, baseline: f64) -> f64 {
        self.min_gain.unwrap_or((self.improvement * baseline).min((1.0 - baseline) / 2.0))
    }
}

/// A gain that a user gave in points, as a share. No replay could tell a tenth of a point, so less is taken for a slip.
pub fn gain_of_points(points: f64) -> Result<f64, Invalid> {
    if points == 0.0 || (0.1..100.0).contains(&points) {
        return Ok(points / 100.0);
    }
    Err(invalid!("the least gain is in points, as in 2 for a rise from 82% to 84%; it cannot be {points}"))
}

/// Which attempt on a live version this is, given the number of held-out groups now and at each earlier attempt.
/// An attempt stops counting once most groups are new to it.
pub fn attempt_number(held_out: usize, earlier: &[usize]) -> u32 {
    1 + earlier.iter().filter(|&&then| 2 * then > held_out).count() as u32
}

/// Attempt `k` may pass by luck with chance 0.05 / (k (k + 1)), which sums to 5% over any number of attempts.
pub fn alpha(attempt: u32) -> f64 {
    let k = f64::from(attempt.max(1));
    0.05 / (k * (k + 1.0))
}
