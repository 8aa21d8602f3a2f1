//! Replies that are kept, so that a request which is sent again is not carried out again.

use hivewright_core::Digest;

use crate::sql::{now, query};
use crate::{Result, Store};

#[derive(Debug, Clone)]
pub struct Receipt {
    /// The hash of the request that first used the key.
    pub fingerprint: Digest,
    /// The status and body, once that request has been answered.
    pub reply: Option<(u16, String)>,
}

impl Store {
    /// Takes a key for this request, or returns what it was taken for.
    pub async fn claim_key(&self, key: &Digest, fingerprint: &Digest) -> Result<Option<Receipt>> {
        let mut tx = self.begin().await?;
        let insert = "INSERT INTO receipts (key, fingerprint, status, body, created_at)
                      VALUES ($1, $2, 0, '', $3) ON CONFLICT DO NOTHING";
        let insert = query(insert).bind(key.as_str()).bind(fingerprint.as_str()).bind(now());
        if insert.execute(&mut tx).await? > 0 {
            tx.commit().await?;
            return Ok(None);
        }
        let row =
            query("SELECT * FROM receipts WHERE key = $1").bind(key.as_str()).fetch_one(&mut tx).await?;
        tx.commit().await?;
        let reply = Some((row.number("status")?, row.text("body")?)).filter(|(status, _)| *status > 0);
        Ok(Some(Receipt { fingerprint: row.text("fingerprint")?, reply }))
    }

    /// `task` is the task that the reply quotes, if any.
    pub async fn keep_receipt(
        &self,
        key: &Digest,
        status: u16,
        body: &str,
        task: Option<&str>,
    ) -> Result<()> {
        let update = query("UPDATE receipts SET status = $2, body = $3, task_id = $4 WHERE key = $1")
            .bind(key.as_str());
        update.bind(i64::from(status)).bind(body).bind(task).write_to(self).await?;
        Ok(())
    }

    pub async fn release_key(&self, key: &Digest) -> Result<()> {
        query("DELETE FROM receipts WHERE key = $1").bind(key.as_str()).write_to(self).await?;
        Ok(())
    }
}
