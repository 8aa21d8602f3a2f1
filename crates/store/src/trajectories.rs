//! What happened in each task, one entry at a time. Only a claim's holder can add to it.

use hivewright_core::TaskId;
use hivewright_core::budget::Spend;
use hivewright_core::trajectory::{Entry, Record};

use crate::sql::{Connection, Row, now, query};
use crate::{Result, Store, blobs, spend};

/// What a Worker has done since it last wrote to the store. It is all stored in one transaction.
#[derive(Debug, Default)]
pub struct Steps {
    /// Each with the time at which it was added.
    records: Vec<(Record, i64)>,
    files: Vec<Vec<u8>>,
    charged: Spend,
    refunded: Spend,
}

impl Steps {
    /// Adds an entry, with the new files that it names.
    pub fn add(&mut self, record: Record, files: Vec<Vec<u8>>) {
        let after = self.records.last().map_or(0, |(_, at)| at + 1);
        self.records.push((record, now().max(after)));
        self.files.extend(files);
    }

    /// Changes the task's account.
    pub fn charge(&mut self, charged: Spend, refunded: Spend) {
        self.charged = self.charged + charged;
        self.refunded = self.refunded + refunded;
    }

    pub fn is_empty(&self) -> bool {
        self.records.is_empty() && self.charged == self.refunded
    }
}

/// The caller has checked the claim.
pub(crate) async fn append(tx: &mut Connection, id: &TaskId, mut steps: Steps) -> Result<()> {
    let mut rows = Vec::new();
    for (record, at) in &steps.records {
        let body = serde_json::to_string(&record.entry)?;
        let position = i64::from(record.position);
        rows.push(vec![
            id.as_str().into(),
            (&record.lane).into(),
            position.into(),
            (*at).into(),
            body.into(),
        ]);
        if let Entry::Observation(seen) = &record.entry {
            blobs::hold(tx, id.as_str(), seen.changes.0.values().flatten().collect()).await?;
        }
    }
    tx.insert_new("trajectories", &["task_id", "lane", "position", "created_at", "body"], rows).await?;
    // In one order, or two tasks that make the same files could wait for each other.
    steps.files.sort();
    for bytes in &steps.files {
        blobs::put_file(tx, bytes).await?;
    }
    if steps.charged != steps.refunded {
        spend::adjust(tx, id.as_str(), steps.charged, steps.refunded).await?;
    }
    Ok(())
}

pub(crate) async fn load(connection: &mut Connection, id: &TaskId, skipped: u32) -> Result<Vec<Record>> {
    let select = "SELECT * FROM trajectories WHERE task_id = $1 ORDER BY created_at, position LIMIT 1000000000 OFFSET $2";
    let select = query(select).bind(id.as_str()).bind(i64::from(skipped));
    let record = |row: &Row| {
        Ok(Record { lane: row.text("lane")?, position: row.number("position")?, entry: row.json("body")? })
    };
    select.fetch_all(connection).await?.iter().map(record).collect()
}

impl Store {
    /// Everything that happened in a task, in the order that it did.
    pub async fn trajectory(&self, id: &TaskId) -> Result<Vec<Record>> {
        self.trajectory_from(id, 0).await
    }

    /// The trajectory without its first `skipped` entries. Appends take turns, so none can appear among those.
    pub async fn trajectory_from(&self, id: &TaskId, skipped: u32) -> Result<Vec<Record>> {
        load(&mut self.pool(), id, skipped).await
    }
}
