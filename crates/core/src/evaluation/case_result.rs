//! One case of a run, as it is kept.

use serde::{Deserialize, Serialize};

use crate::Digest;
use crate::case::Case;
use crate::evidence::Graded;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CaseResult {
    pub case: Case,
    pub group: Digest,
    pub graded: Graded,
}

impl CaseResult {
    pub fn new(case: Case, graded: Graded) -> Self {
        Self { group: case.group_id(), case, graded }
    }
}
