//! `approvals`, `approve` and `deny`.

use clap::Args;
use hivewright_colony::queen::{self, Answered, Waiting};
use hivewright_core::plan::{Plan, Step};
use hivewright_core::text::one_line;
use hivewright_store::{Approval, Question, Review};

use super::run::interruptible;
use super::terminal::{local_time, table};
use super::{Context, Output, Result, task};

const MOST_LISTED: u32 = 1000;

pub(super) async fn list(context: &Context) -> Result<Output> {
    let waiting = queen::waiting(&context.store, MOST_LISTED).await?;
    let one = |waiting: &Waiting| match waiting {
        Waiting::Task(approval) => describe(std::slice::from_ref(approval)),
        Waiting::Review(Review { id, subject, summary, expires_at, .. }) => {
            format!(
                "{subject}: {summary}
  hivewright approve {id}   # by {}
  hivewright deny {id}",
                local_time(*expires_at)
            )
        }
    };
    let text = waiting.iter().map(one).reduce(|all, next| {
        format!(
            "{all}

{next}"
        )
    });
    Ok(Output::new(&waiting, text.unwrap_or_else(|| "Nothing is waiting for you.".to_owned())))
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
        let Context { store, config, person, .. } = context;
        let id = self.id.into();
        // A model that cannot be set up is found before the answer is stored.
        let colony = if self.queue || store.find_review(&id).await?.is_some() {
            None
        } else {
            Some(context.colony()?)
        };
        let mut task = match queen::answer(store, &config.canary, &id, approved, person, &self.reason).await?
        {
            Answered::Task(task) => *task,
            ref answered @ Answered::Review { ref outcome, .. } => return Ok(Output::new(answered, outcome)),
        };
        if let Some(colony) = colony {
            task = interruptible(colony.work_on(&task.id)).await?;
        }
        // A task that ends because it was denied is what was asked for.
        let output = task::result(context, &task).await?;
        Ok(if approved { output } else { output.failing(None) })
    }
}
