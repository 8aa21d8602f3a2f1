//! Opening the store, and beginning a change to it.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::Duration;

use hivewright_core::invalid;
use tokio::sync::Mutex;

use crate::allowance::Allowances;
use crate::rates::Permits;
use crate::sql::{Connection, Pool, Query};
use crate::{Result, leases};

#[derive(Debug, Clone)]
pub struct Store {
    pub(crate) pool: Pool,
    pub(crate) lease: Duration,
    pub(crate) local: Arc<Local>,
}

/// What this process keeps for itself.
#[derive(Debug, Default)]
pub(crate) struct Local {
    pub(crate) allowances: Allowances,
    pub(crate) permits: Permits,
    pub(crate) claims: AtomicU64,
    /// Audited changes queue here, so that they fill no pool, and a paused process has at most one in the database.
    pub(crate) audit_turn: Arc<Mutex<()>>,
}

impl Store {
    /// Opens a SQLite file, creating it if need be.
    pub async fn sqlite(file: &Path) -> Result<Self> {
        Self::on(Pool::sqlite(file).await?).await
    }

    pub async fn postgres(url: &str) -> Result<Self> {
        if !url.starts_with("postgres://") && !url.starts_with("postgresql://") {
            return Err(
                invalid!("the database URL must begin with postgres://; unset it to use SQLite").into()
            );
        }
        Self::on(Pool::postgres(url).await?).await
    }

    async fn on(pool: Pool) -> Result<Self> {
        Self { pool, lease: leases::USUAL_LEASE, local: Arc::default() }.migrated().await
    }

    /// Whether other machines can use it too.
    pub fn is_shared(&self) -> bool {
        matches!(self.pool, Pool::Postgres(_))
    }

    /// Gives back what is unused of budgets, and waits for writes to reach the database file.
    pub async fn close(&self) {
        self.return_allowances().await;
        self.pool.close().await;
    }

    /// For reading outside a transaction.
    pub(crate) fn pool(&self) -> Connection {
        Connection::Pool(self.pool.clone())
    }

    /// Starts a transaction that will write. Within fenced work, it fails unless that work's lease holds.
    pub(crate) async fn begin(&self) -> Result<Connection> {
        let mut tx = self.pool.begin().await?;
        if let Some(lease) = leases::fence() {
            lease.check(&mut tx).await?;
        }
        Ok(tx)
    }

    /// The same for a single statement, which on PostgreSQL needs no transaction around it.
    pub(crate) async fn begin_single(&self) -> Result<Connection> {
        if self.is_shared() && leases::fence().is_none() { Ok(self.pool()) } else { self.begin().await }
    }
}

impl Query {
    /// Makes this one change, and returns how many rows it touched.
    pub(crate) async fn write_to(self, store: &Store) -> Result<u64> {
        let mut tx = store.begin_single().await?;
        let changed = self.execute(&mut tx).await?;
        tx.commit().await?;
        Ok(changed)
    }
}
