//! Holding work for a time. Whoever takes it over raises its fence, after which the earlier holder cannot write.

use std::time::Duration;

use tokio::time::{Instant, sleep};
use tokio_util::task::AbortOnDropHandle;

use crate::sql::{Connection, Query, composed};
use crate::{Result, Store, StoreError};

pub(crate) const USUAL_LEASE: Duration = Duration::from_secs(20);
/// So three renewals in a row may fail.
const RENEWALS_A_LEASE: u32 = 4;
/// How soon a holder notices that its work was cancelled or taken.
const WATCH_INTERVAL: Duration = Duration::from_millis(300);

tokio::task_local! {
    static FENCE: Lease;
}

/// The lease of the fenced work that is running, if any is.
pub(crate) fn fence() -> Option<Lease> {
    FENCE.try_with(Lease::clone).ok()
}

#[derive(Debug, Clone)]
pub struct Lease {
    /// A table with the columns `fence` and `lease_until`, and the column that holds `id`.
    pub(crate) table: [&'static str; 2],
    pub(crate) id: String,
    pub(crate) fence: i64,
}

impl Lease {
    /// A statement about the leased row, which finds none once the fence is raised.
    fn about(&self, before: &str, after: &str) -> Query {
        let key = self.table[1];
        composed(format!("{before} WHERE {key} = $1 AND fence = $2 {after}")).bind(&self.id).bind(self.fence)
    }

    async fn holds(&self, connection: &mut Connection, lock: &str) -> Result<bool> {
        let select = self.about(&format!("SELECT 1 FROM {}", self.table[0]), lock);
        Ok(select.fetch_optional(connection).await?.is_some())
    }

    /// Locks the row, if the lease on it holds.
    pub(crate) async fn check(&self, tx: &mut Connection) -> Result<()> {
        self.holds(tx, "{lock}").await?.then_some(()).ok_or(StoreError::ClaimLapsed)
    }
}

impl Store {
    /// How long work stays with a process that has gone silent.
    #[must_use]
    pub fn with_lease(self, lease: Duration) -> Self {
        Self { lease, ..self }
    }

    /// How often a lease is renewed.
    pub fn renewal(&self) -> Duration {
        self.lease / RENEWALS_A_LEASE
    }

    pub(crate) fn lease_micros(&self) -> i64 {
        self.lease.as_micros() as i64
    }

    /// Runs `work` and keeps renewing its lease. If the lease is lost, the work is dropped where it is.
    pub async fn holding<T>(&self, lease: &Lease, work: impl Future<Output = T> + Unpin) -> Result<T> {
        // On a task of its own, so that work which keeps its thread busy keeps its lease too.
        let kept = AbortOnDropHandle::new(tokio::spawn(self.clone().keep(lease.clone())));
        tokio::select! {
            biased;
            done = work => Ok(done),
            _ = kept => Err(StoreError::ClaimLapsed),
        }
    }

    /// The same, for work that is handed no claim: each change that it makes to the store checks the lease.
    pub async fn fenced<T>(&self, lease: &Lease, work: impl Future<Output = T>) -> Result<T> {
        self.holding(lease, Box::pin(FENCE.scope(lease.clone(), work))).await
    }

    /// Returns when the lease is known to be lost. A store that does not answer is asked again.
    async fn keep(self, lease: Lease) {
        let mut renewed = Instant::now();
        loop {
            sleep(WATCH_INTERVAL.min(self.renewal())).await;
            let asked = Instant::now();
            let is_due = renewed.elapsed() >= self.renewal();
            match if is_due { self.renew(&lease).await } else { lease.holds(&mut self.pool(), "").await } {
                Ok(false) => return,
                Ok(true) if is_due => renewed = asked,
                _ => {}
            }
        }
    }

    async fn renew(&self, lease: &Lease) -> Result<bool> {
        let update = lease.about(&format!("UPDATE {} SET lease_until = {{clock}} + $3", lease.table[0]), "");
        Ok(update.bind(self.lease_micros()).write_to(self).await? > 0)
    }
}
