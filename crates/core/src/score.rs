//! A grade between 0 and 1.

use serde::{Deserialize, Serialize};

use crate::{Invalid, invalid};

/// A grade from 0 (wrong) to 1 (right). The gate's guarantees rest on these bounds.
#[derive(Debug, Clone, Copy, PartialEq, PartialOrd, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(try_from = "f64", into = "f64")]
pub struct Score(f64);

impl Score {
    pub const ZERO: Self = Self(0.0);
    pub const ONE: Self = Self(1.0);

    pub fn get(self) -> f64 {
        self.0
    }

    /// The share of `total` checks that passed.
    pub fn share(passed: usize, total: usize) -> Self {
        Self(passed.min(total) as f64 / total.max(1) as f64)
    }
}

impl TryFrom<f64> for Score {
    type Error = Invalid;

    fn try_from(value: f64) -> Result<Self, Invalid> {
        if (0.0..=1.0).contains(&value) {
            Ok(Self(value))
        } else {
            Err(invalid!("a score must be between 0 and 1, not {value}"))
        }
    }
}

impl From<Score> for f64 {
    fn from(score: Score) -> Self {
        score.0
    }
}

impl From<bool> for Score {
    fn from(right: bool) -> Self {
        if right { Self::ONE } else { Self::ZERO }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scores_outside_the_range_are_refused() {
        for value in [999.0, -0.1, f64::NAN, f64::INFINITY] {
            assert!(Score::try_from(value).is_err(), "{value}");
        }
        assert!(serde_json::from_str::<Score>("1.5").is_err());
    }
}
