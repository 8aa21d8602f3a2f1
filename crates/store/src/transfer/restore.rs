//! Filling an empty store from a backup, in one transaction.

use std::fs::File;
use std::path::Path;

use hivewright_core::invalid;

use super::schema::{Kind, Schema, Table};
use super::{Contents, NO_TIMEOUTS, cannot, checksum, open, scratch_in};
use crate::sql::{Connection, Query, Value, composed};
use crate::{Result, Store, StoreError};

/// An insert is sent once it has this many rows, or this many bytes.
const BATCH_ROWS: usize = 64;
const BATCH_BYTES: usize = 1 << 20;

impl Store {
    /// The backup is only read. It is checked and brought up to date as a copy, in a folder made under `room`.
    pub async fn restore(&self, path: &Path, room: &Path) -> Result<Contents> {
        let scratch = scratch_in(room).map_err(cannot("write in", room))?;
        let schema = Schema::make_in(scratch.path()).await?;
        let copy = scratch.path().join("copy.db");
        // Checked now to spare a long wait, and again under the lock.
        require_empty(&mut self.pool(), &schema).await?;
        take_copy(path, &copy)?;
        let (file, contents) = open_checked(&copy, &schema).await.map_err(|error| {
            let (StoreError::Database(flaw) | StoreError::Unusable(flaw)) = &error else { return error };
            invalid!("{} cannot be restored: {flaw}", path.display()).into()
        })?;

        let mut tx = self.begin().await?;
        let is_postgres = self.is_shared();
        let names = schema.tables.iter().map(|table| table.name.as_str()).collect::<Vec<_>>().join(", ");
        if is_postgres {
            tx.script(NO_TIMEOUTS).await?;
            composed(format!("LOCK TABLE {names} IN EXCLUSIVE MODE")).execute(&mut tx).await?;
        }
        require_empty(&mut tx, &schema).await?;
        for table in &schema.tables {
            upload(&file, table, contents.rows[&table.name], &mut tx).await.map_err(|error| {
                StoreError::Unusable(format!(
                    "nothing was restored, because of the table {}: {error}",
                    table.name
                ))
            })?;
        }
        if is_postgres {
            // Otherwise the first queries are planned as if for empty tables.
            composed(format!("ANALYZE {names}")).execute(&mut tx).await?;
        }
        tx.commit().await?;
        Ok(contents)
    }
}

async fn count(connection: &mut Connection, table: &Table, most: u64) -> Result<u64> {
    let select = format!("SELECT COUNT(*) FROM (SELECT 1 FROM {} LIMIT {most}) AS few", table.name);
    Ok(composed(select).fetch_number(connection).await? as u64)
}

async fn require_empty(connection: &mut Connection, schema: &Schema) -> Result<()> {
    for table in &schema.tables {
        if count(connection, table, table.seeded + 1).await? > table.seeded {
            let remedy =
                "point HIVEWRIGHT_HOME at a new folder, or HIVEWRIGHT_DATABASE_URL at a new database";
            let name = &table.name;
            return Err(invalid!(
                "this store is not empty (it has {name}), and a restore replaces nothing; {remedy}"
            )
            .into());
        }
    }
    Ok(())
}

fn take_copy(path: &Path, copy: &Path) -> Result<()> {
    let real = path.canonicalize().map_err(cannot("read", path))?;
    if !real.is_file() {
        return Err(
            invalid!("{} is not a file; name one that `hivewright backup` wrote", path.display()).into()
        );
    }
    let mut log = real.clone().into_os_string();
    log.push("-wal");
    if std::fs::metadata(log).is_ok_and(|log| log.len() > 0) {
        let remedy = "run `hivewright backup` on that store, and restore what it writes";
        return Err(invalid!("{} has changes in the -wal file beside it; {remedy}", path.display()).into());
    }
    // Not `fs::copy`, which would leave the copy of a read-only backup read-only.
    let mut backup = File::open(real).map_err(cannot("read", path))?;
    File::create(copy)
        .and_then(|mut copy| std::io::copy(&mut backup, &mut copy))
        .map_err(cannot("write", copy))?;
    Ok(())
}

/// Opens the copy, once it is known to be a whole store of this release.
async fn open_checked(copy: &Path, schema: &Schema) -> Result<(rusqlite::Connection, Contents)> {
    let refuse = |flaw: &str| Err(StoreError::Unusable(flaw.to_owned()));
    if let Some(flaw) = checksum::flaw(copy).map_err(cannot("read", copy))? {
        return refuse(flaw);
    }
    let finds = |sql: &str| -> Result<bool> { Ok(open(copy)?.prepare(sql)?.exists([])?) };
    if !finds("SELECT 1 FROM sqlite_schema WHERE name = 'audit_head'")? {
        return refuse("it is a SQLite file, but not Hivewright's");
    }
    if finds("SELECT 1 FROM pragma_integrity_check WHERE integrity_check <> 'ok'")? {
        return refuse("it is damaged");
    }
    let store = Store::sqlite(copy).await?;
    let chain = store.verify_audit().await?;
    store.close().await;
    if let Some(seq) = chain.broken_at {
        return refuse(&format!("its audit log is broken at entry {seq}"));
    }
    let file = open(copy)?;
    let contents = schema.contents(&file)?;
    Ok((file, contents))
}

async fn upload(
    file: &rusqlite::Connection,
    table: &Table,
    expected: u64,
    tx: &mut Connection,
) -> Result<()> {
    if table.seeded > 0 {
        composed(format!("DELETE FROM {}", table.name)).execute(tx).await?;
    }
    let mut select = file.prepare(&table.select())?;
    let mut rows = select.raw_query();
    loop {
        let values = next_batch(&mut rows, table)?;
        if values.is_empty() {
            break;
        }
        let insert = composed(table.insert(values.len() / table.kinds.len()));
        values.into_iter().fold(insert, Query::bind).execute(tx).await?;
    }
    match count(tx, table, expected + 1).await? {
        arrived if arrived == expected => Ok(()),
        arrived => Err(StoreError::Unusable(format!("{arrived} rows arrived, of {expected}"))),
    }
}

fn next_batch(rows: &mut rusqlite::Rows<'_>, table: &Table) -> Result<Vec<Value>> {
    let mut values = Vec::new();
    let mut bytes = 0;
    while values.len() < BATCH_ROWS * table.kinds.len()
        && bytes < BATCH_BYTES
        && let Some(row) = rows.next()?
    {
        for (position, kind) in table.kinds.iter().enumerate() {
            bytes += row.get_ref(position)?.as_bytes().map_or(0, <[u8]>::len);
            values.push(match kind {
                Kind::Number => Value::Number(row.get(position)?),
                Kind::Text => Value::Text(row.get(position)?),
                Kind::Bytes => Value::Bytes(row.get(position)?),
            });
        }
    }
    Ok(values)
}
