//! Taking feedback back, with what it did to the task's score, the skill's trail and its case.

use hivewright_core::case::Case;
use hivewright_core::feedback::{Feedback, Grading};
use hivewright_core::signals::SignalKind;
use hivewright_core::task::Task;
use hivewright_core::{Score, TaskId, invalid};
use serde::{Deserialize, Serialize};

use crate::encoding::user_key;
use crate::sql::{Connection, now, query};
use crate::{
    Actor, Result, Store, StoreError, case_rows, feedback, jobs, removal, retractions, samples, signals,
    tasks,
};

/// A case as it stood at one moment.
#[derive(Serialize, Deserialize)]
pub(crate) struct CaseState {
    case: Case,
    source: String,
    user_key: Option<i64>,
}

/// Enough of a case to tell whether anyone has changed it or vouched for it.
#[derive(PartialEq, Serialize, Deserialize)]
struct Answer {
    expected: Option<String>,
    source: String,
    private: bool,
}

impl CaseState {
    fn answer(&self) -> Answer {
        Answer {
            expected: self.case.expected.clone(),
            source: self.source.clone(),
            private: self.case.private,
        }
    }
}

/// How things stand before feedback changes a case.
#[derive(Serialize, Deserialize)]
pub(crate) struct Before {
    state: Option<CaseState>,
    was_retracted: bool,
    at: i64,
}

/// What one person's feedback on one task has done to a case.
#[derive(Serialize, Deserialize)]
struct CaseChange {
    before: Before,
    after: Answer,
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

async fn case_state(connection: &mut Connection, skill: &str, id: &str) -> Result<Option<CaseState>> {
    let select = query("SELECT * FROM cases WHERE skill = $1 AND id = $2").bind(skill).bind(id);
    let Some(row) = select.fetch_optional(connection).await? else { return Ok(None) };
    let case = case_rows::case(connection, &row).await?;
    Ok(Some(CaseState { case, source: row.text("source")?, user_key: row.maybe_number("user_key")? }))
}

pub(crate) async fn before(connection: &mut Connection, skill: &str, case: &Case) -> Result<Before> {
    let state = case_state(connection, skill, case.id().as_str()).await?;
    Ok(Before { state, was_retracted: retractions::exists(connection, skill, case).await?, at: now() })
}

/// Notes what `author`'s feedback, which made `case`, has changed. Earlier feedback can then no longer take the case back.
pub(crate) async fn note_change(
    connection: &mut Connection,
    (task, author): (&Task, &str),
    before: Before,
    case: &Case,
) -> Result<()> {
    // An untrusted role's word has changed nothing of a trusted one's.
    if case.private && before.state.as_ref().is_some_and(|state| !state.case.private) {
        return Ok(());
    }
    let id = case.id().to_string();
    let found = before.state.as_ref().map(CaseState::answer);
    let own =
        own_change(connection, &task.id, author).await?.filter(|own| found.as_ref() == Some(&own.after));
    let before = own.map_or(before, |own| own.before);
    feedback::settle_case(connection, &task.skill, &id).await?;
    // Another end user's words would be kept where deleting that user does not look.
    let user = task.origin.user.as_deref().map(user_key);
    let is_anothers =
        before.state.as_ref().is_some_and(|state| state.user_key.is_some() && state.user_key != user);
    let Some(after) = case_state(connection, &task.skill, &id).await?.filter(|_| !is_anothers) else {
        return Ok(());
    };
    let change = serde_json::to_string(&CaseChange { before, after: after.answer() })?;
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
    let CaseChange { before, after } = change;
    let Some(current) = case_state(connection, skill, id).await?.filter(|state| state.answer() == after)
    else {
        return Ok(UndoneCase::Untouched);
    };
    let undone = match &before.state {
        Some(earlier) => restore(connection, skill, earlier).await.map(|()| UndoneCase::Restored)?,
        None => removal::delete(connection, skill, id).await.map(|_| UndoneCase::Removed)?,
    };
    // A retraction also hides an example that came with the skill, so there is one only if the case may have made one.
    if before.was_retracted || (!after.private && has_searched_since(connection, skill, before.at).await?) {
        retractions::add(connection, skill, &current.case).await?;
    } else {
        retractions::remove(connection, skill, &current.case).await?;
    }
    retractions::raise_revision(connection).await?;
    Ok(undone)
}

async fn restore(connection: &mut Connection, skill: &str, state: &CaseState) -> Result<()> {
    let CaseState { case, source, user_key } = state;
    let update = "UPDATE cases SET expected = $3, note = $4, source = $5, private = $6, user_key = $7 WHERE skill = $1 AND id = $2";
    let update = query(update).bind(skill).bind(case.id().to_string()).bind(case.expected.as_deref());
    update
        .bind(case.note.as_deref())
        .bind(source)
        .bind(i64::from(case.private))
        .bind(*user_key)
        .execute(connection)
        .await?;
    case_rows::set_setup(connection, skill, case).await
}

async fn has_searched_since(connection: &mut Connection, skill: &str, since: i64) -> Result<bool> {
    let select = "SELECT 1 FROM evolutions WHERE skill = $1 AND COALESCE(finished_at, $2) >= $2
                  UNION SELECT 1 FROM candidates WHERE skill = $1 AND created_at >= $2";
    Ok(query(select).bind(skill).bind(since).fetch_optional(connection).await?.is_some())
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
