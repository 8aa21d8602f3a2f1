//! The reasons for a proposed version.

use serde::{Deserialize, Serialize};

use crate::Score;
use crate::text::word;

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
    /// Every rule that was written for it, whether or not it was kept.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rules: Vec<TriedRule>,
    /// What the search left out or took out, and what a person should look at, in a sentence each.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
}

/// A rule, and the search cases that were put down to it, by the short form of their ids.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TriedRule {
    pub text: String,
    pub kept: bool,
    pub mends: Vec<String>,
    pub breaks: Vec<String>,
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
