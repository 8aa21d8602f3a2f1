//! The model's past answers, for a student to learn from.

use std::collections::HashSet;

use hivewright_core::Digest;
use hivewright_core::budget::Usd;
use hivewright_core::input::Input;
use hivewright_core::task::TaskStatus;
use jiff::Timestamp;

use crate::audits::Audit;
use crate::sql::{Row, composed, query};
use crate::{Result, Store, retractions, tasks};

/// The latest answers are read, up to this many and this much text.
const MOST_ANSWERS: usize = 100_000;
const MOST_BYTES: usize = 256 << 20;
/// Few, since one task can hold a long conversation.
const PAGE: i64 = 200;
/// The model answered, if only in an audit, and nobody faulted its answer.
const HAS_ANSWER: &str = "s.skill = $1 AND s.version = $2 AND s.ended_at > $3 AND s.failure IS NULL
                          AND (s.audit IS NOT NULL OR COALESCE(s.student, 0) = 0)
                          AND (s.agreed = 0 OR COALESCE(s.score, 1000000) >= 500000)";

#[derive(Debug, Clone)]
pub struct RecordedAnswer {
    pub input: Input,
    pub answer: String,
    pub model: String,
    pub cost_usd: Usd,
    pub user: Option<u64>,
    pub episode: Option<String>,
    /// Where a student met the request first: the request's lot from 0 to 1, by which audits are drawn.
    pub lot: Option<f64>,
}

impl Store {
    /// What the model has answered since a time as these versions, the newest first. The inputs of cases that were
    /// removed or corrected are left out.
    pub async fn recorded_answers(
        &self,
        skill: &str,
        versions: &[u32],
        since: Timestamp,
    ) -> Result<Vec<RecordedAnswer>> {
        let retracted = query("SELECT input FROM retractions WHERE skill = $1").bind(skill);
        let retracted = HashSet::<Digest>::from_iter(retracted.fetch_texts(&mut self.pool()).await?);
        let mut answers = Vec::new();
        let mut bytes = 0;
        for &version in versions {
            let mut before = (i64::MAX, String::new());
            while answers.len() < MOST_ANSWERS && bytes < MOST_BYTES {
                let select = format!(
                    "SELECT t.skill, t.body, t.last_turn, s.task_id, s.ended_at, s.user_key, s.student, s.lot, s.audit
                     FROM samples s JOIN tasks t ON t.id = s.task_id
                     WHERE {HAS_ANSWER} AND s.ended_at <= $4 AND (s.ended_at < $4 OR s.task_id < $5)
                     ORDER BY s.ended_at DESC, s.task_id DESC LIMIT $6"
                );
                let select =
                    composed(select).bind(skill).bind(i64::from(version)).bind(since.as_microsecond());
                let rows =
                    select.bind(before.0).bind(before.1).bind(PAGE).fetch_all(&mut self.pool()).await?;
                let Some(last) = rows.last() else { break };
                before = (last.number("ended_at")?, last.text("task_id")?);
                for row in &rows {
                    let answer = self.recorded_answer(row).await?;
                    let answer = answer.filter(|it| retractions::keys(&it.input).is_disjoint(&retracted));
                    bytes += answer.as_ref().map_or(0, |it| it.input.full_text().len() + it.answer.len());
                    answers.extend(answer);
                }
            }
        }
        Ok(answers)
    }

    async fn recorded_answer(&self, row: &Row) -> Result<Option<RecordedAnswer>> {
        let task = tasks::task(&mut self.pool(), row).await?;
        let episode = task.origin.episode_key();
        let Audit { answer, model, cost_usd } = match (row.maybe_text::<String>("audit")?, task.work.output) {
            (Some(audit), _) => serde_json::from_str(&audit)?,
            (None, Some(answer)) if task.status == TaskStatus::Succeeded => {
                Audit { answer, model: task.model, cost_usd: task.work.cost_usd }
            }
            (None, _) => return Ok(None),
        };
        Ok(Some(RecordedAnswer {
            input: task.brief.input,
            answer,
            model,
            cost_usd,
            user: row.maybe_number("user_key")?.map(|key| key as u64),
            episode,
            lot: row.maybe_number("student")?.and(Some(row.number::<i64>("lot")? as f64 / 1000.0)),
        }))
    }

    /// How many answers the model has given as a version since a time, up to `most`.
    pub async fn count_recorded(
        &self,
        skill: &str,
        version: u32,
        since: Timestamp,
        most: usize,
    ) -> Result<usize> {
        let select =
            format!("SELECT COUNT(*) FROM (SELECT 1 FROM samples s WHERE {HAS_ANSWER} LIMIT $4) AS found");
        let select = composed(select).bind(skill).bind(i64::from(version)).bind(since.as_microsecond());
        Ok(select.bind(most as i64).fetch_number(&mut self.pool()).await? as usize)
    }
}
