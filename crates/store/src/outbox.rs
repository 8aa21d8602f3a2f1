//! Webhooks' places in the audit log. That log is their outbox, so a notice commits with the change that it is about.

use jiff::SignedDuration;

use crate::sql::query;
use crate::{Result, Store};

/// How far delivery to one webhook has got.
#[derive(Debug, Clone, Copy)]
pub struct Delivery {
    /// The last audit entry that it is done with.
    pub seq: u64,
    /// Failed tries at the next one.
    pub attempts: u32,
}

impl Store {
    /// A webhook that is new hears only of what happens from now on.
    pub async fn open_outbox(&self, hook: &str) -> Result<()> {
        let insert = "INSERT INTO outbox (hook, seq, attempts, due_at)
                      VALUES ($1, (SELECT seq FROM audit_head), 0, 0) ON CONFLICT DO NOTHING";
        query(insert).bind(hook).write_to(self).await?;
        Ok(())
    }

    /// Claims the webhook for up to `lease`, if there is something new and no retry is waiting for its time.
    pub async fn claim_outbox(&self, hook: &str, lease: SignedDuration) -> Result<Option<Delivery>> {
        let update = "UPDATE outbox SET due_at = {clock} + $2 WHERE hook = $1 AND due_at <= {clock} AND seq < (SELECT seq FROM audit_head) RETURNING *";
        let update = query(update).bind(hook).bind(lease.as_micros() as i64);
        let mut tx = self.begin_single().await?;
        let row = update.fetch_optional(&mut tx).await?;
        tx.commit().await?;
        row.map(|row| Ok(Delivery { seq: row.number("seq")?, attempts: row.number("attempts")? })).transpose()
    }

    /// Ends the claim. The next can be made after `pause`.
    pub async fn release_outbox(&self, hook: &str, reached: Delivery, pause: SignedDuration) -> Result<()> {
        let update = query(
            "UPDATE outbox SET seq = $2, attempts = $3, due_at = {clock} + $4 WHERE hook = $1 AND seq <= $2",
        )
        .bind(hook);
        let update = update.bind(reached.seq as i64).bind(i64::from(reached.attempts));
        update.bind(pause.as_micros() as i64).write_to(self).await?;
        Ok(())
    }
}
