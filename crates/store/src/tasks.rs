//! Tasks and the feedback on them.

use hivewright_core::case::Case;
use hivewright_core::task::{Feedback, Task, TaskStatus};
use hivewright_core::text::{clip, word};
use hivewright_core::{TaskId, invalid};

use crate::cases::{self, Source};
use crate::row::{Columns, now};
use crate::{Actor, Result, Store};

impl Store {
    pub async fn start_task(&self, task: &Task) -> Result<()> {
        let insert = sqlx::query("INSERT INTO tasks VALUES ($1, $2, $3, $4, $5, $6)").bind(task.id.as_str());
        let insert = insert.bind(&task.skill).bind(i64::from(task.version)).bind(word(&task.status));
        insert
            .bind(task.created_at.as_microsecond())
            .bind(serde_json::to_string(task)?)
            .execute(&self.pool)
            .await?;
        Ok(())
    }

    /// Stores how a running task ended. A task ends once, so the result is the ending that came first.
    pub async fn end_task(&self, task: &Task) -> Result<Task> {
        let update =
            sqlx::query("UPDATE tasks SET status = $1, body = $2 WHERE id = $3 AND status = 'running'");
        let update =
            update.bind(word(&task.status)).bind(serde_json::to_string(task)?).bind(task.id.as_str());
        update.execute(&self.pool).await?;
        self.task(&task.id).await
    }

    pub async fn cancel_task(&self, id: &TaskId) -> Result<Task> {
        let task = self.end_task(&Task { status: TaskStatus::Cancelled, ..self.task(id).await? }).await?;
        match task.status {
            TaskStatus::Cancelled => Ok(task),
            ended => Err(invalid!("{id} has already {}", word(&ended)).into()),
        }
    }

    pub async fn task(&self, id: &TaskId) -> Result<Task> {
        let row = sqlx::query("SELECT body FROM tasks WHERE id = $1")
            .bind(id.as_str())
            .fetch_optional(&self.pool)
            .await?;
        let unknown =
            || invalid!("there is no task {:?}; `hivewright task list` shows them", clip(id.as_str(), 80));
        row.ok_or_else(unknown)?.json("body")
    }

    /// The latest `limit` tasks, newest first.
    pub async fn tasks(&self, limit: u32) -> Result<Vec<Task>> {
        let select =
            sqlx::query("SELECT body FROM tasks ORDER BY created_at DESC LIMIT $1").bind(i64::from(limit));
        select.fetch_all(&self.pool).await?.iter().map(|row| row.json("body")).collect()
    }

    /// Stores feedback and the case that it makes. More from the same person amends what they said before.
    pub async fn add_feedback(&self, task: &Task, feedback: Feedback, actor: &Actor) -> Result<Case> {
        let mut change = self.begin_audited().await?;
        let earlier = sqlx::query("SELECT body FROM feedback WHERE task_id = $1 AND actor = $2");
        let earlier =
            earlier.bind(task.id.as_str()).bind(actor.name()).fetch_optional(&mut *change.tx).await?;
        let feedback = feedback.over(earlier.map(|row| row.json("body")).transpose()?.unwrap_or_default());
        let upsert = "INSERT INTO feedback VALUES ($1, $2, $3, $4)
                      ON CONFLICT (task_id, actor) DO UPDATE SET created_at = $3, body = $4";
        let upsert = sqlx::query(upsert).bind(task.id.as_str()).bind(actor.name()).bind(now());
        upsert.bind(serde_json::to_string(&feedback)?).execute(&mut *change.tx).await?;

        let case = feedback.case(task)?;
        let source = if feedback.expected.is_some() { Source::Correction } else { Source::Rating };
        if !cases::insert(&mut change.tx, &task.skill, &case, source).await? {
            cases::revise(&mut change.tx, &task.skill, &case, source).await?;
        }
        let annotate = "UPDATE cases SET note = COALESCE($3, note) WHERE skill = $1 AND id = $2 RETURNING expected, note";
        let annotate =
            sqlx::query(annotate).bind(&task.skill).bind(case.id().to_string()).bind(case.note.as_deref());
        let stored = annotate.fetch_one(&mut *change.tx).await?;
        let reason = format!("case {} of {}, from a {}", case.id().short(), task.skill, word(&source));
        change.commit(actor, "task.feedback", task.id.as_str(), &reason).await?;
        Ok(Case { expected: stored.maybe_text("expected")?, note: stored.maybe_text("note")?, ..case })
    }
}
