//! `evolve`.

use std::num::{NonZeroU64, NonZeroUsize};

use clap::Args;
use hivewright_colony::evolution::{OnPass, RoundOutcome, Series, SeriesRound};
use hivewright_colony::queen::Report;
use hivewright_colony::{Colony, Error, Settings};
use hivewright_core::gate::gain_of_points;
use serde_json::json;

use super::context::Context;
use super::output::{Output, Result};
use super::program::ProgramFlags;
use super::report;
use super::terminal::percent;

const GAUGE_WIDTH: usize = 20;

#[derive(Args)]
pub(super) struct Evolve {
    /// A skill that has cases; see `skill new` and `cases import`
    skill: String,
    /// Run this many rounds, each building on the last
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=i64::from(Series::MOST_ROUNDS)))]
    rounds: Option<u16>,
    /// Make each candidate that passes live, with no further approval
    #[arg(long)]
    promote: bool,
    #[command(flatten)]
    limits: Limits,
    #[command(flatten)]
    program: ProgramFlags,
}

#[derive(Args)]
pub(super) struct Limits {
    /// The most model calls to make, retries included [default: 3000]
    #[arg(long, value_name = "N")]
    max_calls: Option<NonZeroU64>,
    /// The most held-out cases to replay [default: 200, and up to 1000 while a gain looks likely]
    #[arg(long, value_name = "N")]
    max_pairs: Option<NonZeroUsize>,
    /// The gain that is worth shipping, in points [default: 8% of the live version's score]
    #[arg(long, value_name = "POINTS", value_parser = points)]
    min_gain: Option<f64>,
}

fn points(text: &str) -> std::result::Result<f64, Box<dyn std::error::Error + Send + Sync>> {
    Ok(gain_of_points(text.parse()?)?)
}

impl Limits {
    pub(super) fn applied_to(&self, mut colony: Colony) -> Colony {
        let Settings { budgets, replay, .. } = colony.settings_mut();
        budgets.evolution.calls = self.max_calls.map(NonZeroU64::get).or(budgets.evolution.calls);
        replay.max_pairs = self.max_pairs.map(NonZeroUsize::get).or(replay.max_pairs);
        replay.rules.min_gain = self.min_gain.or(replay.rules.min_gain);
        colony
    }
}

impl Evolve {
    pub(super) async fn run(self, context: &Context) -> Result<Output> {
        let colony = self.limits.applied_to(self.program.colony(context)?);
        let on_pass = if self.promote { OnPass::Promote(&context.person) } else { OnPass::Report };
        let Some(rounds) = self.rounds.map(u64::from) else {
            return resumable(colony.evolution().round(&self.skill, on_pass).await).map(concluded);
        };
        let series = Series { rounds, calls: self.limits.max_calls.map(NonZeroU64::get), on_pass };
        let show = |SeriesRound { round, best_search_score, spent_so_far, report, .. }: &SeriesRound| {
            let gauge = gauge(*best_search_score);
            let calls = spent_so_far.calls;
            tracing::info!("Round {round} of {rounds} {gauge} after {calls} calls. {}", report.summary);
        };
        let rounds_run = resumable(colony.evolution().series(&self.skill, series, show).await)?;
        let mut output = reported(Ok(SeriesRound::best_of(&rounds_run)))?;
        output.json["rounds"] = json!(rounds_run);
        Ok(output)
    }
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
    Ok(concluded(RoundOutcome { report: resumable(result)?, promoted: None }))
}

pub(super) fn concluded(RoundOutcome { report, promoted }: RoundOutcome) -> Output {
    let next = promoted.as_ref().map_or_else(|| report::next_step(&report), report::now_live);
    Output::new(&report, format!("{}\n{next}", report::describe(&report)))
}
