//! Taking feedback back, with what it did to the task's score, the skill's trail and its case.

use hivewright_core::case::Case;
use hivewright_core::feedback::{Feedback, Grading};
use hivewright_core::signals::SignalKind;
use hivewright_core::task::Task;
use hivewright_core::{Score, TaskId, invalid};
use serde::{Deserialize, Serialize};

use crate::sql::{Connection, query};
use crate::{
    Actor, Result, Store, StoreError, case_rows, feedback, jobs, removal, retractions, samples, signals,
    tasks,
};

/// A case as it stood at one moment.
#[derive(Serialize, Deserialize)]
pub(crate) struct CaseState {
    case: Case,
    source: String,
}

impl CaseState {
    pub(crate) fn is_trusted(&self) -> bool {
        !self.case.private
    }
}

/// What one person's feedback on one task has done to a case.
#[derive(Serialize, Deserialize)]
struct CaseChange {
    before: Option<CaseState>,
    expected: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, utoipa::ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum UndoneCase {
    /// The feedback made none, or the case has been changed since.
    Untouched,
    Removed,
    /// It holds what it held before.
    Restored,
}

pub(crate) async fn case_state(
    connection: &mut Connection,
    skill: &str,
    id: &str,
) -> Result<Option<CaseState>> {
    let select = query("SELECT * FROM cases WHERE skill = $1 AND id = $2").bind(skill).bind(id);
    let Some(row) = select.fetch_optional(connection).await? else { return Ok(None) };
    Ok(Some(CaseState { case: case_rows::case(connection, &row).await?, source: row.text("source")? }))
}

/// Notes that `author`'s feedback has left `case` as it now is. Earlier feedback can then no longer take the case back.
pub(crate) async fn note_change(
    connection: &mut Connection,
    (task, author): (&Task, &str),
    before: Option<CaseState>,
    case: &Case,
) -> Result<()> {
    let id = case.id().to_string();
    let before = own_change(connection, &task.id, author).await?.map_or(before, |change| change.before);
    feedback::settle_case(connection, &task.skill, &id).await?;
    let change = serde_json::to_string(&CaseChange { before, expected: case.expected.clone() })?;
    let note = query("UPDATE feedback SET case_id = $3, case_change = $4 WHERE task_id = $1 AND actor = $2");
    note.bind(task.id.as_str()).bind(author).bind(id).bind(change).execute(connection).await.map(drop)
}

async fn own_change(connection: &mut Connection, task: &TaskId, author: &str) -> Result<Option<CaseChange>> {
    let select =
        query("SELECT case_change FROM feedback WHERE task_id = $1 AND actor = $2 AND case_id IS NOT NULL");
    let row = select.bind(task.as_str()).bind(author).fetch_optional(connection).await?;
    row.map(|row| row.json("case_change")).transpose()
}

async fn undo_change(
    connection: &mut Connection,
    skill: &str,
    id: &str,
    change: CaseChange,
) -> Result<UndoneCase> {
    if case_state(connection, skill, id).await?.is_none_or(|now| now.case.expected != change.expected) {
        return Ok(UndoneCase::Untouched);
    }
    retractions::raise_revision(connection).await?;
    let Some(CaseState { case, source }) = change.before else {
        return removal::delete(connection, skill, id).await.map(|_| UndoneCase::Removed);
    };
    let restore =
        "UPDATE cases SET expected = $3, note = $4, source = $5, private = $6 WHERE skill = $1 AND id = $2";
    let restore =
        query(restore).bind(skill).bind(id).bind(case.expected.as_deref()).bind(case.note.as_deref());
    restore.bind(source).bind(i64::from(case.private)).execute(connection).await?;
    case_rows::set_setup(connection, skill, &case).await?;
    retractions::add(connection, skill, &case).await?;
    Ok(UndoneCase::Restored)
}

impl Store {
    /// Takes back all that `actor` has said of a task.
    pub async fn withdraw_feedback(&self, id: &TaskId, actor: &Actor) -> Result<UndoneCase> {
        let mut change = self.begin_audited().await?;
        jobs::lock(&mut change.tx, id).await?;
        let task = tasks::load(&mut change.tx, id).await?;
        let delete = query("DELETE FROM feedback WHERE task_id = $1 AND actor = $2 RETURNING *");
        let row = delete.bind(id.as_str()).bind(actor.name()).fetch_optional(&mut change.tx).await?;
        let row = row.ok_or_else(|| StoreError::Missing(invalid!("you have given no feedback on {id}")))?;
        let said: Feedback = row.json("body")?;
        if let Some(score) = said.score {
            let signal = SignalKind::of(Grading::Person, std::slice::from_ref(&said));
            let weight = signals::weights(&mut change.tx).await?.of(signal);
            jobs::reward(&mut change.tx, &task, Score::try_from(0.5)?, Some(score), weight).await?;
        }
        samples::rate(&mut change.tx, &task, None).await?;
        let undone = match row.maybe_text::<String>("case_id")? {
            Some(case) => undo_change(&mut change.tx, &task.skill, &case, row.json("case_change")?).await?,
            None => UndoneCase::Untouched,
        };
        change.commit(actor, "task.feedback_withdrawn", id.as_str(), &format!("on {}", task.skill)).await?;
        Ok(undone)
    }
}
