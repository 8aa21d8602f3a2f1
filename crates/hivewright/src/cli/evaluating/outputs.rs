//! A report on the terminal, and in the files that were asked for.

use std::path::{Path, PathBuf};

use clap::Args;
use hivewright_core::text::{one_line, word};

use crate::cli::output::Result;
use crate::cli::report::answer;
use crate::cli::terminal::grid;
use crate::report::{Document, ReportFile, Row};

const CASES_SHOWN: usize = 10;

#[derive(Args)]
pub(super) struct ReportFlags {
    /// Also write the results to a .csv, .jsonl, .md, .html or .xml (JUnit) file; repeat it for several
    #[arg(long, value_name = "FILE")]
    report: Vec<PathBuf>,
}

pub(super) struct Reports(Vec<ReportFile>);

impl ReportFlags {
    pub(super) fn check(&self, sides: &[&str], cases: Option<&Path>) -> Result<Reports> {
        let inputs = Vec::from_iter(sides.iter().map(Path::new).chain(cases));
        let files = self.report.iter().map(|path| Ok(ReportFile::new(path, &inputs)?));
        files.collect::<Result<_>>().map(Reports)
    }
}

impl Reports {
    /// Writes the files, and returns the text for the terminal.
    pub(super) fn write(&self, document: &Document<'_>) -> Result<String> {
        self.0.iter().try_for_each(|file| file.write(document))?;
        Ok(describe(document))
    }
}

pub(in crate::cli) fn describe(document: &Document<'_>) -> String {
    let mut sections = Vec::from_iter(document.tables.iter().map(|table| grid(&table.rows)));
    let notable = document.notable();
    if !notable.is_empty() {
        let header =
            ["case", "input", "expected"].iter().chain(document.sides).map(|name| (*name).to_owned());
        let cells = |Row { case, answers, status }: &Row<'_>| {
            let expected = one_line(case.expected.as_deref().unwrap_or_default(), 24);
            let given = [word(status), one_line(&case.label(), 48), expected];
            Vec::from_iter(given.into_iter().chain(answers.iter().copied().map(answer)))
        };
        let rows = notable.iter().copied().take(CASES_SHOWN).map(cells);
        let mut table = grid(&Vec::from_iter([header.collect()].into_iter().chain(rows)));
        if notable.len() > CASES_SHOWN {
            table +=
                &format!("\n… and {} more; --report and --json have every case", notable.len() - CASES_SHOWN);
        }
        sections.push(table);
    }
    let answers = notable.iter().flat_map(|row| &row.answers);
    let first_failure = answers
        .filter(|answer| answer.is_unanswered() && answer.score.is_some())
        .find_map(|it| it.problem.as_ref());
    sections.extend(first_failure.map(|problem| format!("The first that gave no answer: {problem}")));
    // The finding comes last, where a long report leaves it in sight.
    sections.push([std::slice::from_ref(&document.headline), &document.notes[..]].concat().join("\n"));
    sections.join("\n\n")
}
