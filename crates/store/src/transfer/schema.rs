//! The tables that a transfer copies. They are read from a store made for the purpose, so none can be left out, and no
//! name from a user's file reaches a query.

use std::path::{Path, PathBuf};

use rusqlite::Connection;

use super::{Contents, open};
use crate::sql::placeholders;
use crate::{Result, Store};

#[derive(Clone, Copy)]
pub(super) enum Kind {
    Number,
    Text,
    Bytes,
}

pub(super) struct Table {
    pub(super) name: String,
    /// The columns' names, as a query lists them.
    pub(super) columns: String,
    pub(super) kinds: Vec<Kind>,
    /// The rows that a new store has.
    pub(super) seeded: u64,
}

pub(super) struct Schema {
    /// A new store.
    pub(super) blank: PathBuf,
    /// In the order that they were made, which puts each after those that it refers to.
    pub(super) tables: Vec<Table>,
}

fn count(file: &Connection, table: &str) -> Result<u64> {
    Ok(file.query_row(&format!("SELECT COUNT(*) FROM {table}"), [], |row| row.get::<_, i64>(0))? as u64)
}

impl Table {
    fn read(blank: &Connection, name: String) -> Result<Self> {
        let mut columns = Vec::new();
        let mut kinds = Vec::new();
        blank.pragma(None, "table_info", &name, |column| {
            columns.push(column.get::<_, String>("name")?);
            kinds.push(match column.get::<_, String>("type")?.as_str() {
                "TEXT" => Kind::Text,
                "BYTEA" => Kind::Bytes,
                _ => Kind::Number,
            });
            Ok(())
        })?;
        Ok(Self { seeded: count(blank, &name)?, name, columns: columns.join(", "), kinds })
    }

    pub(super) fn select(&self) -> String {
        format!("SELECT {} FROM {}", self.columns, self.name)
    }

    pub(super) fn insert(&self, rows: usize) -> String {
        let width = self.kinds.len();
        let values =
            (0..rows).map(|row| placeholders(row * width + 1, width)).collect::<Vec<_>>().join("), (");
        format!("INSERT INTO {} ({}) VALUES ({values})", self.name, self.columns)
    }
}

impl Schema {
    pub(super) async fn make_in(folder: &Path) -> Result<Self> {
        let blank = folder.join("blank.db");
        Store::sqlite(&blank).await?.close().await;
        let file = open(&blank)?;
        // The search index is made again from the rows that arrive.
        let mut names = file.prepare(
            "SELECT name FROM sqlite_schema WHERE type = 'table' AND name <> 'migrations' AND name NOT GLOB 'search_*'
             ORDER BY rowid",
        )?;
        let tables =
            names.query_and_then([], |row| Table::read(&file, row.get(0)?))?.collect::<Result<_>>()?;
        Ok(Self { blank, tables })
    }

    pub(super) fn contents(&self, file: &Connection) -> Result<Contents> {
        let rows = self.tables.iter().map(|table| Ok((table.name.clone(), count(file, &table.name)?)));
        Ok(Contents { rows: rows.collect::<Result<_>>()? })
    }
}
