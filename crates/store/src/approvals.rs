//! Questions that are a person's to answer. An answer holds for one content hash, and until it expires.

use hivewright_core::chat::ToolCall;
use hivewright_core::plan::Plan;
use hivewright_core::text::clip;
use hivewright_core::{ApprovalId, Digest, TaskId, invalid};
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::audit::AuditedTransaction;
use crate::sql::{Connection, Row, now, query};
use crate::{Actor, Result, Store, StoreError, tasks};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Question {
    /// May this candidate be promoted?
    Candidate,
    /// May this strategy's script run?
    Strategy,
    /// May the Supervisor carry out this action?
    Action,
    /// May this plan be followed?
    Plan { plan: Plan },
    /// May this call be made?
    RiskyCall {
        #[schema(value_type = Object)]
        call: ToolCall,
    },
    /// This call was interrupted, and may or may not have taken effect. Is it to be made again?
    OutcomeUnknown {
        #[schema(value_type = Object)]
        call: ToolCall,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = ReviewState)]
pub enum ApprovalState {
    Pending,
    Approved,
    Denied,
    Withdrawn,
    /// Nobody answered in time, or the approval was not used in time.
    Expired,
}

#[derive(Debug, Clone)]
pub struct ApprovalRequest {
    pub question: Question,
    /// The id of what is to be decided on.
    pub subject: String,
    /// The hash of exactly what an approval allows.
    pub digest: Digest,
    /// What is asked and why, where the question itself does not show it.
    pub summary: String,
    /// Without one, it waits for as long as its subject does.
    pub lifetime: Option<SignedDuration>,
}

#[derive(Debug, Clone, Serialize, utoipa::ToSchema)]
#[schema(as = Review)]
pub struct Approval {
    pub id: ApprovalId,
    #[serde(flatten)]
    pub question: Question,
    pub subject: String,
    /// The task that waits for the answer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub task: Option<TaskId>,
    pub digest: Digest,
    pub summary: String,
    pub state: ApprovalState,
    pub decided_by: Option<String>,
    pub created_at: Timestamp,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expires_at: Option<Timestamp>,
}

impl Approval {
    /// Who answered.
    pub fn person(&self) -> Option<Actor> {
        Some(Actor::Person(self.decided_by.as_ref()?.strip_prefix("user:")?.to_owned()))
    }

    /// Whether a person has approved this very content, and the approval still holds.
    pub fn grants(&self, digest: &Digest) -> bool {
        self.state == ApprovalState::Approved && self.digest == *digest
    }
}

pub(crate) fn approval(row: &Row) -> Result<Approval> {
    let state = row.word("state")?;
    let expires_at = row.maybe_number("expires_at")?.map(|_| row.time("expires_at")).transpose()?;
    let has_lapsed = matches!(state, ApprovalState::Pending | ApprovalState::Approved)
        && expires_at.is_some_and(|at| at <= Timestamp::now());
    Ok(Approval {
        id: row.text("id")?,
        question: row.json("question")?,
        subject: row.text("subject")?,
        task: row.maybe_text("task_id")?,
        digest: row.text("digest")?,
        summary: row.text("summary")?,
        state: if has_lapsed { ApprovalState::Expired } else { state },
        decided_by: row.maybe_text("decided_by")?,
        created_at: row.time("created_at")?,
        expires_at,
    })
}

pub(crate) async fn load(connection: &mut Connection, id: &ApprovalId) -> Result<Approval> {
    let select = query("SELECT * FROM approvals WHERE id = $1").bind(id.as_str());
    let unknown = || {
        let id = clip(id.as_str(), 80);
        StoreError::Missing(invalid!(
            "no question {id:?} is waiting; `hivewright approvals` shows those that are"
        ))
    };
    approval(&select.fetch_optional(connection).await?.ok_or_else(unknown)?)
}

pub(crate) async fn latest(connection: &mut Connection, subject: &str) -> Result<Option<Approval>> {
    let select = query("SELECT * FROM approvals WHERE subject = $1 ORDER BY created_at DESC LIMIT 1");
    select.bind(subject).fetch_optional(connection).await?.as_ref().map(approval).transpose()
}

/// A task's question, for the audit log. That holds no user's text, so a plan and a call's arguments are left out.
pub(crate) async fn about_task(connection: &mut Connection, asked: &Approval) -> Result<Option<String>> {
    let Some(task) = &asked.task else { return Ok(None) };
    let task = tasks::load(connection, task).await?;
    let what = match &asked.question {
        Question::RiskyCall { call } => format!("a risky call to {}", clip(&call.name, 80)),
        Question::OutcomeUnknown { call } => format!("an interrupted call to {}", clip(&call.name, 80)),
        _ => "the plan".to_owned(),
    };
    let submitter = task.origin.submitter.as_deref().unwrap_or("the command line");
    Ok(Some(format!("{what} in a task of {}, submitted by {submitter}", task.skill)))
}

/// Adds a question. `place` is where it arose, if its subject is a task.
pub(crate) async fn insert(
    change: &mut AuditedTransaction,
    request: &ApprovalRequest,
    place: Option<&str>,
    actor: &Actor,
) -> Result<Approval> {
    let ApprovalRequest { question, subject, digest, summary, lifetime } = request;
    let at = now();
    let insert = "INSERT INTO approvals
                  (id, subject, task_id, place, question, digest, summary, state, created_at, expires_at)
                  VALUES ($1, $2, $3, $4, $5, $6, $7, 'pending', $8, $9) RETURNING *";
    let insert = query(insert)
        .bind(ApprovalId::generate().to_string())
        .bind(subject)
        .bind(place.map(|_| subject.as_str()))
        .bind(place)
        .bind(json!(question).to_string())
        .bind(digest.as_str())
        .bind(summary)
        .bind(at)
        .bind(lifetime.map(|lifetime| at.saturating_add(lifetime.as_micros() as i64)));
    let asked = approval(&insert.fetch_one(&mut change.tx).await?)?;
    let about = about_task(&mut change.tx, &asked).await?;
    let reason = format!("for {subject}: {}", about.as_ref().unwrap_or(summary));
    change.add_entry(actor, "approval.requested", asked.id.as_str(), &reason).await?;
    Ok(asked)
}

/// Asks about a subject that has one question at a time. One that is already open is not asked twice.
pub(crate) async fn ask(
    change: &mut AuditedTransaction,
    request: &ApprovalRequest,
    actor: &Actor,
) -> Result<Approval> {
    let is_open = |asked: &Approval| asked.state == ApprovalState::Pending && asked.digest == request.digest;
    if let Some(open) = latest(&mut change.tx, &request.subject).await?.filter(is_open) {
        return Ok(open);
    }
    withdraw(&mut change.tx, &request.subject).await?;
    insert(change, request, None, actor).await
}

/// Closes the open questions on `subject`, which events have overtaken.
pub(crate) async fn withdraw(connection: &mut Connection, subject: &str) -> Result<()> {
    let update = query("UPDATE approvals SET state = 'withdrawn' WHERE subject = $1 AND state = 'pending'");
    update.bind(subject).execute(connection).await.map(drop)
}

impl Store {
    pub async fn request_approval(&self, request: &ApprovalRequest, actor: &Actor) -> Result<Approval> {
        let mut change = self.begin_audited().await?;
        let asked = ask(&mut change, request, actor).await?;
        change.finish().await?;
        Ok(asked)
    }

    pub async fn approval(&self, id: &ApprovalId) -> Result<Approval> {
        load(&mut self.pool(), id).await
    }

    pub async fn latest_approval(&self, subject: &str) -> Result<Option<Approval>> {
        latest(&mut self.pool(), subject).await
    }

    /// The first `limit` questions that wait for a person: the soonest to expire, then the oldest.
    pub async fn pending_approvals(&self, limit: u32) -> Result<Vec<Approval>> {
        let select =
            "SELECT * FROM approvals WHERE state = 'pending' AND (expires_at IS NULL OR expires_at > $1)
                      ORDER BY expires_at NULLS LAST, created_at LIMIT $2";
        let select = query(select).bind(now()).bind(i64::from(limit));
        select.fetch_all(&mut self.pool()).await?.iter().map(approval).collect()
    }

    /// The questions that a task waits on, the oldest first.
    pub async fn task_approvals(&self, task: &TaskId) -> Result<Vec<Approval>> {
        let select =
            query("SELECT * FROM approvals WHERE task_id = $1 AND state = 'pending' ORDER BY created_at");
        select.bind(task.as_str()).fetch_all(&mut self.pool()).await?.iter().map(approval).collect()
    }
}
