//! `evolve`.

use std::num::{NonZeroU64, NonZeroUsize};

use clap::Args;
use hivewright_colony::meta::{Course, Lap};
use hivewright_colony::queen::{self, Report};
use hivewright_colony::{Colony, Error};
use hivewright_core::candidate::CandidateState;
use hivewright_core::gate::Verdict;
use serde_json::json;

use super::context::Context;
use super::output::{Output, Result};
use super::report;
use super::terminal::percent;

const GAUGE_WIDTH: usize = 20;

#[derive(Args)]
pub(super) struct Evolve {
    /// A skill that has cases; see `skill new` and `cases import`
    skill: String,
    /// Run this many rounds, each building on the last; between them Meta may revise the strategy
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1000))]
    rounds: Option<u16>,
    /// Make each candidate that passes live, with no further approval
    #[arg(long)]
    promote: bool,
    #[command(flatten)]
    limits: Limits,
}

#[derive(Args)]
pub(super) struct Limits {
    /// The most model calls to make, retries included [default: 3000]
    #[arg(long, value_name = "N")]
    max_calls: Option<NonZeroU64>,
    /// The most held-out cases to replay [default: 200]
    #[arg(long, value_name = "N")]
    max_pairs: Option<NonZeroUsize>,
}

impl Limits {
    pub(super) fn colony(&self, context: &Context) -> Result<Colony> {
        let mut colony = context.colony()?;
        colony.budgets.evolution.calls =
            self.max_calls.map(NonZeroU64::get).or(colony.budgets.evolution.calls);
        colony.max_pairs = self.max_pairs.map_or(colony.max_pairs, NonZeroUsize::get);
        Ok(colony)
    }
}

impl Evolve {
    pub(super) async fn run(self, context: &Context) -> Result<Output> {
        let mut colony = self.limits.colony(context)?;
        let Some(rounds) = self.rounds.map(u64::from) else {
            let report = resumable(colony.evolve(&self.skill).await)?;
            let passed = report.state == Some(CandidateState::Validated);
            let Some(id) = report.id.as_ref().filter(|_| passed && self.promote) else {
                return reported(Ok(report));
            };
            let live = queen::promote(&context.store, id, None, &context.person).await?;
            let report = Report { state: Some(CandidateState::Promoted), ..report };
            let text = format!("{}\n{}", report::describe(&report), report::now_live(&live));
            return Ok(Output::new(&report, text));
        };
        let calls = self.limits.max_calls.map(NonZeroU64::get);
        let course = Course { rounds, calls, promoter: self.promote.then_some(&context.person) };
        let show = |Lap { round, best_search_score, spent_so_far, report, .. }: &Lap| {
            let gauge = gauge(*best_search_score);
            let calls = spent_so_far.calls;
            tracing::info!("Round {round} of {rounds} {gauge} after {calls} calls. {}", report.summary);
        };
        let laps = resumable(colony.evolve_rounds(&self.skill, course, show).await)?;
        let best = laps.iter().map(|lap| &lap.report).max_by_key(|report| rank(report));
        let spend = laps.last().map(|lap| lap.spent_so_far);
        let mut output = reported(Ok(Report { spend, ..best.cloned().unwrap_or_default() }))?;
        output.json["rounds"] = json!(laps);
        Ok(output)
    }
}

/// Of several rounds, the one to report is the latest that got furthest.
fn rank(report: &Report) -> (bool, bool) {
    (report.verdict == Some(Verdict::Passed), report.id.is_some())
}

fn gauge(score: Option<f64>) -> String {
    let filled = (score.unwrap_or_default() * GAUGE_WIDTH as f64).round() as usize;
    let score = score.map_or("none".to_owned(), percent);
    format!("[{:GAUGE_WIDTH$}] best search score {score}", "#".repeat(filled))
}

pub(super) fn resumable<T>(result: Result<T>) -> Result<T> {
    result.map_err(|error| match error {
        Error::Model(_) | Error::OverBudget { .. } => Error::Failed(format!(
            "{error}\nRun the same command to go on; finished calls are not paid for again."
        )),
        error => error,
    })
}

pub(super) fn reported(result: Result<Report>) -> Result<Output> {
    let report = resumable(result)?;
    Ok(Output::new(&report, format!("{}\n{}", report::describe(&report), report::next_step(&report))))
}
