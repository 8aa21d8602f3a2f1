//! Tasks and the feedback on them.

use hivewright_core::case::{Case, Recorded};
use hivewright_core::task::{Feedback, Task};
use hivewright_core::text::{clip, word};
use hivewright_core::toolkit::Effect;
use hivewright_core::trajectory::Entry;
use hivewright_core::{TaskId, invalid};
use sqlx::AnyConnection;

use crate::cases::{self, Source};
use crate::row::{Columns, now};
use crate::{Actor, Result, Store, jobs};

pub(crate) async fn insert(connection: &mut AnyConnection, task: &Task) -> Result<()> {
    let insert = sqlx::query("INSERT INTO tasks VALUES ($1, $2, $3, $4, $5, $6)").bind(task.id.as_str());
    let insert = insert.bind(&task.skill).bind(i64::from(task.version)).bind(word(&task.status));
    insert
        .bind(task.created_at.as_microsecond())
        .bind(serde_json::to_string(task)?)
        .execute(connection)
        .await?;
    Ok(())
}

pub(crate) async fn update(connection: &mut AnyConnection, task: &Task) -> Result<()> {
    let update =
        sqlx::query("UPDATE tasks SET status = $1, body = $2 WHERE id = $3").bind(word(&task.status));
    update.bind(serde_json::to_string(task)?).bind(task.id.as_str()).execute(connection).await?;
    Ok(())
}

pub(crate) async fn load(connection: &mut AnyConnection, id: &TaskId) -> Result<Task> {
    let row = sqlx::query("SELECT body FROM tasks WHERE id = $1")
        .bind(id.as_str())
        .fetch_optional(connection)
        .await?;
    let unknown =
        || invalid!("there is no task {:?}; `hivewright task list` shows them", clip(id.as_str(), 80));
    row.ok_or_else(unknown)?.json("body")
}

impl Store {
    /// Stores a task that failed before it could be queued.
    pub async fn record_task(&self, task: &Task) -> Result<()> {
        insert(&mut *self.pool.acquire().await?, task).await
    }

    pub async fn task(&self, id: &TaskId) -> Result<Task> {
        load(&mut *self.pool.acquire().await?, id).await
    }

    /// The latest `limit` tasks, newest first.
    pub async fn tasks(&self, limit: u32) -> Result<Vec<Task>> {
        let select =
            sqlx::query("SELECT body FROM tasks ORDER BY created_at DESC LIMIT $1").bind(i64::from(limit));
        select.fetch_all(&self.pool).await?.iter().map(|row| row.json("body")).collect()
    }

    /// The latest `limit` tasks, newest first, each with the latest feedback on it.
    pub async fn rated_tasks(&self, limit: u32) -> Result<Vec<(Task, Option<Feedback>)>> {
        let select = "SELECT body, COALESCE((SELECT f.body FROM feedback f WHERE f.task_id = tasks.id
                                             ORDER BY f.created_at DESC LIMIT 1), 'null') AS feedback
                      FROM tasks ORDER BY created_at DESC LIMIT $1";
        let rows = sqlx::query(select).bind(i64::from(limit)).fetch_all(&self.pool).await?;
        rows.iter().map(|row| Ok((row.json("body")?, row.json("feedback")?))).collect()
    }

    /// Stores feedback and the case that it makes. More from the same person amends what they said before.
    pub async fn add_feedback(&self, task: &Task, feedback: Feedback, actor: &Actor) -> Result<Case> {
        let recorded = self.outside_results(&task.id).await?;
        let mut change = self.begin_audited().await?;
        let earlier = sqlx::query("SELECT body FROM feedback WHERE task_id = $1 AND actor = $2");
        let earlier =
            earlier.bind(task.id.as_str()).bind(actor.name()).fetch_optional(&mut *change.tx).await?;
        let earlier: Feedback = earlier.map(|row| row.json("body")).transpose()?.unwrap_or_default();
        if let Some(score) = feedback.score {
            jobs::reward(&mut change.tx, task, score, earlier.score).await?;
        }
        let feedback = feedback.over(earlier);
        let upsert = "INSERT INTO feedback VALUES ($1, $2, $3, $4)
                      ON CONFLICT (task_id, actor) DO UPDATE SET created_at = $3, body = $4";
        let upsert = sqlx::query(upsert).bind(task.id.as_str()).bind(actor.name()).bind(now());
        upsert.bind(serde_json::to_string(&feedback)?).execute(&mut *change.tx).await?;

        let case = feedback.case(task, recorded)?;
        let source = if feedback.expected.is_some() { Source::Correction } else { Source::Rating };
        if !cases::insert(&mut change.tx, &task.skill, &case, source).await? {
            cases::revise(&mut change.tx, &task.skill, &case, source).await?;
        }
        let annotate = "UPDATE cases SET note = COALESCE($3, note), setup = COALESCE($4, setup) WHERE skill = $1 AND id = $2
                        RETURNING expected, note";
        let annotate =
            sqlx::query(annotate).bind(&task.skill).bind(case.id().to_string()).bind(case.note.as_deref());
        let stored = annotate.bind(cases::setup_json(&case)?).fetch_one(&mut *change.tx).await?;
        let reason = format!("case {} of {}, from a {}", case.id().short(), task.skill, word(&source));
        change.commit(actor, "task.feedback", task.id.as_str(), &reason).await?;
        Ok(Case { expected: stored.maybe_text("expected")?, note: stored.maybe_text("note")?, ..case })
    }

    async fn outside_results(&self, id: &TaskId) -> Result<Recorded> {
        let outside = |entry: Entry| match entry {
            Entry::Observation(seen)
                if seen.ok && matches!(seen.effect, Effect::OutsideRead | Effect::OutsideWrite) =>
            {
                Some((seen.call.fingerprint(), seen.output))
            }
            _ => None,
        };
        Ok(self.trajectory(id).await?.into_iter().filter_map(|record| outside(record.entry)).collect())
    }
}
