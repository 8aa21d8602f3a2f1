//! Deleting what is old, and what one end user left. The audit log holds no user's text, so its chain is never touched.

use std::collections::{BTreeMap, BTreeSet};

use hivewright_core::Digest;
use hivewright_core::case::Case;
use hivewright_core::evidence::{Graded, Pair};
use jiff::Timestamp;
use serde::Serialize;
use sqlx::{AnyConnection, Executor};

use crate::row::{Columns, now};
use crate::tallies::DAY;
use crate::{Actor, Result, Store, cases, tasks};

/// Tasks are deleted this many to a transaction, so that other writers get their turn.
const BATCH: i64 = 200;
const OF_A_TASK: [&str; 9] = [
    "DELETE FROM jobs WHERE task_id = $1",
    "DELETE FROM approvals WHERE task_id = $1",
    "DELETE FROM trajectories WHERE task_id = $1",
    "DELETE FROM feedback WHERE task_id = $1",
    "DELETE FROM samples WHERE task_id = $1",
    "DELETE FROM receipts WHERE task_id = $1",
    "DELETE FROM calls WHERE journal = $1",
    "DELETE FROM spend WHERE account = $1",
    "DELETE FROM tasks WHERE id = $1",
];

#[derive(Debug, Clone, Default, Serialize, utoipa::ToSchema)]
pub struct Forgotten {
    pub tasks: u64,
    pub cases: u64,
    /// Skills whose live version shows one of those cases as an example. Versions never change: propose one without.
    pub still_in: BTreeSet<String>,
}

/// Lets go of a holder's files, and deletes those that nothing else holds.
async fn release(connection: &mut AnyConnection, holder: &str) -> Result<()> {
    let freed = sqlx::query_scalar("DELETE FROM holds WHERE holder = $1 RETURNING digest").bind(holder);
    let freed: Vec<String> = freed.fetch_all(&mut *connection).await?;
    for digest in freed {
        sweep(connection, &digest).await?;
    }
    Ok(())
}

async fn sweep(connection: &mut AnyConnection, digest: &str) -> Result<()> {
    let loose = sqlx::query(
        "DELETE FROM files WHERE digest = $1 AND NOT EXISTS (SELECT 1 FROM holds WHERE digest = $1)",
    );
    if loose.bind(digest).execute(&mut *connection).await?.rows_affected() > 0 {
        sqlx::query("DELETE FROM blobs WHERE digest = $1").bind(digest).execute(connection).await?;
    }
    Ok(())
}

async fn delete_tasks(connection: &mut AnyConnection, ids: &[String]) -> Result<()> {
    for id in ids {
        for statement in OF_A_TASK {
            sqlx::query(statement).bind(id).execute(&mut *connection).await?;
        }
        release(connection, id).await?;
    }
    Ok(())
}

/// Takes the text out of the pairs that ran these cases. Their scores stay, as the evidence for what was promoted.
async fn blank_pairs(connection: &mut AnyConnection, ids: &BTreeSet<Digest>) -> Result<()> {
    let replays: Vec<String> =
        sqlx::query_scalar("SELECT id FROM replays").fetch_all(&mut *connection).await?;
    for replay in replays {
        let rows = sqlx::query("SELECT * FROM pairs WHERE replay_id = $1")
            .bind(&replay)
            .fetch_all(&mut *connection)
            .await?;
        for row in rows {
            let (pair, position): (Pair, i64) = (row.json("body")?, row.number("position")?);
            if ids.contains(&pair.case.id()) {
                let blank = |graded: Graded| Graded {
                    output: String::new(),
                    problem: None,
                    trace: String::new(),
                    ..graded
                };
                let case = Case::new(&format!("(deleted {})", pair.case.id().short()), None)?;
                let body = serde_json::to_string(&Pair {
                    case,
                    baseline: blank(pair.baseline),
                    candidate: blank(pair.candidate),
                })?;
                let update = sqlx::query("UPDATE pairs SET body = $3 WHERE replay_id = $1 AND position = $2")
                    .bind(&replay);
                update.bind(position).bind(body).execute(&mut *connection).await?;
            }
        }
    }
    Ok(())
}

impl Store {
    /// Deletes an end user's tasks, with their files, feedback and the cases that they made.
    pub async fn forget_user(&self, user: &str, actor: &Actor) -> Result<Forgotten> {
        let (key, mut change) = (tasks::user_key(user), self.begin_audited().await?);
        let ids = sqlx::query_scalar("SELECT id FROM tasks WHERE user_key = $1").bind(key);
        let ids: Vec<String> = ids.fetch_all(&mut *change.tx).await?;
        delete_tasks(&mut change.tx, &ids).await?;
        let rows = sqlx::query("DELETE FROM cases WHERE user_key = $1 RETURNING *")
            .bind(key)
            .fetch_all(&mut *change.tx)
            .await?;
        let mut deleted: BTreeMap<String, Vec<Case>> = BTreeMap::new();
        for row in &rows {
            let (skill, case): (String, _) = (row.text("skill")?, cases::case(row)?);
            release(&mut change.tx, &cases::holder(&skill, case.id().as_str())).await?;
            deleted.entry(skill).or_default().push(case);
        }
        if !deleted.is_empty() {
            blank_pairs(&mut change.tx, &deleted.values().flatten().map(Case::id).collect()).await?;
            // Their results quote cases.
            change.tx.execute("UPDATE operations SET result = 'null'").await?;
        }
        let mut forgotten =
            Forgotten { tasks: ids.len() as u64, cases: rows.len() as u64, ..Forgotten::default() };
        let reason = format!("{} tasks and {} cases", forgotten.tasks, forgotten.cases);
        change.commit(actor, "user.forget", Digest::of(user).short(), &reason).await?;
        self.empty_log().await?;
        for (name, cases) in deleted {
            let live = self.skill(&self.live_version(&name).await?.digest).await?;
            if live.all_examples().any(|example| cases.iter().any(|case| case.input == example.input)) {
                forgotten.still_in.insert(name);
            }
        }
        Ok(forgotten)
    }

    /// Deletes the tasks that began before `cutoff` and have ended. The cases that they made stay.
    pub async fn expire_tasks(&self, cutoff: Timestamp) -> Result<u64> {
        let mut expired = 0;
        loop {
            let mut change = self.begin_audited().await?;
            let old = "SELECT id FROM tasks WHERE created_at < $1 AND NOT EXISTS (SELECT 1 FROM jobs WHERE task_id = tasks.id) LIMIT $2";
            let ids: Vec<String> = sqlx::query_scalar(old)
                .bind(cutoff.as_microsecond())
                .bind(BATCH)
                .fetch_all(&mut *change.tx)
                .await?;
            delete_tasks(&mut change.tx, &ids).await?;
            expired += ids.len() as u64;
            if ids.len() == BATCH as usize {
                change.tx.commit().await?;
                continue;
            }
            if expired > 0 {
                change
                    .commit(
                        &Actor::Scout,
                        "tasks.expire",
                        "retention",
                        &format!("{expired} from before {cutoff}"),
                    )
                    .await?;
            }
            return Ok(expired);
        }
    }

    /// Deletes receipts and unused uploads after a day, operations after a week, and trail marks after 90 days.
    pub async fn sweep(&self) -> Result<()> {
        let mut tx = self.begin().await?;
        for (statement, days) in [
            ("DELETE FROM receipts WHERE created_at < $1", 1),
            ("DELETE FROM operations WHERE created_at < $1 AND status IN ('succeeded', 'failed')", 7),
            ("DELETE FROM trail_marks WHERE hour < $1", 90),
        ] {
            sqlx::query(statement).bind(now() - days * DAY).execute(&mut *tx).await?;
        }
        let unused = "SELECT digest FROM files WHERE touched_at < $1
                      AND NOT EXISTS (SELECT 1 FROM holds WHERE holds.digest = files.digest) LIMIT 10000";
        let unused: Vec<String> = sqlx::query_scalar(unused).bind(now() - DAY).fetch_all(&mut *tx).await?;
        for digest in unused {
            sweep(&mut tx, &digest).await?;
        }
        Ok(tx.commit().await?)
    }
}
