//! Reading the feedback on tasks.

use hivewright_core::TaskId;
use hivewright_core::feedback::Feedback;
use hivewright_core::task::Task;

use crate::sql::{Connection, query};
use crate::{Result, Store};

/// All that was said of a task, the latest first.
pub(crate) async fn of_task(connection: &mut Connection, id: &TaskId) -> Result<Vec<Feedback>> {
    let select = query("SELECT body FROM feedback WHERE task_id = $1 ORDER BY created_at DESC LIMIT 100");
    select.bind(id.as_str()).fetch_all(connection).await?.iter().map(|row| row.json("body")).collect()
}

impl Store {
    /// The latest `limit` tasks, newest first, each with the latest feedback on it.
    pub async fn rated_tasks(&self, limit: u32) -> Result<Vec<(Task, Option<Feedback>)>> {
        let select = "SELECT skill, body, COALESCE((SELECT f.body FROM feedback f WHERE f.task_id = tasks.id
                                             ORDER BY f.created_at DESC LIMIT 1), 'null') AS feedback
                      FROM tasks ORDER BY created_at DESC LIMIT $1";
        let rows = query(select).bind(i64::from(limit)).fetch_all(&mut self.pool()).await?;
        rows.iter()
            .map(|row| Ok((Task { skill: row.text("skill")?, ..row.json("body")? }, row.json("feedback")?)))
            .collect()
    }

    /// All that was said of a task, the latest first.
    pub async fn feedback(&self, id: &TaskId) -> Result<Vec<Feedback>> {
        of_task(&mut self.pool(), id).await
    }
}
