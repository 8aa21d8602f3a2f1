//! Opening and closing the store.

use std::path::Path;
use std::sync::Arc;

use hivewright_core::invalid;

use crate::sql::Pool;
use crate::{Result, Store, leases};

impl Store {
    /// Opens a SQLite file, creating it if need be.
    pub async fn sqlite(file: &Path) -> Result<Self> {
        Self::open(Pool::sqlite(file).await?).await
    }

    pub async fn postgres(url: &str) -> Result<Self> {
        if !url.starts_with("postgres://") && !url.starts_with("postgresql://") {
            return Err(
                invalid!("the database URL must begin with postgres://; unset it to use SQLite").into()
            );
        }
        Self::open(Pool::postgres(url).await?).await
    }

    async fn open(pool: Pool) -> Result<Self> {
        Self { pool, lease: leases::DEFAULT_LEASE, process: Arc::default() }.migrated().await
    }

    /// Gives back what is unused of budgets, and waits for writes to reach the database file.
    pub async fn close(&self) {
        self.return_allowances().await;
        self.pool.close().await;
    }
}
