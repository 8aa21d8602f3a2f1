//! The settings of a canary: the installation's, and each skill's own.

use jiff::SignedDuration;
use serde::{Deserialize, Serialize};

use super::traffic::Arm;
use crate::{CandidateId, Digest, Invalid, invalid};

/// The slices that follow the first.
const WIDER_SLICES: [f64; 2] = [0.25, 0.5];

/// How the evidence is turned into a decision.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Rule {
    /// A test that allows for chance, and for being looked at after every request.
    #[default]
    Sequential,
    /// The margins, applied to the observed means as they stand.
    Threshold,
}

/// An installation's rules for every canary.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Policy {
    pub rule: Rule,
    /// The share of traffic that a canary starts with.
    pub slice: f64,
    /// The fewest users on the candidate whose ratings can decide anything.
    pub min_feedback: usize,
    pub quality_drop: f64,
    pub error_rise: f64,
    pub timeout_rate: f64,
    /// How long a canary may stay undecided before a person is asked.
    pub patience: SignedDuration,
    /// How long a promoted version can still be rolled back automatically.
    pub watch: SignedDuration,
    pub approval_lifetime: SignedDuration,
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            rule: Rule::Sequential,
            slice: 0.05,
            min_feedback: 3,
            quality_drop: 0.03,
            error_rise: 0.02,
            timeout_rate: 0.05,
            patience: SignedDuration::from_hours(48),
            watch: SignedDuration::from_hours(24),
            approval_lifetime: SignedDuration::from_hours(72),
        }
    }
}

impl Policy {
    /// The share of traffic after `widenings` widenings.
    pub fn slice_at(&self, widenings: u32) -> f64 {
        let wider = WIDER_SLICES.into_iter().filter(|&wider| wider > self.slice);
        wider.take(widenings as usize).last().unwrap_or(self.slice)
    }

    /// The same `key` always draws the same lot for one candidate, so widening only ever adds users to it.
    pub fn assign(&self, candidate: &CandidateId, widenings: u32, key: &str) -> Arm {
        let lot = Digest::of_parts([candidate.as_str(), key]).number() as f64 / (1_u64 << 48) as f64;
        if lot < self.slice_at(widenings) { Arm::Candidate } else { Arm::Control }
    }
}

/// What a skill asks of its own canaries: `[canary]` in `skill.toml`. The live version's terms apply.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Terms {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rule: Option<Rule>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub require_approval: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min_minutes: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min_gain: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_error_rate: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min_satisfaction: Option<f64>,
}

impl Terms {
    pub(crate) fn is_default(&self) -> bool {
        *self == Self::default()
    }

    pub(crate) fn validate(&self) -> Result<(), Invalid> {
        let shares = [
            ("min_gain", self.min_gain),
            ("max_error_rate", self.max_error_rate),
            ("min_satisfaction", self.min_satisfaction),
        ];
        match shares
            .into_iter()
            .find_map(|(name, share)| Some((name, share.filter(|share| !(0.0..1.0).contains(share))?)))
        {
            Some((name, share)) => Err(invalid!("[canary] {name} is a share from 0 to below 1, not {share}")),
            None => Ok(()),
        }
    }
}
