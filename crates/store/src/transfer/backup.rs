//! Writing a backup while others go on using the store.

use std::fs::File;
use std::path::Path;

use futures::TryStreamExt;
use hivewright_core::invalid;
use sqlx::{AssertSqlSafe, PgPool, Row};

use super::schema::{Kind, Schema};
use super::{Contents, NO_TIMEOUTS, cannot, checksum, open, scratch_in};
use crate::sql::{Pool, Value};
use crate::{Result, Store};

impl Store {
    /// Writes the store as it is at one moment to a new file, which appears only when it is whole.
    pub async fn back_up(&self, path: &Path) -> Result<Contents> {
        if path.symlink_metadata().is_ok() {
            return Err(invalid!(
                "{} exists, and a backup replaces nothing; name a new file",
                path.display()
            )
            .into());
        }
        let failed = cannot("write", path);
        let whole_path = std::path::absolute(path);
        let folder = whole_path.map_err(&failed)?.with_file_name("");
        let scratch = scratch_in(&folder).map_err(&failed)?;
        let draft = tempfile::NamedTempFile::new_in(&scratch).map_err(&failed)?.into_temp_path();
        let schema = Schema::make_in(scratch.path()).await?;
        match &self.pool {
            Pool::Sqlite(file) => snapshot(file.path(), &draft)?,
            Pool::Postgres(pool) => {
                snapshot(&schema.blank, &draft)?;
                download(pool, &schema, &draft).await?;
            }
        }
        let contents = schema.contents(&open(&draft)?)?;
        checksum::write(&draft).map_err(&failed)?;
        draft.persist_noclobber(path).map_err(|refusal| failed(refusal.error))?;
        File::open(folder).and_then(|folder| folder.sync_all()).map_err(&failed)?;
        Ok(contents)
    }
}

/// Reads in one transaction, which holds up no writer, and leaves behind whatever was deleted.
fn snapshot(from: &Path, to: &Path) -> Result<()> {
    open(from)?.execute("VACUUM INTO CAST(?1 AS TEXT)", [to.as_os_str().as_encoded_bytes()])?;
    Ok(())
}

/// Holds one row at a time.
async fn download(pool: &PgPool, schema: &Schema, to: &Path) -> Result<()> {
    let mut source = pool.begin_with("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY").await?;
    sqlx::raw_sql(NO_TIMEOUTS).execute(&mut *source).await?;
    let file = open(to)?;
    // A draft that fails is thrown away, so it needs no journal.
    file.execute_batch("PRAGMA journal_mode = OFF; PRAGMA foreign_keys = ON; BEGIN")?;
    for table in &schema.tables {
        file.execute(&format!("DELETE FROM {}", table.name), [])?;
        let mut insert = file.prepare(&table.insert(1))?;
        let mut rows = sqlx::query(AssertSqlSafe(table.select())).fetch(&mut *source);
        while let Some(row) = rows.try_next().await? {
            for (position, kind) in table.kinds.iter().enumerate() {
                let value = match kind {
                    Kind::Number => Value::Number(row.try_get(position)?),
                    Kind::Text => Value::Text(row.try_get(position)?),
                    Kind::Bytes => Value::Bytes(row.try_get(position)?),
                };
                insert.raw_bind_parameter(position + 1, value)?;
            }
            insert.raw_execute()?;
        }
    }
    file.execute_batch("COMMIT")?;
    Ok(source.commit().await?)
}
