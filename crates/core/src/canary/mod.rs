//! The canary: a candidate takes a slice of live traffic, and is compared with the live version over the same period.

mod audits;
mod evidence;
mod policy;
mod rise;
mod risk;
mod traffic;

use jiff::SignedDuration;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

pub use self::audits::{AuditFigures, Audits};
pub use self::evidence::{ArmFigures, Comparison, Evidence, Figures, Finding, Harm};
pub use self::policy::{Policy, Rule, Terms};
pub use self::traffic::{Arm, Failure, Observation, Traffic};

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
