//! Bringing a database's tables up to date.

use crate::sql::{Connection, query};
use crate::{Result, Store, StoreError};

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

const MIGRATIONS: [Migration; 16] = [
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
    Migration::shared(include_str!("../migrations/0007_cluster.sql")),
    Migration::shared(include_str!("../migrations/0008_lifecycle.sql")),
    Migration::shared(include_str!("../migrations/0009_curation.sql")),
    Migration::shared(include_str!("../migrations/0010_groups.sql")),
    Migration::shared(include_str!("../migrations/0011_evaluations.sql")),
    Migration::shared(include_str!("../migrations/0012_episodes.sql")),
    Migration::shared(include_str!("../migrations/0013_serving.sql")),
    Migration::shared(include_str!("../migrations/0014_students.sql")),
    Migration::shared(include_str!("../migrations/0015_learning.sql")),
    Migration {
        shared: include_str!("../migrations/0016_lists.sql"),
        sqlite: include_str!("../migrations/0016_search.sqlite.sql"),
        postgres: include_str!("../migrations/0016_search.postgres.sql"),
    },
];

async fn applied(connection: &mut Connection) -> Result<usize> {
    match query("SELECT COUNT(*) FROM migrations").fetch_number(connection).await? as usize {
        format if format > MIGRATIONS.len() => Err(StoreError::Unusable(format!(
            "a newer Hivewright wrote this store (format {format}; this one reads up to {}); upgrade to open it",
            MIGRATIONS.len()
        ))),
        format => Ok(format),
    }
}

impl Store {
    pub(crate) async fn migrated(self) -> Result<Self> {
        // A store that is up to date opens without a lock, and without room on its disk.
        if applied(&mut self.pool()).await.is_ok_and(|format| format == MIGRATIONS.len()) {
            return Ok(self);
        }
        let mut tx = self.begin().await?;
        if self.is_shared() {
            tx.script("SELECT pg_advisory_xact_lock(7526761)").await?;
        }
        tx.script("CREATE TABLE IF NOT EXISTS migrations (number BIGINT PRIMARY KEY)").await?;
        for (number, migration) in (1_i64..).zip(&MIGRATIONS).skip(applied(&mut tx).await?) {
            tx.script(migration.shared).await?;
            tx.script(if self.is_shared() { migration.postgres } else { migration.sqlite }).await?;
            query("INSERT INTO migrations (number) VALUES ($1)").bind(number).execute(&mut tx).await?;
        }
        tx.commit().await?;
        Ok(self)
    }
}
