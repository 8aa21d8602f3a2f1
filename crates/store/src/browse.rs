//! What the dashboard reads beyond the API's lists.

use std::collections::BTreeMap;

use hivewright_core::TaskId;
use hivewright_core::case::Split;
use hivewright_core::task::{Task, TaskStatus};
use hivewright_core::text::word;
use hivewright_core::trajectory::Entry;
use jiff::Timestamp;
use serde::Serialize;

use crate::encoding::MILLION;
use crate::sql::{Row, composed, query};
use crate::{Cursor, Page, Result, Store, page, tasks};

/// One page of a search looks at this many tasks, and its cursor goes on from there.
pub const SEARCH_WINDOW: u32 = 5000;
/// The most tasks that one page reads in full to compare their text.
const MOST_COMPARED: u32 = 300;

#[derive(Debug, Clone, Default)]
pub struct TaskSearch {
    pub skill: Option<String>,
    pub status: Option<TaskStatus>,
    /// A phrase in the goal, answer, error, id or user, in any letter case.
    pub text: String,
    /// Only those with no feedback.
    pub unrated: bool,
}

/// An entry of a trajectory, with the time at which it ended.
#[derive(Debug, Clone, Serialize)]
pub struct Timed {
    pub lane: String,
    pub at: Timestamp,
    #[serde(flatten)]
    pub entry: Entry,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
pub struct CaseCounts {
    pub search: u64,
    pub held_out: u64,
}

/// A pattern that the JSON of every match fits. It is only a first filter: the databases fold the case of ASCII
/// alone, JSON escapes some characters, and its keys match too.
fn like_pattern(phrase: &str) -> String {
    let runs = phrase.split(|c: char| !c.is_ascii_alphanumeric() && c != ' ');
    format!("%{}%", runs.max_by_key(|run| run.len()).unwrap_or_default())
}

fn mentions(task: &Task, phrase: &str) -> bool {
    let optional = [&task.work.output, &task.work.error, &task.origin.user];
    let input = &task.brief.input;
    let texts = optional.into_iter().flatten().chain([&input.text]).chain(input.variables.values());
    let mut texts = texts.map(String::as_str).chain([task.id.as_str()]);
    texts.any(|text| text.to_lowercase().contains(phrase))
}

impl Store {
    /// Matching tasks, newest first. A page may be short or empty and still have a next.
    pub async fn search_tasks(
        &self,
        search: &TaskSearch,
        after: Option<Cursor>,
        limit: u32,
    ) -> Result<Page<Task>> {
        let after = Cursor::or_newest(after);
        let phrase = search.text.trim().to_lowercase();
        let status = search.status.as_ref().map(word).unwrap_or_default();
        let (indexed, key) = match (&search.skill, search.status) {
            (Some(skill), _) => ("skill = $1", skill.as_str()),
            (None, Some(_)) => ("status = $1", status.as_str()),
            (None, None) => ("$1 = ''", ""),
        };
        let floor = format!(
            "SELECT created_at FROM tasks WHERE {indexed} AND created_at <= $2 ORDER BY created_at DESC LIMIT 1 OFFSET $3"
        );
        let floor = composed(floor).bind(key).bind(after.number);
        let floor = floor.bind(i64::from(SEARCH_WINDOW)).fetch_optional(&mut self.pool()).await?;
        let floor: Option<i64> = floor.map(|row| row.number(0)).transpose()?;

        let unrated =
            if search.unrated { "AND NOT EXISTS (SELECT 1 FROM feedback WHERE task_id = id)" } else { "" };
        let select = format!(
            "SELECT id, skill, created_at, body, last_turn FROM tasks
             WHERE {indexed} AND created_at BETWEEN $2 AND $3 AND (created_at < $3 OR id < $4)
             AND ($5 = '' OR status = $5) AND ($6 = '%%' OR LOWER(body) LIKE $6) {unrated}
             ORDER BY created_at DESC, id DESC LIMIT $7"
        );
        let most = if phrase.is_empty() { limit } else { MOST_COMPARED.max(limit) };
        let select = composed(select).bind(key).bind(floor.unwrap_or(0)).bind(after.number);
        let select =
            select.bind(after.id).bind(&status).bind(like_pattern(&phrase)).bind(i64::from(most) + 1);
        let rows = select.fetch_all(&mut self.pool()).await?;

        let mut items = Vec::new();
        let mut read = 0;
        while read < rows.len().min(most as usize) && items.len() < limit as usize {
            items.extend(
                Some(tasks::task(&mut self.pool(), &rows[read]).await?)
                    .filter(|task| mentions(task, &phrase)),
            );
            read += 1;
        }
        let (_, next) = page::split(&rows, read as u32, ["created_at", "id"])?;
        Ok(Page { items, next: next.or(floor.map(|floor| format!("{floor}."))) })
    }

    /// The score of each of these tasks that has one, from feedback, checks or the judge.
    pub async fn scores(&self, tasks: &[Task]) -> Result<BTreeMap<TaskId, f64>> {
        let places: String = (1..=tasks.len()).map(|n| format!(", ${n}")).collect();
        let select =
            format!("SELECT task_id, score FROM samples WHERE task_id IN (''{places}) AND score IS NOT NULL");
        let select = tasks.iter().fold(composed(select), |select, task| select.bind(task.id.as_str()));
        let score =
            |row: &Row| Ok((row.text("task_id")?, row.number::<i64>("score")? as f64 / MILLION as f64));
        select.fetch_all(&mut self.pool()).await?.iter().map(score).collect()
    }

    /// The first `limit` entries of a task's trajectory.
    pub async fn timed_trajectory(&self, id: &TaskId, limit: u32) -> Result<Vec<Timed>> {
        let select =
            query("SELECT * FROM trajectories WHERE task_id = $1 ORDER BY created_at, position LIMIT $2");
        let timed = |row: &Row| {
            Ok(Timed { lane: row.text("lane")?, at: row.time("created_at")?, entry: row.json("body")? })
        };
        select
            .bind(id.as_str())
            .bind(i64::from(limit))
            .fetch_all(&mut self.pool())
            .await?
            .iter()
            .map(timed)
            .collect()
    }

    pub async fn count_cases(&self, skill: &str) -> Result<CaseCounts> {
        let select = query("SELECT split, COUNT(*) AS count FROM cases WHERE skill = $1 GROUP BY split");
        let mut counts = CaseCounts::default();
        for row in select.bind(skill).fetch_all(&mut self.pool()).await? {
            *match row.word("split")? {
                Split::Search => &mut counts.search,
                Split::HeldOut => &mut counts.held_out,
            } = row.number("count")?;
        }
        Ok(counts)
    }

    /// [`Store::record_task`] for many, in one transaction.
    pub async fn record_tasks(&self, all: &[Task]) -> Result<()> {
        let mut tx = self.begin().await?;
        for task in all {
            tasks::insert(&mut tx, task).await?;
        }
        tx.commit().await
    }
}
