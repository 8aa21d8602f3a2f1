//! What is kept of each case that a version ran.

use serde::{Deserialize, Serialize};

use crate::budget::Usd;
use crate::case::Case;
use crate::gate::Outcome;
use crate::student::Answerer;
use crate::{Digest, Score};

/// One version's answer to one case.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Graded {
    pub output: String,
    /// `None` is a missing grade: the provider was down, or the judge gave no verdict.
    pub score: Option<Score>,
    /// Why the grade is missing, or why the version failed to answer.
    pub problem: Option<String>,
    /// What each grader gave, where there are several.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub scores: Vec<NamedScore>,
    /// The plan and the last tool calls, or a program's calls, in brief, for Worm to read.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub trace: String,
    /// Set where the version has a student.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub answered_by: Option<Answerer>,
    pub tokens: u64,
    pub cost_usd: Usd,
    pub latency_ms: u64,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct NamedScore {
    pub name: String,
    pub score: Option<Score>,
}

impl Graded {
    /// Whether the version, or the program around it, broke off before it had anything to grade.
    pub fn is_unanswered(&self) -> bool {
        self.output.is_empty() && self.problem.is_some()
    }

    pub fn is_failure(&self) -> bool {
        self.score.is_some_and(|score| score < Score::ONE)
    }

    pub fn is_students(&self) -> bool {
        self.answered_by == Some(Answerer::Student)
    }

    /// What the gate weighs. Cost is money where the model has a price, and tokens where it has none.
    pub fn outcome(&self) -> Option<Outcome> {
        let cost = if self.cost_usd.0 > 0 { self.cost_usd.0 } else { self.tokens };
        // To the gate, no cost at all means that the request was refused.
        let cost = cost.max(self.is_students().into());
        Some(Outcome { score: self.score?, cost: cost as f64, latency_ms: self.latency_ms as f64 })
    }
}

/// Both versions' answers to one held-out case.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Pair {
    pub case: Case,
    pub baseline: Graded,
    pub candidate: Graded,
    /// The case's group when it ran. Release 0.1.0 had none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub group: Option<Digest>,
    /// It was picked for its label after the candidate had passed, so it is no fair draw, and the gate leaves it out.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub targeted: bool,
}

impl Pair {
    pub fn new(case: Case, baseline: Graded, candidate: Graded) -> Self {
        Self { group: Some(case.group_id()), case, baseline, candidate, targeted: false }
    }

    pub fn group_id(&self) -> Digest {
        self.group.clone().unwrap_or_else(|| self.case.id())
    }

    pub fn outcomes(&self) -> (Option<Outcome>, Option<Outcome>) {
        (self.baseline.outcome(), self.candidate.outcome())
    }

    pub fn is_graded(&self) -> bool {
        self.baseline.score.is_some() && self.candidate.score.is_some()
    }
}
