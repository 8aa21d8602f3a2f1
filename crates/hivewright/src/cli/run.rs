//! `run`, `resume` and `worker`.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use clap::Args;
use futures::future::try_join_all;
use hivewright_colony::meta::Iteration;
use hivewright_colony::{Colony, Error, TaskRequest};
use hivewright_core::brief::{Acceptance, Brief, Planning, Requirements};
use hivewright_core::budget::{Limit, Usd};
use hivewright_core::input::Input;
use hivewright_core::task::{Handling, Task};
use hivewright_core::{Score, invalid};
use serde_json::json;

use super::context::Context;
use super::output::{Output, Result};
use super::task_result;
use super::terminal::percent;
use crate::files;
use crate::worker_pool::{Signals, WorkerPool};

/// Where deliverables go when no folder is named. Each task gets a folder of its own inside.
const DEFAULT_OUT: &str = "hivewright-out";

#[derive(Args)]
pub(super) struct Run {
    /// What to do; it may be left out where the skill's variables or the input say it all
    #[arg(required_unless_present_any = ["var", "input"])]
    goal: Option<String>,
    /// A value for {{NAME}} in the skill's instructions; may be repeated
    #[arg(long, value_name = "NAME=VALUE", value_parser = variable)]
    var: Vec<(String, String)>,
    /// The skill to use [default: Scout picks]
    #[arg(long, value_name = "NAME")]
    skill: Option<String>,
    /// Background that the Worker should know
    #[arg(long, value_name = "TEXT")]
    context: Option<String>,
    /// A file to work on, or a folder of them; may be repeated
    #[arg(long, value_name = "FILE")]
    input: Vec<PathBuf>,
    /// Where to put the files that are made [default: hivewright-out/TASK]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Let those files replace existing ones
    #[arg(long)]
    overwrite: bool,
    /// Start work without a plan
    #[arg(long, conflicts_with = "plan_only")]
    no_plan: bool,
    /// Show the plan, and wait for `hivewright approve`
    #[arg(long)]
    plan_only: bool,
    /// Leave the task in the queue for `hivewright worker`
    #[arg(long)]
    queue: bool,
    /// Make up to N attempts, each with a reviewer's advice on the last, and deliver the best
    #[arg(long, value_name = "N", conflicts_with_all = ["queue", "plan_only"], value_parser = clap::value_parser!(u8).range(1..=50))]
    iterations: Option<u8>,
    /// From 1 to 5; a higher one leaves the queue first
    #[arg(long, default_value_t = 3, value_name = "N")]
    priority: u8,
    #[command(flatten)]
    acceptance: AcceptanceFlags,
    #[command(flatten)]
    budget: BudgetFlags,
}

#[derive(Args)]
#[command(next_help_heading = "Acceptance")]
struct AcceptanceFlags {
    /// A command that must succeed on the result, in place of the skill's own; the Worker repairs what it finds
    #[arg(long, value_name = "CMD")]
    check: Vec<String>,
    /// A command that must succeed, and that the Worker never sees
    #[arg(long, value_name = "CMD")]
    hidden_check: Vec<String>,
    /// A criterion that must be met, as a model judges it
    #[arg(long, value_name = "TEXT")]
    must_have: Vec<String>,
    /// A criterion that counts towards quality only
    #[arg(long, value_name = "TEXT")]
    nice_to_have: Vec<String>,
    /// A figure that a check prints, and its least value, as in coverage=0.8
    #[arg(long, value_name = "NAME=N", value_parser = minimum)]
    minimum: Vec<(String, f64)>,
    /// The least share of criteria that must be met, from 0 to 1
    #[arg(long, value_name = "SHARE")]
    quality_target: Option<f64>,
}

#[derive(Args)]
#[command(next_help_heading = "Budget")]
struct BudgetFlags {
    /// The most model calls for the task [default: `budget.task` in the settings]
    #[arg(long, value_name = "N")]
    max_calls: Option<u64>,
    /// The most tokens for it [default: `budget.task` in the settings]
    #[arg(long, value_name = "N")]
    max_tokens: Option<u64>,
    /// The most US dollars for it; every model needs a price [default: `budget.task` in the settings]
    #[arg(long, value_name = "DOLLARS")]
    max_usd: Option<f64>,
}

fn variable(text: &str) -> std::result::Result<(String, String), &'static str> {
    let parsed = text.split_once('=').filter(|(name, _)| !name.trim().is_empty());
    let (name, value) = parsed.ok_or("write it as NAME=VALUE, as in language=French")?;
    Ok((name.trim().to_owned(), value.to_owned()))
}

fn minimum(text: &str) -> std::result::Result<(String, f64), &'static str> {
    let parsed = text
        .rsplit_once('=')
        .and_then(|(name, least)| Some((name.trim().to_owned(), least.trim().parse().ok()?)));
    parsed.ok_or("write it as NAME=NUMBER, as in coverage=0.8")
}

/// Ctrl-C stops the work where it is, with its commands. All that has finished is stored, so it can be resumed.
pub(super) async fn interruptible<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::select! {
        result = work => result,
        Ok(()) = tokio::signal::ctrl_c() => Err(Error::Failed("interrupted; `hivewright resume` goes on from the last finished step".into())),
    }
}

impl Run {
    pub(super) async fn run(self, context: &Context) -> Result<Output> {
        let Self { acceptance, budget, .. } = self;
        let budget = Limit {
            calls: budget.max_calls,
            tokens: budget.max_tokens,
            usd: budget.max_usd.map(Usd::try_from).transpose()?,
        };
        if budget.usd.is_some() {
            context.config.models.values().try_for_each(|model| context.config.require_price(model))?;
        }
        let colony = context.colony()?;
        let files = files::store_inputs(&context.store, &self.input).await?;
        let input = Input {
            text: self.goal.unwrap_or_default(),
            context: self.context,
            files,
            conversation: None,
            variables: self.var.into_iter().collect(),
        };
        let requirements = Requirements {
            acceptance: Acceptance {
                must_have: acceptance.must_have,
                nice_to_have: acceptance.nice_to_have,
                minimums: acceptance.minimum.into_iter().collect(),
            },
            checks: acceptance.check,
            hidden_checks: acceptance.hidden_check,
            quality_target: acceptance.quality_target.map(Score::try_from).transpose()?,
            planning: match (self.no_plan, self.plan_only) {
                (true, _) => Planning::Skipped,
                (_, true) => Planning::Reviewed,
                _ => Planning::First,
            },
        };
        let own_folder = self.out.is_none();
        if !own_folder {
            super::usage::warn_if_too_small_for_files(&context.config);
        }
        let out = std::path::absolute(self.out.unwrap_or_else(|| DEFAULT_OUT.into()))
            .map_err(|error| invalid!("--out: {error}"))?;
        if out.is_file() {
            return Err(invalid!("{} is a file; --out takes a folder", out.display()).into());
        }
        let handling = Handling {
            priority: self.priority,
            budget,
            out: Some(out),
            overwrite: self.overwrite,
            ..Handling::default()
        };
        let request =
            TaskRequest { brief: Brief { input, requirements }, skill: self.skill, handling, own_folder };
        if let Some(most) = self.iterations {
            return iterate(context, &colony, request, most).await;
        }
        let task = if self.queue {
            colony.scout().enqueue(request).await?
        } else {
            interruptible(colony.run(request)).await?
        };
        let version = context.store.version(&task.skill, task.version).await?;
        if let Some(warning) = colony.queen().served(version).await?.warning() {
            tracing::warn!("{warning}");
        }
        task_result::result(context, &task).await
    }
}

async fn iterate(context: &Context, colony: &Colony, request: TaskRequest, most: u8) -> Result<Output> {
    let mut attempt = 0;
    let show = |Iteration { task, advice, rating, .. }: &Iteration| {
        attempt += 1;
        let result = [&task.work.output, &task.work.error].into_iter().flatten().cloned().collect::<Vec<_>>();
        let rating =
            rating.map(|it| format!(" (the reviewer rates it {})", percent(it.get()))).unwrap_or_default();
        let advice = advice.as_deref().filter(|advice| !advice.is_empty()).unwrap_or("none");
        let headline = task_result::headline(task);
        tracing::info!(
            "Attempt {attempt} of {most}: {headline}\n{}\nAdvice{rating}: {advice}\n",
            result.join("\n")
        );
    };
    let iterated = interruptible(colony.reattempter().iterate(request, most, show)).await?;
    if let Some(id) = &iterated.candidate {
        tracing::info!(
            "The lessons are candidate {id}. To test them on the skill's cases: hivewright candidate replay {id}"
        );
    }
    let mut output = task_result::result(context, &iterated.best).await?;
    output.json["iterations"] = json!(iterated.iterations);
    output.json["candidate"] = json!(iterated.candidate);
    Ok(output)
}

pub(super) async fn resume(context: &Context) -> Result<Output> {
    let tasks = interruptible(context.colony()?.worker().resume()).await?;
    Ok(task_result::results(&tasks, "No task was interrupted."))
}

#[derive(Args)]
pub(super) struct Worker {
    /// Stop when the queue is empty, instead of waiting for more
    #[arg(long)]
    until_empty: bool,
    /// Tasks to run at a time
    #[arg(long, default_value_t = 4, value_name = "N", value_parser = clap::value_parser!(u8).range(1..))]
    tasks: u8,
}

impl Worker {
    pub(super) async fn run(self, context: &Context) -> Result<Output> {
        let colony = Arc::new(context.colony()?);
        if !self.until_empty {
            let pool = WorkerPool::default();
            let signals = Signals::listen()?;
            pool.start_workers(&colony, self.tasks, |task| tracing::info!("{}", task_result::headline(task)));
            tracing::info!("Waiting for tasks, to run {} at a time", self.tasks);
            let grace = Duration::from_secs(context.config.server.grace_seconds.into());
            pool.until_stopped(&context.store, signals, grace).await?;
            return Ok(task_result::results(&[], "The Worker has stopped."));
        }
        let work = async {
            let resumed = colony.worker().resume().await?;
            Ok([resumed, try_join_all((0..self.tasks).map(|_| drain(&colony))).await?.concat()].concat())
        };
        Ok(task_result::results(&interruptible(work).await?, "The queue is empty."))
    }
}

async fn drain(colony: &Colony) -> Result<Vec<Task>> {
    let mut done = Vec::new();
    while let Some(task) = colony.worker().work_next().await? {
        done.push(task);
    }
    Ok(done)
}
