//! Holding work for a time. Whoever takes it over raises its fence, after which the earlier holder cannot write.

use std::time::Duration;

use crate::sql::{Connection, Query, composed};
use crate::{Result, StoreError};

pub(crate) const DEFAULT_LEASE: Duration = Duration::from_secs(20);

tokio::task_local! {
    pub(crate) static FENCES: Vec<Lease>;
}

/// The leases of the fenced work that is running, the outermost first.
pub(crate) fn fences() -> Vec<Lease> {
    FENCES.try_with(Vec::clone).unwrap_or_default()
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
    pub(crate) fn statement(&self, before: &str, after: &str) -> Query {
        let key = self.table[1];
        composed(format!("{before} WHERE {key} = $1 AND fence = $2 {after}")).bind(&self.id).bind(self.fence)
    }

    pub(crate) async fn holds(&self, connection: &mut Connection, lock: &str) -> Result<bool> {
        let select = self.statement(&format!("SELECT 1 FROM {}", self.table[0]), lock);
        Ok(select.fetch_optional(connection).await?.is_some())
    }

    /// Locks the row, if the lease on it holds.
    pub(crate) async fn check(&self, tx: &mut Connection) -> Result<()> {
        self.holds(tx, "{lock}").await?.then_some(()).ok_or(StoreError::ClaimLapsed)
    }
}
