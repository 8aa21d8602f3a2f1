//! An empty database of either kind, and ways to reach behind the store's back.

use hivewright_core::TaskId;
use hivewright_store::{Store, StoreError, Version};
use sqlx::{AssertSqlSafe, Connection, PgConnection};

use crate::{person, skill};

pub(crate) struct Database {
    url: String,
    pub(crate) folder: tempfile::TempDir,
}

impl Database {
    pub(crate) fn sqlite() -> Self {
        let folder = tempfile::Builder::new().prefix("odd name? #").tempdir().unwrap();
        Self { url: "sqlite".into(), folder }
    }

    pub(crate) async fn postgres() -> Self {
        let server = std::env::var("HIVEWRIGHT_TEST_POSTGRES").expect("scripts/test sets this");
        let name = TaskId::generate();
        Self { url: format!("{server}/postgres"), ..Self::sqlite() }
            .run(&format!("CREATE DATABASE {name}"))
            .await
            .unwrap();
        Self { url: format!("{server}/{name}"), ..Self::sqlite() }
    }

    pub(crate) fn is_sqlite(&self) -> bool {
        self.url.starts_with("sqlite")
    }

    pub(crate) async fn try_open(&self) -> Result<Store, StoreError> {
        if self.is_sqlite() {
            Store::sqlite(&self.folder.path().join("state.db")).await
        } else {
            Store::postgres(&self.url).await
        }
    }

    /// The store, with the skill `triage` in it.
    pub(crate) async fn open(&self) -> (Store, Version) {
        let store = self.try_open().await.unwrap();
        let version = store.add_skill(&skill("one"), &[], &person()).await.unwrap();
        (store, version)
    }

    /// Runs SQL behind the store's back.
    pub(crate) async fn run(&self, sql: &str) -> Result<(), Box<dyn std::error::Error>> {
        if self.is_sqlite() {
            return Ok(rusqlite::Connection::open(self.folder.path().join("state.db"))?.execute_batch(sql)?);
        }
        let mut connection = PgConnection::connect(&self.url).await?;
        Ok(sqlx::raw_sql(AssertSqlSafe(sql.to_owned())).execute(&mut connection).await.map(drop)?)
    }

    /// The one number that `select` gives.
    pub(crate) async fn number(&self, select: &str) -> i64 {
        if self.is_sqlite() {
            let file = rusqlite::Connection::open(self.folder.path().join("state.db")).unwrap();
            return file.query_row(select, [], |row| row.get(0)).unwrap();
        }
        let mut connection = PgConnection::connect(&self.url).await.unwrap();
        sqlx::query_scalar(AssertSqlSafe(select.to_owned())).fetch_one(&mut connection).await.unwrap()
    }

    pub(crate) async fn unlock_audit(&self) {
        let sqlite = "DROP TRIGGER audit_no_update; DROP TRIGGER audit_no_delete";
        self.run(if self.is_sqlite() { sqlite } else { "DROP TRIGGER audit_no_change ON audit" })
            .await
            .unwrap();
    }
}
