//! What every form of a report says.

use hivewright_core::Score;
use hivewright_core::case::Case;
use hivewright_core::evidence::Graded;
use serde::Serialize;

pub(crate) struct Document<'a> {
    /// What was run.
    pub(crate) title: String,
    /// The score or the verdict.
    pub(crate) headline: String,
    pub(crate) status: Status,
    pub(crate) notes: Vec<String>,
    pub(crate) tables: Vec<Table>,
    /// A name for each of a row's answers.
    pub(crate) sides: &'static [&'static str],
    pub(crate) rows: Vec<Row<'a>>,
    /// The rows as `--json` has them, one to a line.
    pub(super) lines: Box<dyn Fn() -> String + 'a>,
}

/// Its first row is its header.
#[derive(Serialize)]
pub(crate) struct Table {
    pub(crate) rows: Vec<Vec<String>>,
    /// Each row's right answers are in the column of the same number.
    pub(crate) is_confusion: bool,
}

pub(crate) struct Row<'a> {
    pub(crate) case: &'a Case,
    pub(crate) answers: Vec<&'a Graded>,
    pub(crate) status: Status,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Status {
    Worse,
    Failed,
    Ungraded,
    Better,
    Same,
    Passed,
}

impl<'a> Row<'a> {
    /// With one answer, or with the old and the new.
    pub(super) fn new(case: &'a Case, answers: Vec<&'a Graded>) -> Self {
        let scores: Option<Vec<Score>> = answers.iter().map(|answer| answer.score).collect();
        let status = match scores.as_deref() {
            None => Status::Ungraded,
            Some([old, new]) if new < old => Status::Worse,
            Some([old, new]) if new > old => Status::Better,
            Some([_, _]) => Status::Same,
            Some([only]) if *only == Score::ONE => Status::Passed,
            Some(_) => Status::Failed,
        };
        Self { case, answers, status }
    }
}

impl Document<'_> {
    /// The rows that a short report shows, those that matter most first.
    pub(crate) fn notable(&self) -> Vec<&Row<'_>> {
        let mut rows = Vec::from_iter(self.rows.iter().filter(|row| row.status <= Status::Better));
        rows.sort_by_key(|row| row.status);
        rows
    }
}

pub(crate) fn percent(share: f64) -> String {
    format!("{:.0}%", share * 100.0)
}
