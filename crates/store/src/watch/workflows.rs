//! One row for each watched workflow.

use jiff::Timestamp;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Change, ROWS_PER_STATEMENT, select_named};
use crate::sql::{Connection, Row, composed, placeholders, query};
use crate::{Result, Store};

/// The health of a workflow that no longer exists.
pub const GONE: &str = "gone";
const COLUMNS: usize = 6;

#[derive(Debug, Clone)]
pub struct WorkflowRow {
    pub name: String,
    pub state: String,
    pub health: String,
    pub updated_at: Timestamp,
    pub due_at: Option<Timestamp>,
    /// JSON.
    pub body: String,
}

/// How many workflows have one state and health.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Count {
    pub state: String,
    pub health: String,
    pub workflows: u64,
}

async fn named<T: DeserializeOwned>(connection: &mut Connection, names: &[&str]) -> Result<Vec<T>> {
    let select = "SELECT body FROM watch_workflows WHERE name IN ({names})";
    select_named(connection, select, names).await?.iter().map(|row| row.json("body")).collect()
}

impl Change {
    pub async fn workflows<T: DeserializeOwned>(&mut self, names: &[&str]) -> Result<Vec<T>> {
        named(&mut self.0.tx, names).await
    }

    /// Each name may come once.
    pub async fn put_workflows(&mut self, rows: &[WorkflowRow]) -> Result<()> {
        let (wide, rest) = rows.split_at(rows.len() / ROWS_PER_STATEMENT * ROWS_PER_STATEMENT);
        for rows in wide.chunks(ROWS_PER_STATEMENT).chain(rest.chunks(1)) {
            let values = (0..rows.len()).map(|row| format!("({})", placeholders(row * COLUMNS + 1, COLUMNS)));
            let upsert = format!(
                "INSERT INTO watch_workflows (name, state, health, updated_at, due_at, body) VALUES {}
                 ON CONFLICT (name) DO UPDATE SET state = excluded.state, health = excluded.health,
                 updated_at = excluded.updated_at, due_at = excluded.due_at, body = excluded.body",
                values.collect::<Vec<_>>().join(", ")
            );
            let upsert = rows.iter().fold(composed(upsert), |upsert, row| {
                let upsert = upsert.bind(&row.name).bind(&row.state).bind(&row.health);
                let due_at = row.due_at.map(|at| at.as_microsecond());
                upsert.bind(row.updated_at.as_microsecond()).bind(due_at).bind(&row.body)
            });
            upsert.execute(&mut self.0.tx).await?;
        }
        Ok(())
    }
}

impl Store {
    pub async fn workflows<T: DeserializeOwned>(&self, names: &[&str]) -> Result<Vec<T>> {
        named(&mut self.pool(), names).await
    }

    /// The names of the `limit` workflows of this health that changed last.
    pub async fn latest_workflows(&self, health: &str, limit: u32) -> Result<Vec<String>> {
        let select = "SELECT name FROM watch_workflows WHERE health = $1 ORDER BY updated_at DESC LIMIT $2";
        let select = query(select).bind(health).bind(i64::from(limit));
        select.fetch_texts(&mut self.pool()).await
    }

    /// The names of the `limit` workflows that have been due the longest.
    pub async fn due_workflows(&self, now: Timestamp, limit: u32) -> Result<Vec<String>> {
        let select = "SELECT name FROM watch_workflows WHERE due_at <= $1 ORDER BY due_at LIMIT $2";
        let select = query(select).bind(now.as_microsecond()).bind(i64::from(limit));
        select.fetch_texts(&mut self.pool()).await
    }

    /// Reads one index, whose size retention bounds.
    pub async fn count_workflows(&self) -> Result<Vec<Count>> {
        let select = "SELECT state, health, COUNT(*) AS workflows FROM watch_workflows WHERE health <> $1
                      GROUP BY health, state ORDER BY health, state";
        let count = |row: &Row| {
            Ok(Count {
                state: row.text("state")?,
                health: row.text("health")?,
                workflows: row.number("workflows")?,
            })
        };
        query(select).bind(GONE).fetch_all(&mut self.pool()).await?.iter().map(count).collect()
    }
}
