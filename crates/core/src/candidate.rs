//! A candidate is a proposed version, with the reasons for it.

use serde::{Deserialize, Serialize};

use crate::Score;
use crate::gate::Verdict;
use crate::text::word;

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

impl CandidateState {
    /// Whether a replay that it passed can still warrant its promotion.
    pub fn may_use_proof(self) -> bool {
        self == Self::Validated || self.is_rolling_out()
    }

    /// Whether a canary has it in hand, so that only that canary's end can change it.
    pub fn is_rolling_out(self) -> bool {
        matches!(self, Self::Canary | Self::AwaitingApproval)
    }
}

impl From<Verdict> for CandidateState {
    fn from(verdict: Verdict) -> Self {
        match verdict {
            Verdict::Passed => Self::Validated,
            Verdict::Rejected => Self::Rejected,
            Verdict::Inconclusive => Self::Inconclusive,
        }
    }
}

/// Why Worm proposed a candidate.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Rationale {
    pub diagnosis: Diagnosis,
    pub changes: Vec<String>,
    /// Everything that was compared, the winner first. These scores chose it, so they are not evidence for it.
    pub tried: Vec<Tried>,
    /// For the planner, the skill whose cases it was searched on, and is to be proved on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub on: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Diagnosis {
    pub root_cause: RootCause,
    pub explanation: String,
    pub confidence: Score,
    /// The confidence is the share of failures that show this cause, rather than a model's own estimate.
    pub measured: bool,
}

impl Diagnosis {
    pub fn describe(&self) -> String {
        let cause = word(&self.root_cause).replace('_', " ");
        let source = if self.measured { "counted" } else { "the model's own estimate" };
        format!("{cause} (confidence {:.2}, {source}). {}", self.confidence.get(), self.explanation)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RootCause {
    WrongFormat,
    UnclearInstructions,
    MissingKnowledge,
    FaultyReasoning,
    BadPlan,
}

/// How one variant did on search cases.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Tried {
    pub changes: Vec<String>,
    pub cases: usize,
    pub search_score: f64,
}
