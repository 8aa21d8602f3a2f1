//! The states of a candidate, whether it is a skill's version or a strategy, and the events that move it.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::gate::Verdict;
use crate::text::{clip, word};
use crate::{Invalid, invalid};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum CandidateState {
    Proposed,
    Validated,
    Inconclusive,
    Rejected,
    Canary,
    AwaitingApproval,
    Promoted,
    RolledBack,
}

/// On what grounds a candidate meets traffic.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Grounds {
    Proof,
    /// A person does without proof.
    Override,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Event {
    /// The gate has weighed a skill's candidate, which can be replayed any number of times.
    Replayed(Verdict),
    /// The gate has weighed a strategy, which races only while it is undecided.
    Raced(Verdict),
    /// A person turns it down, unasked or when asked.
    Reject,
    StartCanary(Grounds),
    /// It is put to a person, before its canary or during it.
    AskApproval,
    /// A person allows a strategy's script to run, so that it can race.
    AllowTrial,
    /// Its canary ends undecided: nobody answered, or the live version changed.
    Lapse,
    Promote(Grounds),
    /// A person makes a strategy that was once live the live one again.
    Reinstate,
    /// A person takes back a rejection or a rollback.
    Reopen,
    RollBack,
}

/// The state after `event`, or `None` where the event cannot happen.
pub fn transition(state: CandidateState, event: Event) -> Option<CandidateState> {
    use CandidateState::*;
    match (state, event) {
        (Promoted | Canary | AwaitingApproval, Event::RollBack) => Some(RolledBack),
        (Promoted, Event::Reinstate) => Some(Promoted),
        (Promoted, _) => None,
        // Only the canary's end changes a candidate that is in one.
        (Canary | AwaitingApproval, Event::Replayed(_)) => Some(state),
        (_, Event::Replayed(verdict)) | (Proposed | Inconclusive, Event::Raced(verdict)) => {
            Some(match verdict {
                Verdict::Passed => Validated,
                Verdict::Rejected => Rejected,
                Verdict::Inconclusive => Inconclusive,
            })
        }
        (Rejected | RolledBack, Event::Reopen) => Some(Proposed),
        (_, Event::Reject) => Some(Rejected),
        (_, Event::StartCanary(grounds)) if state.admits(grounds) => Some(Canary),
        (_, Event::Promote(grounds)) if state.admits(grounds) => Some(Promoted),
        (Validated | Canary | AwaitingApproval, Event::AskApproval) => Some(AwaitingApproval),
        (AwaitingApproval, Event::AllowTrial) => Some(Proposed),
        (Canary | AwaitingApproval, Event::Lapse) => Some(Inconclusive),
        _ => None,
    }
}

impl CandidateState {
    pub const ALL: [Self; 8] = [
        Self::Proposed,
        Self::Validated,
        Self::Inconclusive,
        Self::Rejected,
        Self::Canary,
        Self::AwaitingApproval,
        Self::Promoted,
        Self::RolledBack,
    ];

    pub fn allows(self, event: Event) -> bool {
        transition(self, event).is_some()
    }

    fn admits(self, grounds: Grounds) -> bool {
        grounds == Grounds::Override
            || matches!(self, Self::Validated | Self::Canary | Self::AwaitingApproval)
    }
}

impl fmt::Display for CandidateState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&word(self).replace('_', " "))
    }
}

impl FromStr for CandidateState {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let names = || Self::ALL.map(|state| word(&state)).join(", ");
        let unknown = || invalid!("{:?} is not a state; use one of {}", clip(text, 80), names());
        Self::ALL.into_iter().find(|state| word(state) == text).ok_or_else(unknown)
    }
}

/// How things stood when a change was asked for. What is left unset may be anything.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Expected {
    /// The candidate's state.
    pub state: Option<CandidateState>,
    /// The number of the live version or strategy.
    pub version: Option<u32>,
}

impl Expected {
    pub fn check_state(self, subject: &str, found: CandidateState) -> Result<(), Conflict> {
        match self.state {
            Some(expected) if expected != found => {
                Err(Conflict::StateChanged { subject: subject.to_owned(), expected, found })
            }
            _ => Ok(()),
        }
    }

    pub fn check_version(self, name: &str, found: u32) -> Result<(), Conflict> {
        match self.version {
            Some(expected) if expected != found => {
                Err(Conflict::VersionChanged { name: name.to_owned(), expected, found })
            }
            _ => Ok(()),
        }
    }
}

/// A well-formed change that things as they now stand do not allow. Nothing was done.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Conflict {
    #[error("{subject} is now {found}, not {expected}, so nothing was changed; look at it again")]
    StateChanged { subject: String, expected: CandidateState, found: CandidateState },
    #[error("{name} is now at version {found}, not {expected}, so nothing was changed; look at it again")]
    VersionChanged { name: String, expected: u32, found: u32 },
    #[error("the answer of this case is now {found:?}, so nothing was changed; look at it again")]
    AnswerChanged { found: String },
    #[error("{subject} is already {state}{remedy}")]
    Transition { subject: String, state: CandidateState, remedy: String },
    #[error(
        "{subject} {why}; prove it with `hivewright candidate replay {subject}`, or pass --override REASON to go on without proof"
    )]
    Unproven { subject: String, why: String },
    #[error("a round of evolution is already under way for {skill}; wait until it has ended")]
    RoundUnderWay { skill: String },
}
