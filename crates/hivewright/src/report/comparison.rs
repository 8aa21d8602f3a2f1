//! The report of two runs side by side.

use hivewright_core::evaluation::Comparison;
use hivewright_core::gate::Difference;

use super::document::{Document, Row, Status};
use super::evaluation::described;
use super::tables;

impl<'a> From<&'a Comparison> for Document<'a> {
    fn from(comparison: &'a Comparison) -> Self {
        let Comparison { old, new, pairs, groups, missing, .. } = comparison;
        let mut notes = Vec::new();
        if groups < pairs {
            notes.push(format!("The {pairs} cases are in {groups} groups, and a group counts once."));
        }
        if *missing > 0 {
            notes.push(format!("{missing} more cases lack a grade on one side or both, and are left out."));
        }
        notes.extend(comparison.regressions.iter().map(|regression| format!("The new side {regression}.")));
        notes.extend(comparison.notes.iter().cloned());
        let title = if old.run.model == new.run.model && old.run.program == new.run.program {
            format!("{} → {}", old.run.subject(), described(&new.run))
        } else {
            format!("{} → {}", described(&old.run), described(&new.run))
        };
        Self {
            title,
            headline: comparison.summary.clone(),
            status: match comparison.outcome {
                Difference::Better => Status::Better,
                Difference::Worse => Status::Worse,
                Difference::NoWorse => Status::Same,
                Difference::Undecided => Status::Ungraded,
            },
            notes,
            tables: tables::all(&[("old", &old.figures), ("new", &new.figures)], &old.run.graded_by),
            sides: &["old", "new"],
            rows: comparison
                .results
                .iter()
                .map(|pair| Row::new(&pair.case, vec![&pair.baseline, &pair.candidate]))
                .collect(),
            lines: Box::new(|| comparison.lines()),
        }
    }
}
