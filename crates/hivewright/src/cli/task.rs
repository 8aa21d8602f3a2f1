//! `task` and `feedback`, and a task as text.

use std::path::PathBuf;

use clap::{Args, Subcommand};
use hivewright_colony::Error;
use hivewright_core::brief::CriterionStatus;
use hivewright_core::feedback::Feedback;
use hivewright_core::task::{Task, TaskStatus};
use hivewright_core::text::{clip_middle, one_line, word};
use hivewright_core::trajectory::{Entry, Record};
use hivewright_core::{Score, TaskId, invalid};
use hivewright_store::Store;
use serde_json::json;

use super::context::Context;
use super::curation;
use super::output::{Output, Result};
use super::question;
use super::terminal::{local_time, table};

const NO_TASKS: &str = "No tasks yet. Start one with `hivewright run GOAL`.";

pub(super) fn headline(task: &Task) -> String {
    let Task { id, skill, version, model, work, .. } = task;
    let cost = if work.cost_usd.0 > 0 { format!(", {}", work.cost_usd) } else { String::new() };
    let tokens = format!("{} tokens in and {} out", work.usage.input_tokens, work.usage.output_tokens);
    format!(
        "{id} {}: {skill} version {version} on {model}, {tokens}{cost}",
        word(&task.status).replace('_', " ")
    )
}

fn failure(task: &Task) -> Option<String> {
    let cause = || task.work.error.clone().unwrap_or_else(|| format!("the task was {}", word(&task.status)));
    matches!(task.status, TaskStatus::Failed | TaskStatus::Cancelled).then(cause)
}

/// The answer, then each criterion and file. A plain answer stands alone, so that it can be piped.
fn outcome(task: &Task) -> String {
    let criterion = |criterion: &hivewright_core::brief::Criterion| {
        let detail = if criterion.status == CriterionStatus::Met { "" } else { criterion.detail.trim() };
        let detail: String =
            clip_middle(detail, 600).lines().map(|line| format!("\n           {line}")).collect();
        format!("{:9}  {}{detail}", word(&criterion.status), one_line(&criterion.text, 100))
    };
    let sections = [
        task.work.output.clone().unwrap_or_default(),
        task.work.criteria.iter().map(criterion).collect::<Vec<_>>().join("\n"),
        task.work.findings.join("\n"),
        task.deliverables.join("\n"),
    ];
    sections.into_iter().filter(|section| !section.is_empty()).collect::<Vec<_>>().join("\n\n")
}

/// What a person can do about a task that has not simply given what they asked for.
fn advice(task: &Task) -> Option<String> {
    let Task { id, skill, handling, work, .. } = task;
    let named_a_folder = handling.out.as_ref().is_some_and(|out| !out.ends_with(id.as_str()));
    let lacks_a_program = work.criteria.iter().any(|criterion| {
        criterion.status == CriterionStatus::Unmet && criterion.detail.contains("command not found")
    });
    Some(match task.status {
        TaskStatus::Queued => "It waits for `hivewright worker` or `hivewright serve`.".to_owned(),
        TaskStatus::Failed if lacks_a_program => {
            "A check needs a program that the sandbox cannot find. Install it, or add the folder that holds its \
             bin to `read` under [sandbox] in hivewright.toml."
                .to_owned()
        }
        TaskStatus::Failed if !work.criteria.is_empty() => {
            format!("To see each step: hivewright task trace {id}")
        }
        TaskStatus::Succeeded if named_a_folder && task.deliverables.is_empty() => format!(
            "{skill} made no files. Name a skill that does, such as --skill coding; `hivewright skill list` shows \
             them."
        ),
        _ => return None,
    })
}

/// A task that a command has just worked on, with the questions that it waits for.
pub(super) async fn result(context: &Context, task: &Task) -> Result<Output> {
    task.work.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
    tracing::info!("{}", headline(task));
    if let Some(advice) = advice(task) {
        tracing::info!("{advice}");
    }
    let mut output = Output::new(task, outcome(task)).failing(failure(task));
    if task.status == TaskStatus::AwaitingApproval {
        let waiting = context.store.task_approvals(&task.id).await?;
        output.text = question::describe(&waiting);
        output.json["approvals"] = json!(waiting);
    }
    Ok(output)
}

pub(super) fn results(tasks: &[Task], empty: &str) -> Output {
    let text: Vec<String> =
        tasks.iter().map(|task| format!("{}\n{}", headline(task), outcome(task))).collect();
    Output::new(tasks, if tasks.is_empty() { empty.to_owned() } else { text.join("\n\n") })
        .failing(tasks.iter().find_map(failure))
}

#[derive(Args)]
pub(super) struct TaskArgument {
    /// [default: the latest task]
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
        #[arg(long, default_value_t = 50)]
        limit: u32,
    },
    /// Show a task
    Show(TaskArgument),
    /// Show every model reply, tool call and check of a task
    Trace(TaskArgument),
    /// Write a task's files to a folder
    Deliver {
        id: String,
        dir: PathBuf,
        /// Let them replace existing files
        #[arg(long)]
        overwrite: bool,
    },
    /// Stop a task that has not ended
    Cancel { id: String },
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
            Self::Show(named) => named.task(store).await?,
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
        Ok(Output::new(&task, headline(&task) + &parts))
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
        Entry::Terms { terms } => ("terms", terms.clone()),
        Entry::Refusal { reason } => ("refusal", reason.clone()),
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
