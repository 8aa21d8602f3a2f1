//! `evolve`.

use std::num::{NonZeroU64, NonZeroUsize};

use clap::Args;
use hivewright_colony::queen::Report;
use hivewright_colony::{Colony, Error};

use super::{Context, Output, Result, report};

#[derive(Args)]
pub(super) struct Evolve {
    skill: String,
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
        reported(self.limits.colony(context)?.evolve(&self.skill).await)
    }
}

pub(super) fn reported(result: Result<Report>) -> Result<Output> {
    match result {
        Ok(report) => {
            Ok(Output::new(&report, format!("{}\n{}", report::describe(&report), report::next_step(&report))))
        }
        Err(error @ (Error::Model(_) | Error::OverBudget { .. })) => Err(Error::Failed(format!(
            "{error}\nRun the same command to go on; finished calls are not paid for again."
        ))),
        Err(error) => Err(error),
    }
}
