//! One round of evolution at a time for each skill, across all processes.

use hivewright_core::lifecycle::Conflict;

use crate::sql::query;
use crate::{Lease, Result, Store};

impl Store {
    /// The process whose lease on this skill's rounds still holds.
    pub async fn round_holder(&self, skill: &str) -> Result<Option<String>> {
        let select =
            "SELECT owner FROM round_locks WHERE skill = $1 AND owner IS NOT NULL AND lease_until >= {clock}";
        query(select)
            .bind(skill)
            .fetch_optional(&mut self.pool())
            .await?
            .map(|row| row.text("owner"))
            .transpose()
    }

    /// Takes the lock if it is free, its lease has lapsed, or it is still held by `gone`.
    pub async fn lock_rounds(&self, skill: &str, gone: Option<&str>, owner: &str) -> Result<Lease> {
        let upsert = "INSERT INTO round_locks (skill, owner, fence, lease_until) VALUES ($1, $2, 1, {clock} + $3)
                      ON CONFLICT (skill) DO UPDATE SET owner = $2, fence = round_locks.fence + 1, lease_until = {clock} + $3
                      WHERE round_locks.owner IS NULL OR round_locks.lease_until < {clock} OR round_locks.owner = $4
                      RETURNING fence";
        let mut tx = self.begin().await?;
        let upsert = query(upsert).bind(skill).bind(owner).bind(self.lease_micros()).bind(gone);
        let row = upsert.fetch_optional(&mut tx).await?;
        let row = row.ok_or_else(|| Conflict::RoundUnderWay { skill: skill.to_owned() })?;
        tx.commit().await?;
        Ok(Lease { table: ["round_locks", "skill"], id: skill.to_owned(), fence: row.number("fence")? })
    }

    pub async fn unlock_rounds(&self, lease: &Lease) -> Result<()> {
        lease.statement("UPDATE round_locks SET owner = NULL", "").write_to(self).await.map(drop)
    }
}
