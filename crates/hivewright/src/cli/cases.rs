//! `cases` and `eval`.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use clap::{Args, Subcommand};
use hivewright_colony::Evaluation;
use hivewright_core::case::{Case, Split};
use hivewright_core::case_file::Columns;
use hivewright_core::text::{one_line, word};
use serde_json::json;

use super::context::Context;
use super::curation;
use super::output::{Output, Result};
use super::terminal::{percent, table};
use crate::files;

const FAILURES_SHOWN: usize = 5;

#[derive(Subcommand)]
pub(super) enum Command {
    /// Add cases from a CSV, TSV, Unicode text, JSON Lines or xlsx file
    Import {
        skill: String,
        file: PathBuf,
        #[command(flatten)]
        columns: ColumnNames,
    },
    /// List a skill's cases
    List { skill: String },
    #[command(flatten)]
    Curate(curation::Command),
}

#[derive(Args)]
pub(super) struct ColumnNames {
    /// The column of inputs [default: input]
    #[arg(long, value_name = "COLUMN")]
    input: Option<String>,
    /// The column of right answers [default: expected]
    #[arg(long, value_name = "COLUMN")]
    expected: Option<String>,
}

impl ColumnNames {
    async fn read(self, context: &Context, skill: &str, file: &Path) -> Result<Vec<Case>> {
        let live = context.store.skill(&context.live_version(skill).await?.digest).await?;
        Ok(files::read_cases(file, &Columns { input: self.input, expected: self.expected }, &live.grader)?)
    }
}

impl Command {
    pub(super) async fn run(self, context: &Context) -> Result<Output> {
        match self {
            Self::Import { skill, file, columns } => {
                let cases = columns.read(context, &skill, &file).await?;
                let counts = context
                    .store
                    .import_cases(&skill, &cases, &context.person, &files::name_of(&file))
                    .await?;
                let held_out = cases.iter().filter(|case| case.split() == Split::HeldOut).count();
                let text = format!(
                    "{} imported, {} updated, {} already known. Of these {} cases, {held_out} are held out for proof.{}\n\
                     Next: hivewright evolve {skill}",
                    counts.imported,
                    counts.updated,
                    counts.unchanged,
                    cases.len(),
                    curation::after_import(&skill, &counts),
                );
                Ok(Output::new(counts, text))
            }
            Self::Curate(command) => command.run(context).await,
            Self::List { skill } => {
                context.live_version(&skill).await?;
                let cases = context.store.cases(&skill, None).await?;
                let entry = |case: &Case| json!({ "input": case.input.text, "expected": case.expected, "note": case.note, "split": case.split() });
                let row = |case: &Case| {
                    [
                        word(&case.split()),
                        one_line(case.expected.as_deref().unwrap_or_default(), 30),
                        one_line(&case.input.text, 70),
                    ]
                };
                let empty = format!("No cases yet. Add some with `hivewright cases import {skill} FILE`.");
                let text = table(["split", "expected", "input"], cases.iter().map(row), &empty);
                Ok(Output::new(cases.iter().map(entry).collect::<Vec<_>>(), text))
            }
        }
    }
}

#[derive(Args)]
pub(super) struct Eval {
    skill: String,
    /// Score on this file, without importing it [default: the stored cases that no search has seen]
    #[arg(long, value_name = "FILE")]
    cases: Option<PathBuf>,
    #[command(flatten)]
    columns: ColumnNames,
    /// Score a sample of at most this many cases
    #[arg(long, value_name = "N")]
    limit: Option<NonZeroUsize>,
}

impl Eval {
    pub(super) async fn run(self, context: &Context) -> Result<Output> {
        let cases = match &self.cases {
            Some(file) => Some(self.columns.read(context, &self.skill, file).await?),
            None => None,
        };
        let colony = context.colony()?;
        let most = self.limit.map(NonZeroUsize::get);
        let evaluation = if context.config.has_model_flag {
            colony.eval().run_on_workers_model(&self.skill, cases, most).await?
        } else {
            colony.eval().run(&self.skill, cases, most).await?
        };
        Ok(Output::new(&evaluation, describe(&evaluation)))
    }
}

pub(super) fn describe(evaluation: &Evaluation) -> String {
    let Evaluation { skill, version, model, cases, missing, .. } = evaluation;
    let score = percent(evaluation.score);
    let low = percent(evaluation.low);
    let high = percent(evaluation.high);
    let kind = if evaluation.held_out_only { "held-out cases" } else { "cases" };
    let mut text = format!(
        "{skill} version {version} scores {score} ({low} to {high}) on {cases} {kind}, with {model}.\n"
    );
    if *missing > 0 {
        let reason =
            evaluation.missing_reason.as_ref().map(|reason| format!(" The first: {}", one_line(reason, 300)));
        text += &format!("{missing} more have no grade, and are left out.{}\n", reason.unwrap_or_default());
    }
    if evaluation.cost_usd.0 > 0 {
        text += &format!("The answers cost {}.\n", evaluation.cost_usd);
    }
    let rows = evaluation.failures.iter().take(FAILURES_SHOWN).map(|failure| {
        let expected = one_line(failure.case.expected.as_deref().unwrap_or_default(), 24);
        [one_line(&failure.case.input.text, 56), expected, super::report::answer(&failure.result)]
    });
    text + "\n" + &table(["some that it missed", "expected", "answered"], rows, "")
}
