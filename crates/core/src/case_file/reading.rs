//! What comes of reading a file.

use std::collections::BTreeMap;

use serde::Serialize;

use super::listed::Listed;
use crate::case::Case;
use crate::grader::{Graders, Suggestion, suggest};

const PREVIEWED: usize = 5;

/// A file's cases, and how it was understood.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Reading {
    /// In the file's order, one for each input.
    pub cases: Vec<Case>,
    pub layout: &'static str,
    pub columns: Sources,
    /// What was decided for the user.
    pub notes: Vec<String>,
    /// What may not be as the user meant it.
    pub warnings: Vec<String>,
}

/// How a file was understood, for the person who gave it.
#[derive(Debug, Clone, Serialize, utoipa::ToSchema)]
#[schema(as = CaseFileSummary)]
pub struct Summary {
    pub layout: &'static str,
    /// How many cases the file holds.
    pub cases: usize,
    #[schema(inline)]
    pub columns: Sources,
    /// What was decided for the user.
    pub notes: Vec<String>,
    /// What may not be as the user meant it.
    pub warnings: Vec<String>,
    /// A grader that fits the answers better than the skill's.
    #[schema(value_type = Option<Object>)]
    pub suggested_grader: Option<Suggestion>,
    /// In a dry run, the first cases.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Vec<Object>>)]
    pub preview: Option<Vec<Listed>>,
}

impl Reading {
    pub fn summary(&self, graders: &Graders, is_dry_run: bool) -> Summary {
        Summary {
            layout: self.layout,
            cases: self.cases.len(),
            columns: self.columns.clone(),
            notes: self.notes.clone(),
            warnings: self.warnings.clone(),
            suggested_grader: suggest(graders, &self.cases),
            preview: is_dry_run.then(|| self.cases.iter().take(PREVIEWED).map(Listed::from).collect()),
        }
    }
}

/// The names of the columns that were read.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, utoipa::ToSchema)]
pub struct Sources {
    pub input: Vec<String>,
    /// The column that fills each variable.
    pub variables: BTreeMap<String, String>,
    /// The column of answers, and those of assertions.
    pub expected: Vec<String>,
    pub group: Vec<String>,
    /// The columns that were not read.
    pub unused: Vec<String>,
}
