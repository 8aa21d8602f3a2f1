//! `approvals`, `approve` and `deny`.

use clap::Args;
use hivewright_colony::queen::{self, Answered, Waiting};
use hivewright_store::Review;

use super::context::Context;
use super::output::{Output, Result};
use super::run::interruptible;
use super::terminal::local_time;
use super::{question, task};

const MOST_LISTED: u32 = 1000;

pub(super) async fn list(context: &Context) -> Result<Output> {
    let waiting = queen::waiting(&context.store, MOST_LISTED).await?;
    let one = |waiting: &Waiting| match waiting {
        Waiting::Task(approval) => question::describe(std::slice::from_ref(approval)),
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
