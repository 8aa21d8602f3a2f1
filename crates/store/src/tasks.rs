//! Tasks.

use std::borrow::Cow;

use hivewright_core::task::{Task, TaskStatus};
use hivewright_core::text::{clip, word};
use hivewright_core::{TaskId, invalid};

use crate::encoding::user_key;
use crate::sql::{Connection, Row, composed, query};
use crate::{Cursor, Page, Result, Store, StoreError, blobs, samples};

#[derive(Debug, Clone, Default)]
pub struct TaskFilter {
    pub skill: Option<String>,
    pub status: Option<TaskStatus>,
    pub user: Option<String>,
}

/// A task's body keeps the name that its skill had when it was written, and the column has the present one.
pub(crate) fn task(row: &Row) -> Result<Task> {
    Ok(Task { skill: row.text("skill")?, ..row.json("body")? })
}

/// `task` under the skill's name in `stored`, which is another if the skill was renamed while the task ran.
fn as_stored<'a>(task: &'a Task, stored: &Row) -> Result<Cow<'a, Task>> {
    let skill: String = stored.text("skill")?;
    Ok(if skill == task.skill { Cow::Borrowed(task) } else { Cow::Owned(Task { skill, ..task.clone() }) })
}

pub(crate) async fn insert(connection: &mut Connection, task: &Task) -> Result<()> {
    let insert = "INSERT INTO tasks (id, skill, version, status, created_at, body, user_key, episode)
                  VALUES ($1, COALESCE((SELECT renamed_to FROM skills WHERE name = $2), $2), $3, $4, $5, $6, $7, $8)
                  RETURNING skill";
    let insert = query(insert).bind(task.id.as_str());
    let insert = insert.bind(&task.skill).bind(i64::from(task.version)).bind(word(&task.status));
    let insert = insert.bind(task.created_at.as_microsecond()).bind(serde_json::to_string(task)?);
    let insert = insert.bind(task.origin.user.as_deref().map(user_key));
    let stored = insert.bind(task.origin.episode_key()).fetch_one(connection).await?;
    blobs::hold(connection, task.id.as_str(), task.brief.input.files.values().collect()).await?;
    samples::record(connection, &*as_stored(task, &stored)?, true).await
}

pub(crate) async fn update(connection: &mut Connection, task: &Task) -> Result<()> {
    let update = query("UPDATE tasks SET status = $1, body = $2, version = $4 WHERE id = $3 RETURNING skill")
        .bind(word(&task.status));
    let stored = update
        .bind(serde_json::to_string(task)?)
        .bind(task.id.as_str())
        .bind(i64::from(task.version))
        .fetch_one(connection)
        .await?;
    blobs::hold(connection, task.id.as_str(), task.work.files.values().collect()).await?;
    samples::record(connection, &*as_stored(task, &stored)?, false).await
}

pub(crate) async fn load(connection: &mut Connection, id: &TaskId) -> Result<Task> {
    // On PostgreSQL, a task that is stored while a rename commits can be left under the former name.
    let select = "SELECT t.body, COALESCE(s.renamed_to, s.name) AS skill FROM tasks t
                  JOIN skills s ON s.name = t.skill WHERE t.id = $1";
    let row = query(select).bind(id.as_str()).fetch_optional(connection).await?;
    let unknown =
        || invalid!("there is no task {:?}; `hivewright task list` shows them", clip(id.as_str(), 80));
    task(&row.ok_or_else(|| StoreError::Missing(unknown()))?)
}

impl Store {
    /// Stores a task that ended without being queued.
    pub async fn record_task(&self, task: &Task) -> Result<()> {
        let mut tx = self.begin().await?;
        insert(&mut tx, task).await?;
        tx.commit().await
    }

    pub async fn task(&self, id: &TaskId) -> Result<Task> {
        load(&mut self.pool(), id).await
    }

    /// The latest `limit` tasks, newest first.
    pub async fn tasks(&self, limit: u32) -> Result<Vec<Task>> {
        Ok(self.task_page(&TaskFilter::default(), None, limit).await?.items)
    }

    /// Tasks, newest first.
    pub async fn task_page(
        &self,
        filter: &TaskFilter,
        after: Option<Cursor>,
        limit: u32,
    ) -> Result<Page<Task>> {
        // A condition that is there only when it applies lets the database pick the matching index.
        let only = |applies: bool, column: &str, n: u8| {
            if applies { format!("{column} = ${n}") } else { format!("${n} = ${n}") }
        };
        let select = format!(
            "SELECT id, skill, created_at, body FROM tasks WHERE {} AND {} AND {}
             AND created_at <= $4 AND (created_at < $4 OR id < $5) ORDER BY created_at DESC, id DESC LIMIT $6",
            only(filter.skill.is_some(), "skill", 1),
            only(filter.status.is_some(), "status", 2),
            only(filter.user.is_some(), "user_key", 3),
        );
        let after = Cursor::or_newest(after);
        let select = composed(select).bind(filter.skill.clone().unwrap_or_default());
        let select = select.bind(filter.status.as_ref().map(word).unwrap_or_default());
        let select =
            select.bind(filter.user.as_deref().map_or(0, user_key)).bind(after.number).bind(after.id);
        let rows = select.bind(i64::from(limit) + 1).fetch_all(&mut self.pool()).await?;
        Page::of(&rows, limit, ["created_at", "id"], task)
    }
}
