//! Backups. One is a SQLite store in a single file, whichever database it came from or goes to.

mod backup;
mod checksum;
mod restore;
mod schema;

use std::collections::BTreeMap;
use std::path::Path;

use hivewright_core::invalid;
use rusqlite::{Connection, OpenFlags};
use serde::Serialize;
use tempfile::TempDir;

use crate::{Result, StoreError};

/// A transfer is one long transaction, which may wait on a slow disk without being taken for a dead process's.
const NO_TIMEOUTS: &str = "SET LOCAL idle_in_transaction_session_timeout = 0; SET LOCAL tcp_user_timeout = 0;
                         SET LOCAL statement_timeout = 0";

/// What a backup holds.
#[derive(Debug, Serialize)]
pub struct Contents {
    /// By table.
    pub rows: BTreeMap<String, u64>,
}

fn cannot(verb: &str, path: &Path) -> impl Fn(std::io::Error) -> StoreError {
    move |error| invalid!("cannot {verb} {}: {error}", path.display()).into()
}

/// A folder that only its owner can open, and that goes when it is dropped.
fn scratch_in(folder: &Path) -> std::io::Result<TempDir> {
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    builder.prefix("hivewright-partial-").tempdir_in(std::path::absolute(folder)?)
}

fn open(file: &Path) -> Result<Connection> {
    Ok(Connection::open_with_flags(file, OpenFlags::SQLITE_OPEN_READ_WRITE)?)
}
