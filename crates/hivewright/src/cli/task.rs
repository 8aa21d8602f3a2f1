//! `task` and `feedback`.

use std::path::PathBuf;

use clap::{Args, Subcommand};
use hivewright_colony::Error;
use hivewright_core::feedback::Feedback;
use hivewright_core::task::Task;
use hivewright_core::text::{one_line, word};
use hivewright_core::trajectory::{Entry, Record};
use hivewright_core::{Score, TaskId, invalid};
use hivewright_store::Store;
use serde_json::json;

use super::context::Context;
use super::curation;
use super::output::{Output, Result};
use super::question;
use super::task_result::{headline, outcome, verdict};
use super::terminal::{local_time, table};

const NO_TASKS: &str = "No tasks yet. Start one with `hivewright run GOAL`.";

#[derive(Args)]
pub(super) struct TaskArgument {
    /// The task's id [default: the latest task]
    id: Option<String>,
}

impl TaskArgument {
    async fn task(self, store: &Store) -> Result<Task> {
        match self.id {
            Some(id) => Ok(store.task(&id.into()).await?),
            None => store.tasks(1).await?.pop().ok_or_else(|| Error::Missing(invalid!("{NO_TASKS}"))),
        }
    }
}

#[derive(Subcommand)]
pub(super) enum Command {
    /// List the latest tasks
    List {
        /// The most to list
        #[arg(long, default_value_t = 50)]
        limit: u32,
    },
    /// Show a task
    Show(TaskArgument),
    /// Show every model reply, tool call and check of a task
    Trace(TaskArgument),
    /// Write a task's files to a folder
    Deliver {
        /// The task's id
        id: String,
        /// The folder to write them to
        dir: PathBuf,
        /// Let them replace existing files
        #[arg(long)]
        overwrite: bool,
    },
    /// Stop a task that has not ended
    Cancel {
        /// The task's id
        id: String,
    },
    /// Delete an end user's tasks, with their files, feedback and cases
    Forget {
        /// The `user` that their requests carried
        #[arg(long)]
        user: String,
    },
}

impl Command {
    pub(super) async fn run(self, context: &Context) -> Result<Output> {
        let store = &context.store;
        let task = match self {
            Self::Show(named) => store.with_use_so_far(named.task(store).await?).await?,
            Self::Cancel { id } => store.cancel_task(&id.into(), &context.person).await?,
            Self::Forget { user } => {
                let gone = store.forget_user(&user, &context.person).await?;
                let left = gone.stored_in.iter().map(|skill| {
                    if gone.still_in.contains(skill) {
                        format!("\n{skill} still shows some as examples, since other cases have the same text.")
                    } else {
                        format!("\n{skill} no longer shows them as examples, but its stored versions keep the text.")
                    }
                });
                let left = left.chain(gone.students.iter().map(|skill| {
                    format!("\n{skill}'s student may have learned from them; `hivewright distill {skill}` fits one that has not.")
                }));
                return Ok(Output::new(
                    &gone,
                    format!(
                        "Deleted {} tasks and {} cases.{}",
                        gone.tasks,
                        gone.cases,
                        left.collect::<String>()
                    ),
                ));
            }
            Self::Trace(named) => {
                let records = store.trajectory(&named.task(store).await?.id).await?;
                return Ok(Output::new(
                    &records,
                    table(["lane", "what", ""], records.iter().map(trace_row), "Nothing has happened yet."),
                ));
            }
            Self::Deliver { id, dir, overwrite } => {
                let paths =
                    hivewright_colony::deliver(store, &store.task(&id.into()).await?, &dir, overwrite)
                        .await?;
                return Ok(Output::new(
                    &paths,
                    if paths.is_empty() { "The task made no files.".to_owned() } else { paths.join("\n") },
                ));
            }
            Self::List { limit } => {
                let tasks = store.tasks(limit).await?;
                let row = |task: &Task| {
                    let skill = format!("{} v{}", task.skill, task.version);
                    [
                        task.id.to_string(),
                        local_time(task.created_at),
                        word(&task.status),
                        skill,
                        one_line(&task.brief.input.label(), 50),
                    ]
                };
                return Ok(Output::new(
                    &tasks,
                    table(["id", "started", "status", "skill", "goal"], tasks.iter().map(row), NO_TASKS),
                ));
            }
        };
        let plans = task.work.plans.iter().map(|plan| ("Plan", question::describe_plan(plan)));
        let input = &task.brief.input;
        let variables =
            Vec::from_iter(input.variables.iter().map(|(name, value)| format!("{name}: {value}")));
        let opening = [
            ("Goal", input.text.clone()),
            ("Variables", variables.join("\n")),
            ("Why this skill", task.reason.clone()),
        ];
        let parts = opening
            .into_iter()
            .chain(plans)
            .chain([("Result", outcome(&task)), ("Error", task.work.error.clone().unwrap_or_default())]);
        let parts: String = parts
            .filter(|(_, text)| !text.is_empty())
            .map(|(name, text)| format!("\n\n{name}:\n{text}"))
            .collect();
        Ok(Output::new(
            &task,
            format!("{}\n{}", headline(&task), verdict(&task)).trim_end().to_owned() + &parts,
        ))
    }
}

fn trace_row(record: &Record) -> [String; 3] {
    let (what, text) = match &record.entry {
        Entry::Reply(reply) => (
            "model",
            reply
                .tool_calls
                .iter()
                .fold(reply.text.clone(), |text, call| format!("{text} {} {}", call.name, call.arguments)),
        ),
        Entry::Terms { terms, .. } => ("terms", terms.clone()),
        Entry::Refusal { reason } => ("refusal", reason.clone()),
        Entry::Plan { plan } => ("plan", question::describe_plan(plan)),
        Entry::Failure { reason, .. } => ("failed", reason.clone()),
        Entry::Intent { call } => ("starting", call.name.clone()),
        Entry::Observation(seen) => (if seen.ok { "result" } else { "failure" }, seen.output.clone()),
        Entry::Check { command, passed, .. } => (if *passed { "passed" } else { "failed" }, command.clone()),
        Entry::Reward { score } => ("score", format!("{:.2}", score.get())),
    };
    [record.lane.clone(), what.to_owned(), one_line(&text, 160)]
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
        let Some(case) = context.store.add_feedback(&task, feedback, &context.person).await? else {
            let text = "Recorded. The task was not kept whole, so it makes no case.";
            return Ok(Output::new(
                json!({ "task": task.id, "skill": task.skill, "split": null, "case": null, "warnings": [] }),
                text,
            ));
        };
        let live = context.store.skill(&context.store.live_version(&task.skill).await?.digest).await?;
        let mut text =
            format!("Recorded as a {} case of {}.", word(&case.split()).replace('_', "-"), task.skill);
        if let Err(reason) = case.check(&live.grader) {
            text += &format!(" It cannot be graded yet: {reason}. Give the right answer with --expected.");
        }
        let answer = task.work.output.as_deref().unwrap_or_default().trim();
        let mut warnings = Vec::new();
        if self.expected.is_some() {
            warnings = context.store.feedback_warnings(&task.skill, &case).await?;
            text += &curation::warnings(&task.skill, &warnings);
        } else if let Some(kept) = case.expected.as_deref().filter(|kept| *kept != answer) {
            text += &format!(" Its answer stays {:?}; only --expected changes that.", one_line(kept, 80));
        }
        Ok(Output::new(
            json!({ "task": task.id, "skill": task.skill, "split": case.split(), "case": case, "warnings": warnings }),
            text,
        ))
    }
}
