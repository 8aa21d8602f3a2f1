//! Questions that a task waits on until a person answers.

use hivewright_core::chat::ToolCall;
use hivewright_core::plan::Plan;
use hivewright_core::task::{Task, TaskStatus};
use hivewright_core::text::clip;
use hivewright_core::{ApprovalId, TaskId, invalid};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::sql::{Row, now, query};
use crate::{Actor, Claim, Result, Store, StoreError, jobs, tasks};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Question {
    /// May this plan be followed?
    Plan { plan: Plan },
    /// May this call be made?
    RiskyCall { call: ToolCall },
    /// This call was interrupted, and may or may not have taken effect. Is it to be made again?
    OutcomeUnknown { call: ToolCall },
}

#[derive(Debug, Clone, Serialize)]
pub struct Approval {
    pub id: ApprovalId,
    pub task: TaskId,
    #[serde(flatten)]
    pub question: Question,
    pub created_at: Timestamp,
}

impl Store {
    /// The answer to the question that arose at `place`, which is asked if it has not been. An answer holds only for
    /// the very question that the person saw.
    pub async fn answer(&self, claim: &Claim, place: &str, question: &Question) -> Result<Option<bool>> {
        let mut change = self.begin_audited().await?;
        let id = ApprovalId::generate();
        let question = json!(question);
        claim.lease.check(&mut change.tx).await?;
        let upsert = "INSERT INTO approvals (id, task_id, place, question, state, created_at)
                      VALUES ($1, $2, $3, $4, 'pending', $5)
                      ON CONFLICT (task_id, place) DO UPDATE SET place = $3 RETURNING id, state";
        let place = format!("{place} {}", hivewright_core::Digest::of(question.to_string()));
        let upsert = query(upsert).bind(id.as_str()).bind(claim.task.id.as_str()).bind(place);
        let row = upsert.bind(question.to_string()).bind(now()).fetch_one(&mut change.tx).await?;
        if row.text::<ApprovalId>("id")? == id {
            let kind = question["kind"].as_str().unwrap_or_default().replace('_', " ");
            change
                .commit(
                    &Actor::Worker,
                    "approval.requested",
                    id.as_str(),
                    &format!("for {}: {kind}", claim.task.id),
                )
                .await?;
        }
        let state: String = row.text("state")?;
        Ok((state != "pending").then_some(state == "approved"))
    }

    /// The first `limit` questions that wait for an answer, the oldest first.
    pub async fn approvals(&self, limit: u32) -> Result<Vec<Approval>> {
        let select = query("SELECT * FROM approvals WHERE state = 'pending' ORDER BY created_at LIMIT $1");
        let approval = |row: &Row| {
            Ok(Approval {
                id: row.text("id")?,
                task: row.text("task_id")?,
                question: row.json("question")?,
                created_at: row.time("created_at")?,
            })
        };
        select.bind(i64::from(limit)).fetch_all(&mut self.pool()).await?.iter().map(approval).collect()
    }

    /// Records a person's answer, and queues the task that waited for it.
    pub async fn decide_approval(
        &self,
        id: &ApprovalId,
        approved: bool,
        actor: &Actor,
        reason: &str,
    ) -> Result<Task> {
        let mut change = self.begin_audited().await?;
        let state = if approved { "approved" } else { "denied" };
        let unknown = || {
            invalid!(
                "no question {:?} is waiting; `hivewright approvals` shows those that are",
                clip(id.as_str(), 80)
            )
        };
        let asked = query("SELECT task_id, state FROM approvals WHERE id = $1").bind(id.as_str());
        let asked =
            asked.fetch_optional(&mut change.tx).await?.ok_or_else(|| StoreError::Missing(unknown()))?;
        // Workers pass over a job that is locked, so it is not locked for an answer that comes too late.
        if asked.text::<String>("state")? != "pending" {
            return Err(unknown().into());
        }
        let task: TaskId = asked.text("task_id")?;
        let waits = jobs::lock(&mut change.tx, &task).await? == Some(TaskStatus::AwaitingApproval);
        let update =
            query("UPDATE approvals SET state = $2 WHERE id = $1 AND state = 'pending' RETURNING id");
        update.bind(id.as_str()).bind(state).fetch_optional(&mut change.tx).await?.ok_or_else(unknown)?;
        let mut task = tasks::load(&mut change.tx, &task).await?;
        if waits {
            task.status = TaskStatus::Queued;
            jobs::release(&mut change.tx, &task).await?;
        }
        change
            .commit(actor, &format!("approval.{state}"), id.as_str(), &format!("for {}: {reason}", task.id))
            .await?;
        Ok(task)
    }
}
