//! Long work that a server does in the background, and that survives its restart.

use hivewright_core::task::TaskStatus;
use hivewright_core::text::{clip, word};
use hivewright_core::{OperationId, invalid};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use crate::leases::FENCES;
use crate::sql::{Row, now, query};
use crate::{Actor, Lease, Result, Store, StoreError};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum OperationKind {
    Eval,
    Evolve,
    Replay,
    /// An evolution that the loop began, and whose candidate goes on to a canary.
    Round,
    /// A new fit of a student, likewise.
    Refit,
    /// A student that a person asked for.
    Distill,
    /// A candidate, scored beside the live version on search cases.
    Compare,
}

/// How far an operation has got.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Stage {
    pub name: String,
    pub done: usize,
    /// It may end after fewer.
    pub steps: usize,
    /// When it began, or last took a step.
    pub at: Timestamp,
}

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct Operation {
    pub id: OperationId,
    pub kind: OperationKind,
    /// A skill's name, or a candidate's id.
    pub subject: String,
    pub status: TaskStatus,
    #[serde(skip)]
    pub owner: Option<String>,
    /// For `distill`, its `agreement`.
    #[serde(skip_serializing_if = "Value::is_null")]
    pub arguments: Value,
    pub progress: Option<Stage>,
    /// What the command of the same name prints with `--json`.
    pub result: Value,
    pub error: Option<String>,
    pub created_at: Timestamp,
}

fn operation(row: &Row) -> Result<Operation> {
    Ok(Operation {
        id: row.text("id")?,
        kind: row.word("kind")?,
        subject: row.text("subject")?,
        status: row.word("status")?,
        owner: row.maybe_text("owner")?,
        arguments: row.maybe_json("arguments")?.unwrap_or_default(),
        progress: row.maybe_json("progress")?,
        result: row.json("result")?,
        error: row.maybe_text("error")?,
        created_at: row.time("created_at")?,
    })
}

fn lease_on(id: &OperationId, fence: i64) -> Lease {
    Lease { table: ["operations", "id"], id: id.to_string(), fence }
}

impl Store {
    /// Queues an operation, or returns the same one if that has not ended.
    pub async fn queue_operation(
        &self,
        kind: OperationKind,
        subject: &str,
        actor: &Actor,
    ) -> Result<Operation> {
        self.queue_operation_with(kind, subject, &Value::Null, actor).await
    }

    pub async fn queue_operation_with(
        &self,
        kind: OperationKind,
        subject: &str,
        arguments: &Value,
        actor: &Actor,
    ) -> Result<Operation> {
        let mut change = self.begin_audited().await?;
        let open = query(
            "SELECT * FROM operations WHERE status IN ('queued', 'running') AND kind = $1 AND subject = $2",
        );
        if let Some(row) = open.bind(word(&kind)).bind(subject).fetch_optional(&mut change.tx).await? {
            if operation(&row)?.arguments != *arguments {
                return Err(
                    invalid!("one is under way with other settings; wait for it, or cancel it").into()
                );
            }
            // It may be in the same commit as the change that queued it, and is not promised before that is on disk.
            return change.finish().await.and_then(|()| operation(&row));
        }
        let insert = "INSERT INTO operations (id, kind, subject, status, result, created_at, arguments)
                      VALUES ($1, $2, $3, 'queued', 'null', $4, $5) RETURNING *";
        let insert = query(insert)
            .bind(OperationId::generate().to_string())
            .bind(word(&kind))
            .bind(subject)
            .bind(now())
            .bind(arguments.to_string());
        let queued = operation(&insert.fetch_one(&mut change.tx).await?)?;
        change.commit(actor, &format!("operation.{}", word(&kind)), subject, queued.id.as_str()).await?;
        Ok(queued)
    }

    /// Those that have not ended, oldest first.
    pub async fn open_operations(&self) -> Result<Vec<Operation>> {
        let select = query(
            "SELECT * FROM operations WHERE status IN ('queued', 'running') ORDER BY created_at LIMIT 1000",
        );
        select.fetch_all(&mut self.pool()).await?.iter().map(operation).collect()
    }

    /// The latest `limit` on a skill and its candidates, or on one candidate, newest first.
    pub async fn operations_on(&self, subject: &str, limit: u32) -> Result<Vec<Operation>> {
        let select = "SELECT * FROM operations WHERE subject IN (SELECT id FROM candidates WHERE skill = $1 UNION SELECT $1)
                      ORDER BY created_at DESC LIMIT $2";
        let rows = query(select).bind(subject).bind(i64::from(limit)).fetch_all(&mut self.pool()).await?;
        rows.iter().map(operation).collect()
    }

    /// Ends an operation that has not ended. Whoever runs it can write nothing more, and soon stops.
    pub async fn cancel_operation(&self, id: &OperationId, actor: &Actor) -> Result<Operation> {
        let subject = self.operation(id).await?.subject;
        let mut change = loop {
            // Its row is locked before the audit log, as it is by the work itself.
            let fence = query("SELECT fence FROM operations WHERE id = $1").bind(id.as_str());
            let lease = lease_on(id, fence.fetch_number(&mut self.pool()).await?);
            match FENCES.scope(vec![lease], self.begin_audited()).await {
                Err(StoreError::ClaimLapsed) => {}
                begun => break begun?,
            }
        };
        let update = "UPDATE operations SET status = 'cancelled', fence = fence + 1
                      WHERE id = $1 AND status IN ('queued', 'running') RETURNING *";
        let row = query(update).bind(id.as_str()).fetch_optional(&mut change.tx).await?;
        let cancelled = operation(&row.ok_or_else(|| invalid!("this run has ended already"))?)?;
        change.commit(actor, "operation.cancelled", &subject, id.as_str()).await?;
        Ok(cancelled)
    }

    pub async fn set_operation_progress(&self, lease: &Lease, stage: &Stage) -> Result<()> {
        let update = lease.statement("UPDATE operations SET progress = $3", "");
        update.bind(serde_json::to_string(stage)?).write_to(self).await.map(drop)
    }

    /// Takes an operation that is queued, whose lease has lapsed, or that is still held by `gone`. A subject has one
    /// under way at a time, since two would pay for the same search.
    pub async fn claim_operation(
        &self,
        id: &OperationId,
        gone: Option<&str>,
        owner: &str,
    ) -> Result<Option<Lease>> {
        let free = "SELECT 1 FROM operations own WHERE id = $1
                    AND (status = 'queued' OR (status = 'running' AND (lease_until < {clock} OR owner = $2)))
                    AND NOT EXISTS (SELECT 1 FROM operations other WHERE status = 'running' AND id <> $1
                                    AND subject = own.subject AND lease_until >= {clock})";
        let free = || query(free).bind(id.as_str()).bind(gone);
        if free().fetch_optional(&mut self.pool()).await?.is_none() {
            return Ok(None);
        }
        // Its row is locked before the audit log, as it is by the work itself.
        let _lock = self.process.audit_lock.lock().await;
        let mut tx = self.begin().await?;
        query("SELECT 1 FROM operations WHERE id = $1 {lock}")
            .bind(id.as_str())
            .fetch_optional(&mut tx)
            .await?;
        query("SELECT 1 FROM audit_head {lock}").fetch_optional(&mut tx).await?;
        if free().fetch_optional(&mut tx).await?.is_none() {
            return Ok(None);
        }
        let update = "UPDATE operations SET status = 'running', owner = $2, fence = fence + 1, lease_until = {clock} + $3
                      WHERE id = $1 RETURNING fence";
        let update = query(update).bind(id.as_str()).bind(owner).bind(self.lease_micros());
        let fence = update.fetch_number(&mut tx).await?;
        tx.commit().await?;
        Ok(Some(lease_on(id, fence)))
    }

    pub async fn finish_operation(
        &self,
        lease: &Lease,
        outcome: std::result::Result<Value, String>,
    ) -> Result<()> {
        let status = if outcome.is_ok() { TaskStatus::Succeeded } else { TaskStatus::Failed };
        let update =
            query("UPDATE operations SET status = $2, result = $3, error = $4 WHERE id = $1 AND fence = $5")
                .bind(&lease.id);
        let update = update.bind(word(&status)).bind(outcome.as_ref().unwrap_or(&Value::Null).to_string());
        update
            .bind(outcome.err().map(|error| error.replace('\0', " ")))
            .bind(lease.fence)
            .write_to(self)
            .await
            .map(drop)
    }

    pub async fn operation(&self, id: &OperationId) -> Result<Operation> {
        let select = query("SELECT * FROM operations WHERE id = $1").bind(id.as_str());
        let unknown = || {
            StoreError::Missing(invalid!(
                "there is no operation {:?}; each is kept for a week",
                clip(id.as_str(), 80)
            ))
        };
        operation(&select.fetch_optional(&mut self.pool()).await?.ok_or_else(unknown)?)
    }
}
