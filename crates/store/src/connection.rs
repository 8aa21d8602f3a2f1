//! Opening the database and bringing its tables up to date.

use std::path::Path;
use std::time::Duration;

use hivewright_core::invalid;
use sqlx::any::AnyPoolOptions;
use sqlx::sqlite::SqliteConnectOptions;
use sqlx::{Any, AnyPool, ConnectOptions, Executor, Transaction};

use crate::{Result, StoreError};

/// One step of the schema. A released step is never edited.
struct Migration {
    shared: &'static str,
    sqlite: &'static str,
    postgres: &'static str,
}

impl Migration {
    const fn shared(shared: &'static str) -> Self {
        Self { shared, sqlite: "", postgres: "" }
    }
}

const MIGRATIONS: [Migration; 6] = [
    Migration {
        shared: include_str!("../migrations/0001_tables.sql"),
        sqlite: include_str!("../migrations/0001_append_only.sqlite.sql"),
        postgres: include_str!("../migrations/0001_append_only.postgres.sql"),
    },
    Migration {
        shared: include_str!("../migrations/0002_work.sql"),
        sqlite: include_str!("../migrations/0002_append_only.sqlite.sql"),
        postgres: include_str!("../migrations/0002_append_only.postgres.sql"),
    },
    Migration::shared(include_str!("../migrations/0003_live.sql")),
    Migration::shared(include_str!("../migrations/0004_strategies.sql")),
    Migration::shared(include_str!("../migrations/0005_watch.sql")),
    Migration::shared(include_str!("../migrations/0006_dashboard.sql")),
];

pub(crate) type Tx = Transaction<'static, Any>;

#[derive(Debug, Clone)]
pub struct Store {
    pub(crate) pool: AnyPool,
    sqlite: bool,
}

impl Store {
    /// Opens a SQLite file, creating it if need be.
    pub async fn sqlite(file: &Path) -> Result<Self> {
        let absolute = std::path::absolute(file).map_err(sqlx::Error::from)?;
        let url = SqliteConnectOptions::new().filename(absolute).create_if_missing(true).to_url_lossy();
        let options = AnyPoolOptions::new().max_connections(4).test_before_acquire(false).after_connect(
            |connection, _| {
                Box::pin(async move {
                    connection
                        .execute("PRAGMA busy_timeout = 30000; PRAGMA secure_delete = ON")
                        .await
                        .map(drop)
                })
            },
        );
        let store = Self::connect(options, url.as_str(), true).await?;
        store.use_write_ahead_log().await?;
        store.migrated().await
    }

    pub async fn postgres(url: &str) -> Result<Self> {
        if !url.starts_with("postgres://") && !url.starts_with("postgresql://") {
            return Err(
                invalid!("the database URL must begin with postgres://; unset it to use SQLite").into()
            );
        }
        let options = AnyPoolOptions::new().acquire_timeout(Duration::from_secs(10));
        match Self::connect(options, url, false).await {
            Err(StoreError::Database(sqlx::Error::PoolTimedOut)) => Err(StoreError::Unusable(
                "PostgreSQL does not answer; check the database URL's host and port".into(),
            )),
            connected => connected?.migrated().await,
        }
    }

    /// Waits for writes to reach the database file.
    pub async fn close(&self) {
        self.pool.close().await;
    }

    /// Leaves no copy of deleted rows in SQLite's write-ahead log.
    pub(crate) async fn empty_log(&self) -> Result<()> {
        if self.sqlite {
            self.pool.execute("PRAGMA wal_checkpoint(TRUNCATE)").await?;
        }
        Ok(())
    }

    async fn connect(options: AnyPoolOptions, url: &str, sqlite: bool) -> Result<Self> {
        sqlx::any::install_default_drivers();
        Ok(Self { pool: options.connect(url).await?, sqlite })
    }

    /// SQLite does not wait for this lock, so processes that create the file together take turns here.
    async fn use_write_ahead_log(&self) -> Result<()> {
        let mut tries = 0;
        while let Err(error) = self.pool.execute("PRAGMA journal_mode = WAL").await {
            let busy =
                error.as_database_error().and_then(|error| error.code()).is_some_and(|code| code == "5");
            tries += 1;
            if !busy || tries == 100 {
                return Err(error.into());
            }
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        Ok(())
    }

    /// Starts a transaction that will write. SQLite must take its lock first: it cannot wait for one later.
    pub(crate) async fn begin(&self) -> Result<Tx> {
        Ok(self.pool.begin_with(if self.sqlite { "BEGIN IMMEDIATE" } else { "BEGIN" }).await?)
    }

    async fn migrated(self) -> Result<Self> {
        let mut tx = self.begin().await?;
        if !self.sqlite {
            tx.execute("SELECT CAST(pg_advisory_xact_lock(7526761) AS TEXT)").await?;
        }
        tx.execute("CREATE TABLE IF NOT EXISTS migrations (number BIGINT PRIMARY KEY)").await?;
        let applied: i64 = sqlx::query_scalar("SELECT COUNT(*) FROM migrations").fetch_one(&mut *tx).await?;
        let Some(pending) = MIGRATIONS.get(applied as usize..) else {
            return Err(StoreError::Unusable(
                "a newer Hivewright wrote this store; upgrade to open it".into(),
            ));
        };
        for (number, migration) in (applied + 1..).zip(pending) {
            sqlx::raw_sql(migration.shared).execute(&mut *tx).await?;
            sqlx::raw_sql(if self.sqlite { migration.sqlite } else { migration.postgres })
                .execute(&mut *tx)
                .await?;
            sqlx::query("INSERT INTO migrations VALUES ($1)").bind(number).execute(&mut *tx).await?;
        }
        tx.commit().await?;
        Ok(self)
    }
}
