//! PostgreSQL, through sqlx.

use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use futures::{FutureExt, TryStreamExt};
use sqlx::postgres::{PgPoolOptions, PgRow};
use sqlx::{AssertSqlSafe, Column, Connection, Either, Executor, PgConnection, PgPool, Row as _, TypeInfo};

use super::row::{Row, Value};
use super::statement::{Outcome, Query};
use crate::{Result, StoreError};

/// No transaction waits for anything but the database, so one that is silent belongs to a process that is paused or cut
/// off. Ending it frees its locks well within a lease.
const SESSION: &str = "SET idle_in_transaction_session_timeout = '5s'; SET tcp_user_timeout = '10s'";
/// A connection that has been idle this long is pinged before it is used.
const PING_AFTER_IDLE: Duration = Duration::from_secs(1);

impl From<sqlx::Error> for StoreError {
    fn from(error: sqlx::Error) -> Self {
        Self::Database(match error {
            sqlx::Error::PoolTimedOut => {
                "PostgreSQL does not answer; check that it runs, and the database URL's host and port".into()
            }
            other => other.to_string(),
        })
    }
}

pub(super) async fn connect(url: &str) -> Result<PgPool> {
    let options = PgPoolOptions::new()
        .acquire_timeout(Duration::from_secs(10))
        .test_before_acquire(false)
        .before_acquire(|connection, about| {
            let needs_ping = about.idle_for > PING_AFTER_IDLE;
            async move { if needs_ping { connection.ping().await.map(|()| true) } else { Ok(true) } }.boxed()
        })
        .after_connect(|connection, _| async { connection.execute(SESSION).await.map(drop) }.boxed());
    Ok(options.connect(url).await?)
}

pub(super) fn run_alone(pool: &PgPool, query: Query) -> BoxFuture<'_, Result<Outcome>> {
    async { run(&mut *pool.acquire().await?, query).await }.boxed()
}

pub(super) fn run(
    connection: &mut PgConnection,
    Query { text, values }: Query,
) -> BoxFuture<'_, Result<Outcome>> {
    let query = values.into_iter().fold(sqlx::query(AssertSqlSafe(text)), |query, value| match value {
        Value::Number(number) => query.bind(number),
        Value::Text(text) => query.bind(text),
        Value::Bytes(bytes) => query.bind(bytes),
    });
    let mut results = connection.fetch_many(query);
    async move {
        let mut outcome = Outcome { rows: Vec::new(), changed: 0 };
        let mut names = None::<Arc<[String]>>;
        while let Some(result) = results.try_next().await? {
            match result {
                Either::Left(done) => outcome.changed += done.rows_affected(),
                Either::Right(row) => {
                    let columns = || row.columns().iter().map(|column| column.name().to_owned()).collect();
                    let values =
                        (0..row.len()).map(|position| value(&row, position)).collect::<Result<_>>()?;
                    outcome.rows.push(Row { names: names.get_or_insert_with(columns).clone(), values });
                }
            }
        }
        Ok(outcome)
    }
    .boxed()
}

/// Binds each column of `rows` as one array, so that any number of rows is one statement and one round trip.
pub(super) fn insert_columns(
    connection: &mut PgConnection,
    text: String,
    rows: Vec<Vec<Value>>,
) -> BoxFuture<'_, Result<Vec<String>>> {
    let mut insert = sqlx::query_scalar(AssertSqlSafe(text));
    let mut rows = Vec::from_iter(rows.into_iter().map(Vec::into_iter));
    loop {
        let column = Vec::from_iter(rows.iter_mut().filter_map(Iterator::next));
        insert = match column.first() {
            None => return async { Ok(insert.fetch_all(connection).await?) }.boxed(),
            Some(Value::Number(_)) => insert.bind(Vec::from_iter(column.into_iter().map(Value::into_number))),
            Some(Value::Text(_)) => insert.bind(Vec::from_iter(column.into_iter().map(Value::into_text))),
            Some(Value::Bytes(_)) => {
                return async { Err(StoreError::Database("bytes are inserted a row at a time".into())) }
                    .boxed();
            }
        };
    }
}

fn value(row: &PgRow, position: usize) -> Result<Value> {
    Ok(match row.column(position).type_info().name() {
        "INT8" => Value::Number(row.try_get(position)?),
        "INT4" => Value::Number(row.try_get::<Option<i32>, _>(position)?.map(i64::from)),
        "BYTEA" => Value::Bytes(row.try_get(position)?),
        _ => Value::Text(row.try_get(position)?),
    })
}
