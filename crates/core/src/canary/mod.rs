//! The canary: a candidate takes a slice of live traffic, and is compared with the live version over the same period.

mod evidence;
mod rise;
mod risk;
mod traffic;

use jiff::SignedDuration;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

pub use self::evidence::{ArmFigures, Comparison, Evidence, Figures, Finding, Harm};
pub use self::traffic::{Arm, Failure, Seen, Traffic};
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

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    /// The candidate has a slice of the traffic.
    Canary,
    /// It has none, because a person must allow it before it meets any.
    Held,
    /// It is promoted, and compared with how the version before it did.
    Watch,
    Ended,
}

/// What a person has said about promoting.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Consent {
    NotAsked,
    Pending,
    Given,
    Refused,
    Lapsed,
}

/// Where a rollout stands, apart from its evidence.
#[derive(Debug, Clone, Copy)]
pub struct Position {
    pub phase: Phase,
    pub widenings: u32,
    pub age: SignedDuration,
    pub needs_person: bool,
    pub consent: Consent,
    pub paused: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Move {
    RollBack(Harm),
    Promote,
    AskApproval,
    Widen,
    Wait,
    /// End it with nothing promoted or rolled back.
    Close,
}

/// Rollback is weighed first, so a candidate that waits for approval, or in a paused loop, can still be withdrawn.
pub fn next_move(position: Position, evidence: &Evidence<'_>) -> Move {
    let Position { phase, widenings, age, needs_person, consent, paused } = position;
    let policy = evidence.policy;
    let least_age = SignedDuration::from_mins(evidence.terms.min_minutes.unwrap_or(0).into());
    let has_room = policy.slice_at(widenings + 1) > policy.slice_at(widenings);
    match (evidence.finding(), consent) {
        (Finding::Harmful(harm), _) => Move::RollBack(harm),
        _ if phase == Phase::Watch => {
            if age >= policy.watch {
                Move::Close
            } else {
                Move::Wait
            }
        }
        (_, Consent::Given) => Move::Promote,
        (_, Consent::Refused | Consent::Lapsed) => Move::Close,
        (_, Consent::Pending) => Move::Wait,
        _ if phase == Phase::Held => Move::AskApproval,
        _ if paused => Move::Wait,
        (Finding::Sound, _) if age >= least_age => {
            if needs_person {
                Move::AskApproval
            } else {
                Move::Promote
            }
        }
        _ if age >= policy.patience.max(least_age) => Move::AskApproval,
        _ if has_room && evidence.supports_widening(widenings) => Move::Widen,
        _ => Move::Wait,
    }
}
