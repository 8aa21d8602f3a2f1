//! Long work that a server does in the background, and that survives its restart.

use hivewright_core::task::TaskStatus;
use hivewright_core::text::{clip, word};
use hivewright_core::{OperationId, invalid};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sqlx::any::AnyRow;
use utoipa::ToSchema;

use crate::row::{Columns, now};
use crate::{Actor, Result, Store, StoreError};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum OperationKind {
    Eval,
    Evolve,
    Replay,
    /// An evolution that the loop began, and whose candidate goes on to a canary.
    Round,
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
    /// What the command of the same name prints with `--json`.
    pub result: Value,
    pub error: Option<String>,
    pub created_at: Timestamp,
}

fn operation(row: &AnyRow) -> Result<Operation> {
    Ok(Operation {
        id: row.text("id")?,
        kind: row.word("kind")?,
        subject: row.text("subject")?,
        status: row.word("status")?,
        owner: row.maybe_text("owner")?,
        result: row.json("result")?,
        error: row.maybe_text("error")?,
        created_at: row.time("created_at")?,
    })
}

impl Store {
    /// Queues an operation, or returns the same one if that has not ended.
    pub async fn queue_operation(
        &self,
        kind: OperationKind,
        subject: &str,
        actor: &Actor,
    ) -> Result<Operation> {
        let mut change = self.begin_audited().await?;
        let open = sqlx::query(
            "SELECT * FROM operations WHERE status IN ('queued', 'running') AND kind = $1 AND subject = $2",
        );
        if let Some(row) = open.bind(word(&kind)).bind(subject).fetch_optional(&mut *change.tx).await? {
            return operation(&row);
        }
        let insert = sqlx::query(
            "INSERT INTO operations VALUES ($1, $2, $3, 'queued', NULL, 'null', NULL, $4) RETURNING *",
        );
        let insert =
            insert.bind(OperationId::generate().to_string()).bind(word(&kind)).bind(subject).bind(now());
        let queued = operation(&insert.fetch_one(&mut *change.tx).await?)?;
        change.commit(actor, &format!("operation.{}", word(&kind)), subject, queued.id.as_str()).await?;
        Ok(queued)
    }

    /// Those that have not ended, oldest first.
    pub async fn open_operations(&self) -> Result<Vec<Operation>> {
        let select = sqlx::query(
            "SELECT * FROM operations WHERE status IN ('queued', 'running') ORDER BY created_at LIMIT 1000",
        );
        select.fetch_all(&self.pool).await?.iter().map(operation).collect()
    }

    /// Takes an operation from the queue, or from the owner that it was read with. False if another got there first.
    pub async fn claim_operation(&self, operation: &Operation, owner: &str) -> Result<bool> {
        let update = "UPDATE operations SET status = 'running', owner = $2
                      WHERE id = $1 AND status IN ('queued', 'running') AND COALESCE(owner, '') = $3";
        let update = sqlx::query(update).bind(operation.id.as_str()).bind(owner);
        Ok(update
            .bind(operation.owner.as_deref().unwrap_or_default())
            .execute(&self.pool)
            .await?
            .rows_affected()
            > 0)
    }

    pub async fn finish_operation(
        &self,
        id: &OperationId,
        outcome: std::result::Result<Value, String>,
    ) -> Result<()> {
        let status = if outcome.is_ok() { TaskStatus::Succeeded } else { TaskStatus::Failed };
        let update = sqlx::query("UPDATE operations SET status = $2, result = $3, error = $4 WHERE id = $1")
            .bind(id.as_str());
        let update = update.bind(word(&status)).bind(outcome.as_ref().unwrap_or(&Value::Null).to_string());
        update.bind(outcome.err().map(|error| error.replace('\0', " "))).execute(&self.pool).await?;
        Ok(())
    }

    pub async fn operation(&self, id: &OperationId) -> Result<Operation> {
        let select = sqlx::query("SELECT * FROM operations WHERE id = $1").bind(id.as_str());
        let unknown = || {
            StoreError::Missing(invalid!(
                "there is no operation {:?}; each is kept for a week",
                clip(id.as_str(), 80)
            ))
        };
        operation(&select.fetch_optional(&self.pool).await?.ok_or_else(unknown)?)
    }
}
