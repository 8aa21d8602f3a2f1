//! Deleting what is old, and what one end user left. The audit log holds no user's text, so its chain is never touched.

use std::collections::{BTreeMap, BTreeSet};

use hivewright_core::Digest;
use hivewright_core::case::Case;
use hivewright_core::evidence::{Graded, Pair};
use jiff::Timestamp;
use serde::Serialize;

use crate::batches::{Batches, DELETED_AT_ONCE};
use crate::encoding::{DAY, user_key};
use crate::sql::{Connection, now, query};
use crate::{Actor, Result, Store, blobs, episodes, evaluations, forgotten, removal, retractions, turns};

const OF_A_TASK: [&str; 8] = [
    "DELETE FROM jobs WHERE task_id = $1",
    "DELETE FROM approvals WHERE task_id = $1",
    "DELETE FROM trajectories WHERE task_id = $1",
    "DELETE FROM feedback WHERE task_id = $1",
    "DELETE FROM samples WHERE task_id = $1",
    "DELETE FROM receipts WHERE task_id = $1",
    "DELETE FROM calls WHERE journal = $1",
    "DELETE FROM spend WHERE account = $1",
];

#[derive(Debug, Clone, Default, Serialize, utoipa::ToSchema)]
pub struct Forgotten {
    pub tasks: u64,
    pub cases: u64,
    /// Skills whose live version still shows such an example, because another case has the same text and answer.
    pub still_in: BTreeSet<String>,
    /// Skills whose live version was stored with such an example. Versions never change, so its text stays in the store.
    pub stored_in: BTreeSet<String>,
    /// Skills whose live student may have been fitted on what was deleted. The next one will not be.
    pub students: BTreeSet<String>,
}

async fn delete_tasks(connection: &mut Connection, ids: &[String]) -> Result<()> {
    for id in ids {
        for statement in OF_A_TASK {
            query(statement).bind(id).execute(connection).await?;
        }
        let delete = query("DELETE FROM tasks WHERE id = $1 RETURNING last_turn").bind(id);
        let last_turn = delete.fetch_one(connection).await?.maybe_text("last_turn")?;
        turns::release(connection, last_turn).await?;
        blobs::release(connection, id).await?;
    }
    Ok(())
}

/// Takes the text out of the pairs that ran these cases. Their scores stay, as the evidence for what was promoted.
async fn blank_pairs(connection: &mut Connection, ids: &BTreeSet<Digest>) -> Result<()> {
    let replays: Vec<String> = query("SELECT id FROM replays").fetch_texts(connection).await?;
    for replay in replays {
        let rows =
            query("SELECT * FROM pairs WHERE replay_id = $1").bind(&replay).fetch_all(connection).await?;
        for row in rows {
            let pair: Pair = row.json("body")?;
            let position: i64 = row.number("position")?;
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
                    ..pair
                })?;
                let update =
                    query("UPDATE pairs SET body = $3 WHERE replay_id = $1 AND position = $2").bind(&replay);
                update.bind(position).bind(body).execute(connection).await?;
            }
        }
    }
    Ok(())
}

impl Store {
    /// Deletes an end user's tasks, with their files, feedback and the cases that they made.
    pub async fn forget_user(&self, user: &str, actor: &Actor) -> Result<Forgotten> {
        let key = user_key(user);
        let used =
            "SELECT skill FROM tasks WHERE user_key = $1 UNION SELECT skill FROM cases WHERE user_key = $1";
        let used: Vec<String> = query(used).bind(key).fetch_texts(&mut self.pool()).await?;
        let mut batches = Batches::of(self);
        let mut tasks = 0;
        let mut change = loop {
            let mut change = batches.next().await?;
            if tasks == 0 {
                episodes::attribute_to_user(&mut change.tx, key).await?;
                forgotten::note_episodes(&mut change.tx, key, now()).await?;
            }
            let ids = query("SELECT id FROM tasks WHERE user_key = $1 LIMIT $2")
                .bind(key)
                .bind(DELETED_AT_ONCE as i64);
            let ids: Vec<String> = ids.fetch_texts(&mut change.tx).await?;
            delete_tasks(&mut change.tx, &ids).await?;
            tasks += ids.len() as u64;
            if ids.len() < DELETED_AT_ONCE {
                break change;
            }
            change.finish().await?;
        };
        forgotten::note(&mut change.tx, key, now()).await?;
        let rows = query("SELECT skill, id FROM cases WHERE user_key = $1")
            .bind(key)
            .fetch_all(&mut change.tx)
            .await?;
        let mut deleted: BTreeMap<String, Vec<Case>> = BTreeMap::new();
        for row in &rows {
            let skill: String = row.text("skill")?;
            let id: String = row.text("id")?;
            let Some(case) = removal::delete(&mut change.tx, &skill, &id).await? else { continue };
            evaluations::forget_case(&mut change.tx, &case.id()).await?;
            deleted.entry(skill).or_default().push(case);
        }
        if !deleted.is_empty() {
            retractions::raise_revision(&mut change.tx).await?;
            blank_pairs(&mut change.tx, &deleted.values().flatten().map(Case::id).collect()).await?;
            // These quote cases.
            change
                .tx
                .script("UPDATE operations SET result = 'null' WHERE result <> 'null'; DELETE FROM offers")
                .await?;
        }
        let mut forgotten = Forgotten { tasks, cases: rows.len() as u64, ..Forgotten::default() };
        let reason = format!("{} tasks and {} cases", forgotten.tasks, forgotten.cases);
        change.commit(actor, "user.forget", Digest::of(user).short(), &reason).await?;
        self.pool.empty_log().await?;
        for route in self.routes().await?.all().filter(|route| used.contains(&route.live.name)) {
            if self.stored_student(&route.live.digest).await?.is_some() {
                forgotten.students.insert(route.live.name.clone());
            }
        }
        for (name, cases) in deleted {
            let live = self.live_version(&name).await?.digest;
            if retractions::has_example(&self.skill(&live).await?, &cases) {
                forgotten.still_in.insert(name.clone());
            }
            if retractions::has_example(&blobs::stored_skill(&mut self.pool(), &live).await?, &cases) {
                forgotten.stored_in.insert(name);
            }
        }
        Ok(forgotten)
    }

    /// Deletes the tasks that began before `cutoff` and have ended. The cases that they made stay.
    pub async fn expire_tasks(&self, cutoff: Timestamp) -> Result<u64> {
        let mut expired = 0;
        let mut batches = Batches::of(self);
        loop {
            let mut change = batches.next().await?;
            let old = "SELECT id FROM tasks WHERE created_at < $1 AND NOT EXISTS (SELECT 1 FROM jobs WHERE task_id = tasks.id) LIMIT $2";
            let ids: Vec<String> = query(old)
                .bind(cutoff.as_microsecond())
                .bind(DELETED_AT_ONCE as i64)
                .fetch_texts(&mut change.tx)
                .await?;
            delete_tasks(&mut change.tx, &ids).await?;
            expired += ids.len() as u64;
            if ids.len() == DELETED_AT_ONCE {
                change.finish().await?;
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

    /// Deletes receipts, unused uploads and what dead processes left after a day, operations after a week, and after
    /// 90 days trail marks and what only a late journal could need. It also finishes any rename that was interrupted.
    pub async fn sweep(&self) -> Result<()> {
        self.finish_renames().await?;
        let mut tx = self.begin().await?;
        for (statement, days) in [
            ("DELETE FROM receipts WHERE created_at < $1", 1),
            (
                "DELETE FROM operations WHERE created_at < $1 AND status IN ('succeeded', 'failed', 'cancelled')",
                7,
            ),
            ("DELETE FROM trail_marks WHERE hour < $1", 90),
            ("DELETE FROM spend_shares WHERE created_at < $1", 90),
            ("DELETE FROM forgotten_users WHERE at < $1", 90),
            (
                "DELETE FROM import_parts WHERE created_at < $1 AND import_id NOT IN (SELECT id FROM imports)",
                1,
            ),
            ("DELETE FROM offers WHERE created_at < $1", 1),
            ("DELETE FROM helpers WHERE lease_until < $1", 1),
        ] {
            query(statement).bind(now() - days * DAY).execute(&mut tx).await?;
        }
        let unused = "SELECT digest FROM files WHERE touched_at < $1
                      AND NOT EXISTS (SELECT 1 FROM holds WHERE holds.digest = files.digest) LIMIT 10000";
        let unused: Vec<String> = query(unused).bind(now() - DAY).fetch_texts(&mut tx).await?;
        for digest in unused {
            blobs::sweep(&mut tx, &digest).await?;
        }
        tx.commit().await
    }
}
