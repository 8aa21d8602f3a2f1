//! Reading the feedback on tasks.

use hivewright_core::TaskId;
use hivewright_core::feedback::Feedback;

use crate::sql::{Connection, query};
use crate::{Actor, Result, Store};

/// All that was said of a task, the latest first.
pub(crate) async fn of_task(connection: &mut Connection, id: &TaskId) -> Result<Vec<Feedback>> {
    let select = query("SELECT body FROM feedback WHERE task_id = $1 ORDER BY created_at DESC LIMIT 100");
    select.bind(id.as_str()).fetch_all(connection).await?.iter().map(|row| row.json("body")).collect()
}

/// No feedback that has been given so far can take this case back any more.
pub(crate) async fn settle_case(connection: &mut Connection, skill: &str, case: &str) -> Result<()> {
    let update = "UPDATE feedback SET case_id = NULL, case_change = NULL
                  WHERE case_id = $1 AND (SELECT skill FROM tasks WHERE id = task_id) = $2";
    query(update).bind(case).bind(skill).execute(connection).await.map(drop)
}

impl Store {
    /// What `actor` has said of a task.
    pub async fn feedback_by(&self, id: &TaskId, actor: &Actor) -> Result<Option<Feedback>> {
        let select = query("SELECT body FROM feedback WHERE task_id = $1 AND actor = $2").bind(id.as_str());
        select
            .bind(actor.name())
            .fetch_optional(&mut self.pool())
            .await?
            .map(|row| row.json("body"))
            .transpose()
    }

    /// All that was said of a task, the latest first.
    pub async fn feedback(&self, id: &TaskId) -> Result<Vec<Feedback>> {
        of_task(&mut self.pool(), id).await
    }
}
