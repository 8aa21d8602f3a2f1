//! One kind of trouble that a workflow has at one moment. An incident follows it over time.

use serde::{Deserialize, Serialize};

/// The gravest first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Failed,
    TimedOut,
    Stuck,
    Missed,
    Deadline,
    Slow,
    /// One of Hivewright's own skills does worse than it did.
    Regressed,
    Trend,
    Flaky,
    Anomaly,
}

impl Kind {
    /// The work is not getting done, as against a warning.
    pub(crate) fn is_outage(self) -> bool {
        self <= Self::Missed
    }
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Finding {
    pub(crate) kind: Kind,
    /// Completes a sentence that begins with the workflow's name.
    pub(crate) summary: String,
    pub(crate) evidence: Vec<String>,
    /// The run that is in trouble, and its page at its source.
    pub(crate) run: Option<String>,
    pub(crate) url: Option<String>,
}
