//! SQLite, with grouped commits.
//!
//! A statement takes microseconds, far less than handing it to another thread would, so it runs on its caller's. Writers
//! take turns on one connection, each in a savepoint, and a thread commits all that have finished with one sync. Nobody
//! is told of success before that sync.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak, mpsc};
use std::time::{Duration, Instant};

use rusqlite::config::DbConfig;
use rusqlite::types::{ToSqlOutput, ValueRef};
use rusqlite::{Connection, ErrorCode, OpenFlags, ToSql};
use tokio::sync::{Mutex, OwnedMutexGuard, Semaphore, oneshot};

use super::row::{Row, Value};
use super::statement::{Outcome, Query};
use crate::{Result, StoreError};

/// How long to wait for another process's lock.
pub(crate) const LOCK_TIMEOUT: Duration = Duration::from_secs(30);
/// A busy server lets go of the lock only for moments, so those who wait for it must try often.
const RETRY_INTERVAL: Duration = Duration::from_millis(1);
const LOCKED: &str = "the database is locked by another process; try again, or end the one that holds it, \
                      such as an sqlite3 shell with an open transaction";
const MAX_LONG_READS: usize = 4;
const CACHED_STATEMENTS: usize = 96;

#[derive(Debug)]
pub(crate) struct File {
    path: PathBuf,
    readers: parking_lot::Mutex<Vec<Connection>>,
    long_reads: Semaphore,
    writer: Arc<Mutex<Writer>>,
    /// Wakes the thread that commits.
    commit_signal: mpsc::Sender<()>,
}

#[derive(Debug)]
struct Writer {
    connection: Connection,
    /// The writers whose changes are in SQLite's open transaction, and who wait for its commit.
    waiting: Vec<oneshot::Sender<std::result::Result<(), String>>>,
}

/// One writer's changes. Several of these may share one of SQLite's own transactions, and so one sync.
pub(crate) struct Transaction {
    writer: OwnedMutexGuard<Writer>,
    commit_signal: mpsc::Sender<()>,
    /// Other writers' changes came before it, and must survive if it is undone.
    has_savepoint: bool,
    is_done: bool,
}

impl From<rusqlite::Error> for StoreError {
    fn from(error: rusqlite::Error) -> Self {
        Self::Database(match error.sqlite_error_code() {
            Some(ErrorCode::DatabaseBusy) => LOCKED.to_owned(),
            _ => error.to_string(),
        })
    }
}

fn failed(error: impl ToString) -> StoreError {
    StoreError::Database(error.to_string())
}

impl ToSql for Value {
    fn to_sql(&self) -> rusqlite::Result<ToSqlOutput<'_>> {
        match self {
            Self::Number(number) => number.to_sql(),
            Self::Text(text) => text.to_sql(),
            Self::Bytes(bytes) => bytes.to_sql(),
        }
    }
}

fn connect(path: &Path, pragmas: &str) -> Result<Connection> {
    let connection = Connection::open_with_flags(path, OpenFlags::default() - OpenFlags::SQLITE_OPEN_URI)?;
    connection.busy_timeout(LOCK_TIMEOUT)?;
    connection.set_prepared_statement_cache_capacity(CACHED_STATEMENTS);
    // Otherwise a statement is planned again whenever a value that could matter to its plan is bound.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
    connection.execute_batch(pragmas)?;
    Ok(connection)
}

fn run(connection: &Connection, query: &Query) -> Result<Outcome> {
    let mut statement = connection.prepare_cached(&query.text)?;
    // SQLite numbers parameters as they first appear, whatever they are called.
    for place in 1..=statement.parameter_count() {
        let number = statement.parameter_name(place).and_then(|name| name[1..].parse::<usize>().ok());
        let value = number.and_then(|number| query.values.get(number - 1));
        statement.raw_bind_parameter(place, value.ok_or_else(|| failed("a parameter has no value"))?)?;
    }
    let mut found = statement.raw_query();
    let mut rows = Vec::new();
    let mut names = None::<Arc<[String]>>;
    while let Some(row) = found.next()? {
        let columns = || row.as_ref().column_names().map(str::to_owned).collect();
        let names = names.get_or_insert_with(columns).clone();
        let value = |position| {
            Ok(match row.get_ref(position)? {
                ValueRef::Text(_) => Value::Text(row.get(position)?),
                ValueRef::Blob(bytes) => bytes.into(),
                _ => Value::Number(row.get(position)?),
            })
        };
        rows.push(Row { values: (0..names.len()).map(value).collect::<Result<_>>()?, names });
    }
    Ok(Outcome { rows, changed: connection.changes() })
}

impl File {
    pub(super) async fn open(path: &Path) -> Result<Self> {
        // At the usual 1,000 pages, more than one gateway request in a hundred would wait for a checkpoint.
        let pragmas = "PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON; PRAGMA synchronous = FULL;
                       PRAGMA temp_store = MEMORY; PRAGMA wal_autocheckpoint = 4000";
        let mut writer = Writer { connection: connect(path, pragmas)?, waiting: Vec::new() };
        writer.connection.busy_timeout(Duration::ZERO)?;
        writer.execute_when_unlocked("PRAGMA journal_mode = WAL", Instant::now()).await?;
        let writer = Arc::new(Mutex::new(writer));
        let (commit_signal, signals) = mpsc::channel();
        let shared = Arc::downgrade(&writer);
        let committer = move || {
            while let Some(writer) = signals.recv().ok().and_then(|()| Weak::upgrade(&shared)) {
                writer.blocking_lock().commit();
            }
        };
        std::thread::Builder::new().name("commits".into()).spawn(committer).map_err(failed)?;
        let path = std::path::absolute(path).map_err(failed)?;
        let long_reads = Semaphore::new(MAX_LONG_READS);
        Ok(Self { path, readers: Default::default(), long_reads, writer, commit_signal })
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    fn idle_readers(&self) -> parking_lot::MutexGuard<'_, Vec<Connection>> {
        self.readers.lock()
    }

    pub(super) fn read(&self, query: &Query) -> Result<Outcome> {
        let idle = self.idle_readers().pop();
        // Every commit empties a reader's cache, so a large one would be of no use.
        let reader =
            idle.map_or_else(|| connect(&self.path, "PRAGMA query_only = ON; PRAGMA cache_size = -256"), Ok)?;
        let outcome = run(&reader, query);
        self.idle_readers().push(reader);
        outcome
    }

    /// Reads on a blocking thread, so that a long read holds up no other task.
    pub(super) async fn read_in_background(self: &Arc<Self>, query: Query) -> Result<Outcome> {
        let _permit = self.long_reads.acquire().await;
        let file = self.clone();
        tokio::task::spawn_blocking(move || file.read(&query)).await.map_err(failed)?
    }

    /// The lock is taken first, because SQLite cannot wait for it once a transaction has read.
    pub(super) async fn begin(&self) -> Result<Transaction> {
        let asked_at = Instant::now();
        let mut writer = self.writer.clone().lock_owned().await;
        let has_savepoint = !writer.waiting.is_empty();
        writer
            .execute_when_unlocked(
                if has_savepoint { "SAVEPOINT writer" } else { "BEGIN IMMEDIATE" },
                asked_at,
            )
            .await?;
        Ok(Transaction { writer, commit_signal: self.commit_signal.clone(), has_savepoint, is_done: false })
    }

    /// A reader, such as a backup, keeps the log from being emptied. Writers go on between tries.
    pub(super) async fn empty_log(&self) -> Result<()> {
        let started = Instant::now();
        while started.elapsed() < LOCK_TIMEOUT {
            let mut writer = self.writer.clone().lock_owned().await;
            let is_blocked = move || {
                writer.commit();
                writer
                    .connection
                    .query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get::<_, bool>(0))
            };
            if !tokio::task::spawn_blocking(is_blocked).await.map_err(failed)?? {
                return Ok(());
            }
            tokio::time::sleep(50 * RETRY_INTERVAL).await;
        }
        Err(failed(
            "the rows are deleted, but a long read keeps copies in the write-ahead log; run this again after it",
        ))
    }

    /// Leaves everything in the main file, unless another process is using it.
    pub(super) async fn close(&self) {
        self.idle_readers().clear();
        let mut writer = self.writer.lock().await;
        writer.commit();
        drop(writer.execute("PRAGMA wal_checkpoint(TRUNCATE)"));
    }
}

impl Writer {
    fn execute(&self, statement: &str) -> rusqlite::Result<()> {
        self.connection.prepare_cached(statement)?.raw_query().next().map(drop)
    }

    /// Waits until no other process is in the way, without holding up the thread.
    async fn execute_when_unlocked(&mut self, statement: &str, started: Instant) -> Result<()> {
        loop {
            let outcome = self.execute(statement);
            let code = outcome.as_ref().err().and_then(rusqlite::Error::sqlite_error_code);
            if code != Some(ErrorCode::DatabaseBusy) || started.elapsed() > LOCK_TIMEOUT {
                return Ok(outcome?);
            }
            tokio::time::sleep(RETRY_INTERVAL).await;
        }
    }

    fn commit(&mut self) {
        if !self.waiting.is_empty() {
            let outcome = self.execute("COMMIT").map_err(|error| error.to_string());
            self.end_transaction(outcome);
        }
    }

    /// Ends the transaction, and tells all who had a part in it how it went.
    fn end_transaction(&mut self, outcome: std::result::Result<(), String>) {
        if !self.connection.is_autocommit() {
            drop(self.execute("ROLLBACK"));
        }
        for waiter in self.waiting.drain(..) {
            drop(waiter.send(outcome.clone()));
        }
    }
}

impl Transaction {
    /// Whether the lock has been held since an earlier writer took it, so that no other process has written since.
    pub(crate) fn follows_others(&self) -> bool {
        self.has_savepoint
    }

    pub(super) fn run(&mut self, query: &Query) -> Result<Outcome> {
        self.attempt(|connection| run(connection, query))
    }

    /// Returns the first value of each row that `insert` did not ignore.
    pub(super) fn insert_each(&mut self, insert: &str, rows: Vec<Vec<Value>>) -> Result<Vec<String>> {
        self.attempt(|connection| {
            let mut statement = connection.prepare_cached(insert)?;
            let mut inserted = Vec::new();
            for row in rows {
                if statement.execute(rusqlite::params_from_iter(&row))? > 0 {
                    inserted.extend(row.into_iter().next().and_then(Value::into_text));
                }
            }
            Ok(inserted)
        })
    }

    pub(super) fn script(&mut self, text: &str) -> Result<()> {
        self.attempt(|connection| Ok(connection.execute_batch(text)?))
    }

    /// After some failures, such as a full disk, SQLite undoes its whole transaction, with earlier writers' changes.
    fn attempt<T>(&mut self, step: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        if self.is_done {
            return Err(failed("the transaction was undone"));
        }
        let outcome = step(&self.writer.connection);
        if let Err(StoreError::Database(cause)) = &outcome
            && self.writer.connection.is_autocommit()
        {
            self.is_done = true;
            self.writer.end_transaction(Err(cause.clone()));
        }
        outcome
    }

    pub(super) async fn commit(mut self) -> Result<()> {
        let (sender, committed) = oneshot::channel();
        let has_savepoint = self.has_savepoint;
        self.attempt(|connection| {
            if has_savepoint {
                connection.prepare_cached("RELEASE writer")?.raw_execute()?;
            }
            Ok(())
        })?;
        if !has_savepoint {
            self.commit_signal.send(()).map_err(failed)?;
        }
        self.writer.waiting.push(sender);
        self.is_done = true;
        drop(self);
        committed.await.map_err(failed)?.map_err(StoreError::Database)
    }
}

impl Drop for Transaction {
    /// Its owner may go on from what it read, so earlier writers' changes are committed at once.
    fn drop(&mut self) {
        if self.is_done {
            return;
        }
        match self.has_savepoint.then(|| self.writer.execute("ROLLBACK TO writer")) {
            Some(Ok(())) => self.writer.commit(),
            Some(Err(error)) => self.writer.end_transaction(Err(error.to_string())),
            None => self.writer.end_transaction(Ok(())),
        }
    }
}
