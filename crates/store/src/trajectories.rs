//! What happened in each task, one entry at a time. Only a claim's holder can add to it.

use hivewright_core::TaskId;
use hivewright_core::trajectory::{Entry, Record};

use crate::sql::{Connection, Row, now, query};
use crate::{Claim, Result, Store, blobs};

pub(crate) async fn append(tx: &mut Connection, claim: &Claim, record: &Record) -> Result<()> {
    claim.lease.check(tx).await?;
    let insert = "INSERT INTO trajectories (task_id, lane, position, created_at, body)
                  VALUES ($1, $2, $3, $4, $5)";
    let insert = query(insert).bind(claim.task.id.as_str());
    let insert = insert.bind(&record.lane).bind(i64::from(record.position)).bind(now());
    insert.bind(serde_json::to_string(&record.entry)?).execute(tx).await?;
    if let Entry::Observation(seen) = &record.entry {
        blobs::hold(tx, claim.task.id.as_str(), seen.changes.0.values().flatten().collect()).await?;
    }
    Ok(())
}

impl Store {
    /// Adds an entry to the trajectory, with the new files that it names.
    pub async fn append(&self, claim: &Claim, record: &Record, files: &[Vec<u8>]) -> Result<()> {
        let mut tx = self.begin().await?;
        append(&mut tx, claim, record).await?;
        // In one order, or two tasks that make the same files could wait for each other.
        let mut files: Vec<&Vec<u8>> = files.iter().collect();
        files.sort();
        for bytes in files {
            blobs::put_file(&mut tx, bytes).await?;
        }
        tx.commit().await
    }

    /// Everything that happened in a task, in the order that it did.
    pub async fn trajectory(&self, id: &TaskId) -> Result<Vec<Record>> {
        self.trajectory_from(id, 0).await
    }

    /// The trajectory without its first `skipped` entries. Appends take turns, so none can appear among those.
    pub async fn trajectory_from(&self, id: &TaskId, skipped: u32) -> Result<Vec<Record>> {
        let select = "SELECT * FROM trajectories WHERE task_id = $1 ORDER BY created_at, position LIMIT 1000000000 OFFSET $2";
        let select = query(select).bind(id.as_str()).bind(i64::from(skipped));
        let record = |row: &Row| {
            Ok(Record {
                lane: row.text("lane")?,
                position: row.number("position")?,
                entry: row.json("body")?,
            })
        };
        select.fetch_all(&mut self.pool()).await?.iter().map(record).collect()
    }
}
