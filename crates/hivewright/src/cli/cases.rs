//! `cases` and `eval`.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::{Args, Subcommand};
use hivewright_colony::Evaluation;
use hivewright_core::text::one_line;

use super::case_files::{self, ColumnNames, Export, Import};
use super::case_list;
use super::context::Context;
use super::curation;
use super::output::{Output, Result};
use super::terminal::{percent, table};

const FAILURES_SHOWN: usize = 5;

#[derive(Subcommand)]
pub(super) enum Command {
    /// Add cases from a spreadsheet, a JSON, YAML or Parquet file, or another tool's export
    Import(Import),
    /// Write a skill's cases to a .jsonl or .csv file that imports as the same cases
    Export(Export),
    /// List a skill's cases
    List { skill: String },
    #[command(flatten)]
    Curate(curation::Command),
}

impl Command {
    pub(super) async fn run(self, context: &Context) -> Result<Output> {
        match self {
            Self::Import(import) => import.run(context).await,
            Self::Export(export) => export.run(context).await,
            Self::List { skill } => case_list::list(context, &skill).await,
            Self::Curate(command) => command.run(context).await,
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
    /// Show how the file is understood, and call no model
    #[arg(long, requires = "cases")]
    dry_run: bool,
    /// Score a sample of at most this many cases
    #[arg(long, value_name = "N")]
    limit: Option<NonZeroUsize>,
}

impl Eval {
    pub(super) async fn run(self, context: &Context) -> Result<Output> {
        let cases = match &self.cases {
            Some(file) => {
                let (cases, summary) = self.columns.read(context, &self.skill, file, self.dry_run).await?;
                if self.dry_run {
                    return Ok(case_files::preview(&summary));
                }
                case_files::remarks(&summary).for_each(|remark| tracing::warn!("{remark}"));
                Some(cases)
            }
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
        [one_line(&failure.case.input.label(), 56), expected, super::report::answer(&failure.result)]
    });
    text + "\n" + &table(["some that it missed", "expected", "answered"], rows, "")
}
