//! What came of a task, as text.

use hivewright_core::brief::{Criterion, CriterionStatus};
use hivewright_core::task::{Task, TaskStatus};
use hivewright_core::text::{clip_middle, one_line, word};
use serde_json::json;

use super::context::Context;
use super::output::{Output, Result};
use super::question;

pub(super) fn headline(task: &Task) -> String {
    let Task { id, skill, version, model, work, .. } = task;
    let cost = match (work.cost_unknown, work.cost_usd.0) {
        (true, 0) => ", cost unknown".to_owned(),
        (true, _) => format!(", at least {}", work.cost_usd),
        (false, 0) => String::new(),
        (false, _) => format!(", {}", work.cost_usd),
    };
    let caveats = if work.caveats.is_empty() { "" } else { " with caveats" };
    let tokens = format!("{} tokens in and {} out", work.usage.input_tokens, work.usage.output_tokens);
    let worker = match task.awaits_skill {
        true => "no skill picked yet".to_owned(),
        false => format!("{skill} version {version} on {model}"),
    };
    format!("{id} {}{caveats}: {worker}, {tokens}{cost}", word(&task.status).replace('_', " "))
}

/// How much was checked, then what was denied or is in doubt.
pub(super) fn verdict(task: &Task) -> String {
    let work = &task.work;
    let met = work.criteria.iter().filter(|criterion| criterion.status == CriterionStatus::Met).count();
    let count = (!work.criteria.is_empty())
        .then(|| format!("checked: {met} of {} criteria met", work.criteria.len()));
    let denied = work.denied.iter().filter(|_| work.caveats.is_empty()).map(|call| format!("denied: {call}"));
    Vec::from_iter(count.into_iter().chain(denied).chain(work.caveats.iter().cloned())).join("\n")
}

fn paragraphs<const N: usize>(all: [String; N]) -> String {
    Vec::from_iter(all.into_iter().filter(|paragraph| !paragraph.is_empty())).join("\n\n")
}

fn failure(task: &Task) -> Option<String> {
    let cause = || task.work.error.clone().unwrap_or_else(|| format!("the task was {}", word(&task.status)));
    matches!(task.status, TaskStatus::Failed | TaskStatus::Cancelled).then(cause)
}

/// The answer, then each criterion and file.
pub(super) fn outcome(task: &Task) -> String {
    let criterion = |criterion: &Criterion| {
        let detail = if criterion.status == CriterionStatus::Met { "" } else { criterion.detail.trim() };
        let detail: String =
            clip_middle(detail, 600).lines().map(|line| format!("\n           {line}")).collect();
        format!("{:9}  {}{detail}", word(&criterion.status), one_line(&criterion.text, 100))
    };
    paragraphs([
        task.work.output.clone().unwrap_or_default(),
        task.work.criteria.iter().map(criterion).collect::<Vec<_>>().join("\n"),
        task.work.findings.join("\n"),
        task.deliverables.join("\n"),
    ])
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
        TaskStatus::Cancelled if !work.files.is_empty() => {
            format!("To get the files that it had made: hivewright task deliver {id} DIR")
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
    let warnings = task.work.warnings.iter().filter(|warning| !task.work.caveats.contains(warning));
    warnings.for_each(|warning| tracing::warn!("{warning}"));
    tracing::info!("{}", headline(task));
    // A plain answer stands alone, so that it can be piped.
    let is_plain = task.work.criteria.is_empty() && task.work.denied.is_empty();
    task.work.caveats.iter().filter(|_| is_plain).for_each(|caveat| tracing::info!("{caveat}"));
    if let Some(advice) = advice(task) {
        tracing::info!("{advice}");
    }
    let text = if is_plain { outcome(task) } else { paragraphs([verdict(task), outcome(task)]) };
    let mut output = Output::new(task, text).failing(failure(task));
    if task.status == TaskStatus::AwaitingApproval {
        let waiting = context.store.task_approvals(&task.id).await?;
        output.text = question::describe(&waiting);
        output.json["approvals"] = json!(waiting);
    }
    Ok(output)
}

pub(super) fn results(tasks: &[Task], empty: &str) -> Output {
    let result = |task| format!("{}\n{}", headline(task), paragraphs([verdict(task), outcome(task)]));
    let text: Vec<String> = tasks.iter().map(result).collect();
    Output::new(tasks, if tasks.is_empty() { empty.to_owned() } else { text.join("\n\n") })
        .failing(tasks.iter().find_map(failure))
}
