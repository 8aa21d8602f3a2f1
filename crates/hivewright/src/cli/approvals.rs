//! `approvals`, `approve` and `deny`.

use clap::Args;
use hivewright_core::plan::{Plan, Step};
use hivewright_core::text::one_line;
use hivewright_store::{Approval, Question};

use super::run::interruptible;
use super::screen::table;
use super::{Context, Output, Result, task};

const MOST_LISTED: u32 = 1000;

pub(super) async fn list(context: &Context) -> Result<Output> {
    let waiting = context.store.approvals(MOST_LISTED).await?;
    Ok(Output::new(
        &waiting,
        if waiting.is_empty() { "Nothing is waiting for you.".to_owned() } else { describe(&waiting) },
    ))
}

/// A call's arguments are shown whole: they are what is being approved.
pub(super) fn describe(waiting: &[Approval]) -> String {
    let one = |Approval { id, task, question, .. }: &Approval| {
        let (what, yes, no) = match question {
            Question::Plan { plan } => {
                (format!("has this plan:\n{}", describe_plan(plan)), "follow it", "end the task")
            }
            Question::RiskyCall { call } => {
                (format!("wants to call {} with {}", call.name, call.arguments), "allow it", "refuse it")
            }
            Question::OutcomeUnknown { call } => (
                format!(
                    "was interrupted in {} with {}\nIts outcome is unknown: find out whether it took effect.",
                    call.name, call.arguments
                ),
                "make the call again",
                "go on without it",
            ),
        };
        format!("{task} {what}\n  hivewright approve {id}   # {yes}\n  hivewright deny {id}      # {no}")
    };
    waiting.iter().map(one).collect::<Vec<_>>().join("\n\n")
}

pub(super) fn describe_plan(plan: &Plan) -> String {
    let row = |step: &Step| {
        let after = step.depends_on.iter().map(u32::to_string).collect::<Vec<_>>().join(" ");
        [
            step.id.to_string(),
            after,
            step.priority.to_string(),
            step.tools.join(" "),
            step.outputs.join(" "),
            one_line(&step.goal, 400),
        ]
    };
    table(["step", "after", "priority", "tools", "writes", "goal"], plan.steps.iter().map(row), "")
}

#[derive(Args)]
pub(super) struct Decision {
    id: String,
    /// Why, for the audit log
    #[arg(long, default_value = "no reason given", hide_default_value = true)]
    reason: String,
    /// Leave the task in the queue for `hivewright worker`, instead of going on with it now
    #[arg(long)]
    queue: bool,
}

impl Decision {
    pub(super) async fn run(self, context: &Context, approved: bool) -> Result<Output> {
        let colony = if self.queue { None } else { Some(context.colony()?) };
        let mut task =
            context.store.decide_approval(&self.id.into(), approved, &context.person, &self.reason).await?;
        if let Some(colony) = colony {
            task = interruptible(colony.work_on(&task.id)).await?;
        }
        // A task that ends because it was denied is what was asked for.
        let output = task::result(context, &task).await?;
        Ok(if approved { output } else { output.failing(None) })
    }
}
