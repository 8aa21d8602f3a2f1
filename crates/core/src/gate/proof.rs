//! What the gate gives a candidate that passes, and all that it was made on.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::Digest;
use crate::grader::Weighted;

/// What a passing candidate was shown to be.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Merit {
    Better,
    Cheaper,
    Faster,
    /// Its student agrees with the teacher as often as it promises.
    Agrees,
}

/// How two versions were run and graded. Pairs from different conditions are never pooled.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Conditions {
    /// The model that ran the candidate.
    pub model: String,
    pub baseline_model: String,
    /// The live version's, which grade both arms.
    pub graders: Vec<Weighted>,
    /// The model behind a `judge` grader.
    pub judge: Option<String>,
    /// The candidate changes the live version's checks, and was held to those as well as its own.
    pub changes_checks: bool,
    /// For the planner, which has no cases of its own: whose were used, and the model that planned.
    pub cases_of: Option<String>,
    pub planner_model: Option<String>,
    /// The command of the user's own program, where both versions ran inside it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub program: Option<String>,
    /// The held-out rows on which a student's agreement was tested. That test may be looked at only once, so other
    /// rows make another attempt.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub student_rows: Option<Digest>,
}

/// The words name a replay in the store, so a change to them begins new attempts.
impl fmt::Display for Conditions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.model)?;
        if self.baseline_model != self.model {
            write!(f, " against {}", self.baseline_model)?;
        }
        if let Some(judge) = &self.judge {
            write!(f, ", judged by {judge}")?;
        }
        if let Some(skill) = &self.cases_of {
            write!(f, ", for {skill}")?;
        }
        if let Some(model) = self.planner_model.as_ref().filter(|model| **model != self.model) {
            write!(f, ", planned by {model}")?;
        }
        if let Some(command) = &self.program {
            write!(f, ", inside `{command}`")?;
        }
        if let Some(rows) = &self.student_rows {
            write!(f, ", and its student on the rows {}", rows.short())?;
        }
        if self.changes_checks {
            f.write_str(", held to the live version's checks")?;
        }
        Ok(())
    }
}

/// What a trial compares. Its proof says nothing beyond this.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Scope {
    pub baseline: Digest,
    pub candidate: Digest,
    #[serde(flatten)]
    pub conditions: Conditions,
}

/// Evidence that one exact version passed against another. Only a [`Trial`](super::Trial) can make one.
#[derive(Debug, Clone)]
pub struct Proof {
    pub(super) scope: Box<Scope>,
    pub(super) merit: Merit,
}

impl Proof {
    pub fn covers(&self, baseline: &Digest, candidate: &Digest) -> bool {
        self.scope.baseline == *baseline && self.scope.candidate == *candidate
    }

    pub fn conditions(&self) -> &Conditions {
        &self.scope.conditions
    }

    pub fn merit(&self) -> Merit {
        self.merit
    }
}
