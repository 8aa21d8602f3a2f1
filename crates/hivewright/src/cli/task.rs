//! `run`, `task` and `feedback`.

use std::path::PathBuf;

use clap::{Args, Subcommand};
use hivewright_core::task::{Feedback, Task, TaskStatus};
use hivewright_core::text::{one_line, word};
use hivewright_core::{Score, TaskId};
use serde_json::json;

use super::screen::{local_time, table};
use super::{Context, Output, Result};
use crate::{bundled, files};

#[derive(Args)]
pub(super) struct Run {
    /// What to ask
    goal: String,
    /// The skill that answers
    #[arg(long, default_value = bundled::GENERAL, value_name = "NAME")]
    skill: String,
    /// A text file to add to the goal; may be repeated
    #[arg(long, value_name = "FILE")]
    input: Vec<PathBuf>,
    /// Make no plan first. A skill that is one model call never does
    #[arg(long)]
    no_plan: bool,
}

impl Run {
    pub(super) async fn run(self, context: &Context) -> Result<Output> {
        let (colony, mut goal) = (context.colony()?, self.goal);
        for path in &self.input {
            goal += &format!("\n\n{}:\n{}", files::name_of(path), files::read_text(path)?);
        }
        if self.skill == bundled::GENERAL && context.store.find_live_version(&self.skill).await?.is_none() {
            context.store.add_skill(&bundled::general()?, &[], &context.person).await?;
        }
        let interrupted = async {
            if tokio::signal::ctrl_c().await.is_err() {
                std::future::pending::<()>().await;
            }
        };
        let task = colony.run(&self.skill, &goal, interrupted).await?;
        tracing::info!("{}", footer(&task));
        let failure = match task.status {
            TaskStatus::Succeeded => None,
            status => Some(task.error.clone().unwrap_or_else(|| format!("the task was {}", word(&status)))),
        };
        Ok(Output::new(&task, task.output.clone().unwrap_or_default()).failing(failure))
    }
}

fn footer(task: &Task) -> String {
    let Task { id, skill, version, model, usage, .. } = task;
    let cost = if task.cost_usd.0 > 0 { format!(", {}", task.cost_usd) } else { String::new() };
    let tokens = format!("{} tokens in and {} out", usage.input_tokens, usage.output_tokens);
    format!("{id} {}: {skill} version {version} on {model}, {tokens}{cost}", word(&task.status))
}

#[derive(Subcommand)]
pub(super) enum Command {
    /// List the latest tasks
    List {
        #[arg(long, default_value_t = 50)]
        limit: u32,
    },
    /// Show a task
    Show { id: String },
    /// Mark a running task as cancelled, and discard its answer
    Cancel { id: String },
}

impl Command {
    pub(super) async fn run(self, context: &Context) -> Result<Output> {
        let task = match self {
            Self::Show { id } => context.store.task(&id.into()).await?,
            Self::Cancel { id } => context.store.cancel_task(&id.into()).await?,
            Self::List { limit } => {
                let tasks = context.store.tasks(limit).await?;
                let row = |task: &Task| {
                    let skill = format!("{} v{}", task.skill, task.version);
                    [
                        task.id.to_string(),
                        local_time(task.created_at),
                        word(&task.status),
                        skill,
                        one_line(&task.goal, 50),
                    ]
                };
                let empty = "No tasks yet. Start one with `hivewright run GOAL`.";
                return Ok(Output::new(
                    &tasks,
                    table(["id", "started", "status", "skill", "goal"], tasks.iter().map(row), empty),
                ));
            }
        };
        let parts =
            [("Goal", Some(&task.goal)), ("Output", task.output.as_ref()), ("Error", task.error.as_ref())];
        let parts: String =
            parts.into_iter().filter_map(|(name, text)| Some(format!("\n\n{name}:\n{}", text?))).collect();
        Ok(Output::new(&task, footer(&task) + &parts))
    }
}

#[derive(Args)]
pub(super) struct Rate {
    /// The task's id
    task: String,
    /// From 0 (wrong) to 1 (right). From 0.8 up, the task's answer becomes the expected one
    #[arg(long, allow_negative_numbers = true)]
    score: Option<f64>,
    /// What was wrong or right, for Worm to read
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    comment: Option<String>,
    /// The right answer
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    expected: Option<String>,
}

impl Rate {
    pub(super) async fn run(self, context: &Context) -> Result<Output> {
        let score = self.score.map(Score::try_from).transpose()?;
        let feedback = Feedback::new(score, self.comment.as_deref(), self.expected.as_deref())?;
        let task = context.store.task(&TaskId::from(self.task)).await?;
        let case = context.store.add_feedback(&task, feedback, &context.person).await?;
        let live = context.store.skill(&context.store.live_version(&task.skill).await?.digest).await?;
        let mut text =
            format!("Recorded as a {} case of {}.", word(&case.split()).replace('_', "-"), task.skill);
        if let Err(reason) = live.grader.check(case.expected.as_deref()) {
            text += &format!(" It cannot be graded yet: {reason}. Give the right answer with --expected.");
        }
        Ok(Output::new(
            json!({ "task": task.id, "skill": task.skill, "split": case.split(), "case": case }),
            text,
        ))
    }
}
