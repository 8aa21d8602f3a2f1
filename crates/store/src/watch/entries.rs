//! Incidents, actions and records: things that are open for a time, and then history.

use jiff::Timestamp;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Change, select_named};
use crate::sql::{Connection, query};
use crate::{Result, Store};

pub trait Entry: Serialize + DeserializeOwned + Send + Sync {
    /// A plain word, which is written into SQL.
    const KIND: &'static str;

    fn heading(&self) -> Heading<'_>;
}

/// What an entry is found by.
pub struct Heading<'a> {
    pub id: &'a str,
    pub workflow: &'a str,
    pub is_open: bool,
    pub updated_at: Timestamp,
}

async fn find<T: Entry>(connection: &mut Connection, id: &str) -> Result<Option<T>> {
    let select = query("SELECT body FROM watch_entries WHERE kind = $1 AND id = $2");
    select.bind(T::KIND).bind(id).fetch_optional(connection).await?.map(|row| row.json("body")).transpose()
}

async fn count_open(connection: &mut Connection, kind: &str) -> Result<u64> {
    let count = query("SELECT COUNT(*) AS entries FROM watch_entries WHERE kind = $1 AND is_open = 1");
    count.bind(kind).fetch_one(connection).await?.number("entries")
}

impl Change {
    pub async fn find<T: Entry>(&mut self, id: &str) -> Result<Option<T>> {
        find(&mut self.0.tx, id).await
    }

    pub async fn open_for<T: Entry>(&mut self, workflows: &[&str]) -> Result<Vec<T>> {
        let select = format!(
            "SELECT body FROM watch_entries WHERE workflow IN ({{names}}) AND kind = '{}' AND is_open = 1",
            T::KIND
        );
        select_named(&mut self.0.tx, &select, workflows).await?.iter().map(|row| row.json("body")).collect()
    }

    pub async fn count_open<T: Entry>(&mut self) -> Result<u64> {
        count_open(&mut self.0.tx, T::KIND).await
    }

    pub async fn put<T: Entry>(&mut self, entry: &T) -> Result<()> {
        let Heading { id, workflow, is_open, updated_at } = entry.heading();
        let upsert = "INSERT INTO watch_entries (kind, id, workflow, is_open, updated_at, body)
                      VALUES ($1, $2, $3, $4, $5, $6)
                      ON CONFLICT (kind, id) DO UPDATE SET is_open = $4, updated_at = $5, body = $6";
        let upsert = query(upsert).bind(T::KIND).bind(id).bind(workflow).bind(i64::from(is_open));
        let upsert = upsert.bind(updated_at.as_microsecond()).bind(serde_json::to_string(entry)?);
        upsert.execute(&mut self.0.tx).await?;
        Ok(())
    }
}

impl Store {
    pub async fn find_entry<T: Entry>(&self, id: &str) -> Result<Option<T>> {
        find(&mut self.pool(), id).await
    }

    pub async fn count_open_entries<T: Entry>(&self) -> Result<u64> {
        count_open(&mut self.pool(), T::KIND).await
    }

    /// The `limit` open or closed entries that changed last, of one workflow or of all.
    pub async fn entries<T: Entry>(
        &self,
        workflow: Option<&str>,
        is_open: bool,
        limit: u32,
    ) -> Result<Vec<T>> {
        let select = query(match workflow {
            None => {
                "SELECT body FROM watch_entries WHERE kind = $1 AND is_open = $2 ORDER BY updated_at DESC LIMIT $3"
            }
            Some(_) => {
                "SELECT body FROM watch_entries WHERE workflow = $4 AND kind = $1 AND is_open = $2
                 ORDER BY updated_at DESC LIMIT $3"
            }
        });
        let select = select.bind(T::KIND).bind(i64::from(is_open)).bind(i64::from(limit));
        let select = workflow.into_iter().fold(select, |select, workflow| select.bind(workflow));
        select.fetch_all(&mut self.pool()).await?.iter().map(|row| row.json("body")).collect()
    }
}
