//! Reading the feedback on tasks.

use hivewright_core::TaskId;
use hivewright_core::feedback::Feedback;

use crate::sql::{Connection, query};
use crate::{Result, Store};

/// All that was said of a task, the latest first.
pub(crate) async fn of_task(connection: &mut Connection, id: &TaskId) -> Result<Vec<Feedback>> {
    let select = query("SELECT body FROM feedback WHERE task_id = $1 ORDER BY created_at DESC LIMIT 100");
    select.bind(id.as_str()).fetch_all(connection).await?.iter().map(|row| row.json("body")).collect()
}

impl Store {
    /// All that was said of a task, the latest first.
    pub async fn feedback(&self, id: &TaskId) -> Result<Vec<Feedback>> {
        of_task(&mut self.pool(), id).await
    }
}
