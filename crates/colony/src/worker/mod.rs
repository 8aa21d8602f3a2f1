//! Worker: runs a skill, for a user or to be graded.

mod eval;
mod examiner;
mod judge;
mod outages;

pub use eval::Evaluation;
pub(crate) use examiner::{Examiner, gradable};
use hivewright_core::TaskId;
use hivewright_core::budget::Usd;
use hivewright_core::case::Case;
use hivewright_core::chat::{Reply, Request, Usage};
use hivewright_core::task::{Task, TaskStatus};

use crate::purse::{Purse, TASK};
use crate::{Colony, Result};

impl Colony {
    /// Runs a skill's live version on `goal`, unless `cancel` comes first. A model's failure is the task's, and is
    /// recorded in it rather than returned.
    pub async fn run(&self, skill: &str, goal: &str, cancel: impl Future<Output = ()>) -> Result<Task> {
        let (goal, client) = (Case::new(goal, None)?.input, &self.models.worker.client);
        let version = self.store.live_version(skill).await?;
        let request = self.prompter(self.store.skill(&version.digest).await?).request(&goal);
        let mut task = Task {
            id: TaskId::generate(),
            status: TaskStatus::Running,
            goal,
            skill: version.name,
            version: version.version,
            model: client.name().to_string(),
            output: None,
            error: None,
            deliverables: Vec::new(),
            usage: Usage::default(),
            cost_usd: Usd(0),
            latency_ms: 0,
            created_at: jiff::Timestamp::now(),
        };
        self.store.start_task(&task).await?;
        let purse = Purse::daily(self).charging(TASK, task.id.as_str(), self.budgets.task);
        let result = tokio::select! {
            biased;
            result = purse.call(client, &request, "task") => Some(result),
            () = cancel => None,
        };
        match result {
            None => task.status = TaskStatus::Cancelled,
            Some(Err(error)) => (task.status, task.error) = (TaskStatus::Failed, Some(error.to_string())),
            Some(Ok(reply)) => {
                task.error = shortfall(&request, &reply);
                task.status = if task.error.is_some() { TaskStatus::Failed } else { TaskStatus::Succeeded };
                (task.usage, task.latency_ms) = (reply.usage, reply.latency_ms);
                (task.cost_usd, task.output) = (client.price().cost(reply.usage), Some(reply.text));
            }
        }
        Ok(self.store.end_task(&task).await?)
    }
}

/// Why a reply is no answer.
fn shortfall(request: &Request, reply: &Reply) -> Option<String> {
    if reply.truncated {
        let limit = request.max_output_tokens;
        return Some(format!(
            "the reply was cut off at {limit} tokens; raise max_output_tokens in the skill's skill.toml"
        ));
    }
    reply.text.trim().is_empty().then(|| "the model's reply was empty".to_owned())
}
