//! One row for each task that ran to its end: all that canaries, the loop and the judge read of it.

use std::borrow::Cow;
use std::collections::BTreeMap;

use hivewright_core::canary::{Arm, Failure, Observation, Traffic};
use hivewright_core::feedback::{Grading, score_of};
use hivewright_core::signals::SignalKind;
use hivewright_core::task::{Task, TaskStatus, Work};
use hivewright_core::text::word;
use hivewright_core::{Digest, Score, TaskId};
use jiff::Timestamp;
use serde::Serialize;

use crate::encoding::{DAY, MILLION, millionths, score, user_key};
use crate::sql::{Connection, Row, composed, now, query};
use crate::{Result, Rollout, Store, StoreError, feedback, tallies};

/// A rollout is weighed on this many of its latest requests and ratings, and a watch on as many before it.
pub(crate) const WINDOW: i64 = 20_000;
pub(crate) const NO_VERDICT: i64 = -1;
/// The rows of a canary, and those of a version, in terms of the rollout's id, skill and a version.
const OF_CANARY: &str = "rollout = $1 AND $2 = $2 AND $3 = $3";
const OF_VERSION: &str = "$1 = $1 AND skill = $2 AND version = $3 AND served = 1";

/// How often the judge and a person put a task on the same side of one half.
#[derive(Debug, Clone, Copy, Serialize, utoipa::ToSchema)]
pub struct Agreement {
    pub judged: u64,
    /// Those that a person has rated too.
    pub compared: u64,
    pub agreed: u64,
}

/// A reply that its reader broke off can still be rated, and may be the worst of all.
fn has_sample(task: &Task) -> bool {
    task.status.has_ended() && (task.status != TaskStatus::Cancelled || task.work.output.is_some())
}

fn student(work: &Work) -> Option<i64> {
    if work.is_students() { Some(1) } else { work.passed_on.map(|_| 0) }
}

/// A task falls in `share` if its lot is below this.
pub(crate) fn lots(share: f64) -> i64 {
    (share * 1000.0).round() as i64
}

/// Adds the rows of those tasks that have just ended, each at the time that comes with it.
pub(crate) async fn record(
    connection: &mut Connection,
    tasks: &[(Cow<'_, Task>, i64)],
    are_new: bool,
) -> Result<()> {
    const COLUMNS: &[&str] = &[
        "task_id",
        "skill",
        "version",
        "served",
        "rollout",
        "user_key",
        "lot",
        "ended_at",
        "failure",
        "judged",
        "student",
        "model",
        "latency_ms",
        "cost",
    ];
    let ended = Vec::from_iter(tasks.iter().filter(|(task, _)| has_sample(task)));
    let mut rows = Vec::new();
    let mut counts: BTreeMap<(i64, &str, i64), [i64; 6]> = BTreeMap::new();
    for (task, at) in &ended {
        let origin = &task.origin;
        let has_succeeded = task.status == TaskStatus::Succeeded;
        let version = if origin.candidate().is_some() { 0 } else { i64::from(task.version) };
        rows.push(vec![
            task.id.as_str().into(),
            (&task.skill).into(),
            version.into(),
            i64::from(origin.submitter.is_some()).into(),
            origin.canary.as_ref().map(|canary| canary.rollout.as_str()).into(),
            task.traffic_group().as_deref().map(user_key).into(),
            ((Digest::of(task.id.as_str()).number() % 1000) as i64).into(),
            (*at).into(),
            task.work.failure.as_ref().map(word).into(),
            (!has_succeeded).then_some(NO_VERDICT).into(),
            student(&task.work).into(),
            (!task.work.is_students()).then_some(task.model.as_str()).into(),
            has_succeeded.then_some(task.work.latency_ms as i64).into(),
            has_succeeded.then_some(task.work.cost_usd.0 as i64).into(),
        ]);
        let [succeeded, failed, ..] = counts.entry((at / DAY * DAY, &task.skill, version)).or_default();
        *succeeded += i64::from(has_succeeded);
        *failed += i64::from(task.status == TaskStatus::Failed);
    }
    let count = rows.len();
    if connection.insert_new("samples", COLUMNS, rows).await?.len() < count {
        return Err(StoreError::Unusable("a task cannot end twice".into()));
    }
    for (key, amounts) in counts {
        tallies::add(connection, key, amounts).await?;
    }
    for (task, _) in ended {
        if task.work.score.is_some()
            || (!are_new && !feedback::of_task(connection, &task.id).await?.is_empty())
        {
            rate(connection, task, None).await?;
        }
    }
    Ok(())
}

/// Works a task's score out afresh, so that late, repeated and changed feedback each count once.
pub(crate) async fn rate(connection: &mut Connection, task: &Task, judged: Option<i64>) -> Result<()> {
    let lock = query("UPDATE samples SET judged = COALESCE($2, judged) WHERE task_id = $1 RETURNING *");
    let Some(old) = lock.bind(task.id.as_str()).bind(judged).fetch_optional(connection).await? else {
        return Ok(());
    };
    let mut said = feedback::of_task(connection, &task.id).await?;
    // A rating that was asked for is no fair draw.
    if old.maybe_number("requested")?.is_some() {
        said.clear();
    }
    // A score goes again when an episode's rating moves on to a later call.
    let (new, grading) = score_of(task, &said, old.maybe_number("judged")?.and_then(score)).unzip();
    if new.is_none() && old.maybe_number("score")?.is_none() {
        return Ok(());
    }
    let first = if task.work.repairs > 0 { task.work.first_score } else { new };
    let first = first.filter(|_| task.handling.follows.is_none()).map(millionths);
    let new = new.map(millionths);
    let rated_at = new.and(old.maybe_number("rated_at")?.or_else(|| Some(now())));
    let update = "UPDATE samples SET score = $2, first = $3, grading = $4, rated_at = $5, signal = $6 WHERE task_id = $1";
    let update = query(update).bind(task.id.as_str()).bind(new).bind(first).bind(grading.as_ref().map(word));
    update
        .bind(rated_at)
        .bind(grading.map(|grading| word(&SignalKind::of(grading, &said))))
        .execute(connection)
        .await?;
    let change = |old: Option<i64>, new: Option<i64>| {
        (i64::from(new.is_some()) - i64::from(old.is_some()), new.unwrap_or(0) - old.unwrap_or(0))
    };
    let score = change(old.maybe_number("score")?, new);
    let first = change(old.maybe_number("first")?, first);
    let key = (old.number("ended_at")?, task.skill.as_str(), old.number("version")?);
    tallies::add(connection, key, [0, 0, score.0, score.1, first.0, first.1]).await
}

impl Store {
    /// The latest rows of one side of a rollout by the time in `column`, oldest first.
    async fn window(
        &self,
        rollout: &Rollout,
        version: Option<u32>,
        column: &str,
        until: Timestamp,
    ) -> Result<Vec<Row>> {
        let which = if version.is_some() { OF_VERSION } else { OF_CANARY };
        let select = format!(
            "SELECT version, user_key, failure, score FROM samples WHERE {which} AND {column} <= $4 ORDER BY {column} DESC LIMIT $5"
        );
        let select = composed(select).bind(rollout.id.as_str()).bind(&rollout.skill);
        let select = select.bind(i64::from(version.unwrap_or(0))).bind(until.as_microsecond()).bind(WINDOW);
        Ok(select.fetch_all(&mut self.pool()).await?.into_iter().rev().collect())
    }

    /// What a rollout is judged on, up to a time. For a watch, the control arm is the record of the version before.
    pub async fn traffic(&self, rollout: &Rollout, until: Timestamp) -> Result<Traffic> {
        let sides =
            rollout.version.map_or(vec![None], |version| vec![Some(rollout.base_version), Some(version)]);
        let whose = |row: &Row| -> Result<(Arm, Option<u64>)> {
            let is_control = row.number::<u32>("version")? == rollout.base_version;
            Ok((
                if is_control { Arm::Control } else { Arm::Candidate },
                row.maybe_number("user_key")?.map(|key| key as u64),
            ))
        };
        let mut traffic = Traffic::default();
        for side in sides {
            for row in self.window(rollout, side, "ended_at", until).await? {
                let (arm, user) = whose(&row)?;
                let failure = row.maybe_text::<String>("failure")?;
                let value =
                    failure.map(|kind| if kind == "timeout" { Failure::Timeout } else { Failure::Error });
                traffic.requests.push(Observation { arm, user, value });
            }
            for row in self.window(rollout, side, "rated_at", until).await? {
                let (arm, user) = whose(&row)?;
                traffic.ratings.extend(score(row.number("score")?).map(|value| Observation {
                    arm,
                    user,
                    value,
                }));
            }
        }
        Ok(traffic)
    }

    /// Changes whenever a task ends or anything is audited, so that an idle server need weigh nothing.
    pub async fn heartbeat(&self) -> Result<i64> {
        let select = "SELECT seq + COALESCE((SELECT MAX(ended_at) FROM samples), 0) FROM audit_head";
        query(select).fetch_number(&mut self.pool()).await
    }

    /// How many tasks a rollout's candidate served, and the latest `limit` of them that failed or scored under half.
    pub async fn affected(&self, rollout: &Rollout, limit: u32) -> Result<(u64, Vec<TaskId>)> {
        let which =
            if rollout.version.is_some() { OF_VERSION } else { "rollout = $1 AND $2 = $2 AND version = $3" };
        let bound = |select: String| {
            let select = composed(select).bind(rollout.id.to_string()).bind(rollout.skill.clone());
            select.bind(i64::from(rollout.version.unwrap_or(0)))
        };
        let served = bound(format!("SELECT COUNT(*) AS count FROM samples WHERE {which}"))
            .fetch_one(&mut self.pool())
            .await?;
        let badly = format!(
            "SELECT task_id FROM samples WHERE {which} AND (failure IS NOT NULL OR score < 500000) ORDER BY ended_at DESC LIMIT {limit}"
        );
        let badly = bound(badly).fetch_all(&mut self.pool()).await?;
        Ok((served.number("count")?, badly.iter().map(|row| row.text("task_id")).collect::<Result<_>>()?))
    }

    /// Clears a watched version of the failures so far, which were found to be the provider's.
    pub async fn excuse_failures(&self, skill: &str, version: u32) -> Result<()> {
        let update = query(
            "UPDATE samples SET failure = NULL WHERE skill = $1 AND version = $2 AND failure IS NOT NULL",
        );
        update.bind(skill).bind(i64::from(version)).write_to(self).await?;
        Ok(())
    }

    /// Tasks among the latest thousand that fall in the judge's `share`, and that it has not seen.
    pub async fn unjudged(&self, share: f64, limit: u32) -> Result<Vec<TaskId>> {
        let select = "SELECT task_id FROM (SELECT * FROM samples ORDER BY ended_at DESC LIMIT 1000) AS latest
                      WHERE lot < $1 AND served = 1 AND judged IS NULL ORDER BY ended_at LIMIT $2";
        let select = query(select).bind(lots(share)).bind(i64::from(limit));
        select.fetch_all(&mut self.pool()).await?.iter().map(|row| row.text("task_id")).collect()
    }

    /// Takes a task for the judge, unless another process has. Until there is a verdict, it counts as having got none.
    pub async fn begin_judging(&self, id: &TaskId) -> Result<bool> {
        let update = query("UPDATE samples SET judged = $2 WHERE task_id = $1 AND judged IS NULL");
        Ok(update.bind(id.as_str()).bind(NO_VERDICT).write_to(self).await? > 0)
    }

    pub async fn record_judgement(&self, task: &Task, verdict: Option<Score>) -> Result<()> {
        let mut tx = self.begin().await?;
        rate(&mut tx, task, Some(verdict.map_or(NO_VERDICT, millionths))).await?;
        tx.commit().await
    }

    /// Over the latest thousand tasks that the judge graded.
    pub async fn agreement(&self) -> Result<Agreement> {
        let select =
            "SELECT judged, score, grading FROM samples WHERE judged >= 0 ORDER BY ended_at DESC LIMIT 1000";
        let mut agreement = Agreement { judged: 0, compared: 0, agreed: 0 };
        for row in query(select).fetch_all(&mut self.pool()).await? {
            let is_good = |column| row.number::<i64>(column).map(|score| score > MILLION / 2);
            agreement.judged += 1;
            if row.word::<Grading>("grading")? == Grading::Person {
                agreement.compared += 1;
                agreement.agreed += u64::from(is_good("judged")? == is_good("score")?);
            }
        }
        Ok(agreement)
    }
}
