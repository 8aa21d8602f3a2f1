//! The report of one run.

use hivewright_core::evaluation::{Evaluation, Run, StudentFigures};
use hivewright_core::text::one_line;

use super::document::{Document, Row, Status, percent};
use super::tables;

/// What was run, and on what.
pub(super) fn described(run: &Run) -> String {
    let program = run.program.as_ref().map(|command| format!(", inside `{}`", one_line(command, 120)));
    format!("{} with {}{}", run.subject(), run.model, program.unwrap_or_default())
}

impl<'a> From<&'a Evaluation> for Document<'a> {
    fn from(evaluation: &'a Evaluation) -> Self {
        let Evaluation { run, figures, notes, results } = evaluation;
        let [score, low, high] = [figures.score, figures.low, figures.high].map(percent);
        let cases = figures.cases;
        let kind = if run.held_out_only { "held-out cases" } else { "cases" };
        let groups =
            if figures.groups < cases { format!(" in {} groups", figures.groups) } else { String::new() };
        let ungraded = figures.missing_reason.as_ref().map(|reason| {
            format!(
                "{} more have no grade, and are left out. The first: {}",
                figures.missing,
                one_line(reason, 300)
            )
        });
        let student = figures.student.map(|StudentFigures { answered, coverage, score }| {
            let score = score.map(|score| format!(", and scored {} on them", percent(score)));
            format!(
                "Its student answered {answered} of them ({}){}.",
                percent(coverage),
                score.unwrap_or_default()
            )
        });
        Self {
            title: described(run),
            headline: format!(
                "{} scores {score} ({low} to {high}) on {cases} {kind}{groups}, with {}.",
                run.subject(),
                run.model
            ),
            status: Status::Same,
            notes: student.into_iter().chain(ungraded).chain(notes.iter().cloned()).collect(),
            tables: tables::all(&[("score", figures)], &run.graded_by),
            sides: &["output"],
            rows: results.iter().map(|result| Row::new(&result.case, vec![&result.graded])).collect(),
            lines: Box::new(|| evaluation.lines()),
        }
    }
}
