//! What became of a student's requests, and what the model said when it was asked some of them too.

use std::collections::HashSet;

use hivewright_core::budget::Usd;
use hivewright_core::canary::{Arm, Observation};
use hivewright_core::task::Task;
use hivewright_core::{Digest, RolloutId, TaskId, retrieval};
use serde::{Deserialize, Serialize};

use crate::samples::{NO_VERDICT, WINDOW, lots};
use crate::sql::{Query, Row, composed, query};
use crate::{Result, Rollout, Store};

/// A drift is looked for in this many of the latest audits.
const AUDITS_READ: i64 = 2000;
/// An auditor that is further behind than this many requests skips the rest.
const LONGEST_BACKLOG: i64 = 2000;
const SERVED: &str = "skill = $1 AND version = $2 AND ($2 > 0 OR rollout = $3)";

/// The requests that one student met.
#[derive(Debug, Clone, Copy)]
pub enum Served<'a> {
    Version { skill: &'a str, number: u32 },
    Canary { skill: &'a str, rollout: &'a RolloutId },
}

/// The model's answer to a request that the student had answered.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Audit {
    pub answer: String,
    pub model: String,
    pub cost_usd: Usd,
}

/// Over the latest requests.
#[derive(Debug, Clone, Copy, Default, Serialize, utoipa::ToSchema)]
pub struct StudentTraffic {
    pub requests: u64,
    /// By the student.
    pub answered: u64,
    pub audited: u64,
    pub agreed: u64,
    /// What the model would have charged for the answers that were not audited, going by those that were.
    pub saved_usd: Usd,
}

impl Rollout {
    pub fn served(&self) -> Served<'_> {
        let skill = &self.skill;
        self.version
            .map_or(Served::Canary { skill, rollout: &self.id }, |number| Served::Version { skill, number })
    }
}

impl Served<'_> {
    /// `statement` has `{served}` among its conditions, which takes the first three values.
    fn select(self, statement: &str) -> Query {
        let (skill, version, rollout) = match self {
            Self::Version { skill, number } => (skill, number, ""),
            Self::Canary { skill, rollout } => (skill, 0, rollout.as_str()),
        };
        composed(statement.replace("{served}", SERVED)).bind(skill).bind(i64::from(version)).bind(rollout)
    }
}

impl Store {
    /// The student's answers that fall in `share` and came after the last one that was audited, oldest first.
    pub async fn unaudited(&self, served: Served<'_>, share: f64, limit: usize) -> Result<Vec<TaskId>> {
        let select = "SELECT task_id FROM (
                          SELECT * FROM samples WHERE {served} AND ended_at >= COALESCE(
                              (SELECT ended_at FROM samples WHERE {served} AND agreed IS NOT NULL
                               ORDER BY ended_at DESC LIMIT 1), 0)
                          ORDER BY ended_at DESC LIMIT $4) AS latest
                      WHERE student = 1 AND agreed IS NULL AND lot < $5 ORDER BY ended_at LIMIT $6";
        let select = served.select(select).bind(LONGEST_BACKLOG).bind(lots(share)).bind(limit as i64);
        select.fetch_texts(&mut self.pool()).await
    }

    /// Takes a task for an audit, unless another process has.
    pub async fn begin_audit(&self, id: &TaskId) -> Result<bool> {
        let update = query("UPDATE samples SET agreed = $2 WHERE task_id = $1 AND agreed IS NULL");
        Ok(update.bind(id.as_str()).bind(NO_VERDICT).write_to(self).await? > 0)
    }

    pub async fn record_audit(&self, task: &Task, agreed: bool, audit: &Audit) -> Result<()> {
        let update = query("UPDATE samples SET agreed = $2, audit = $3, asked = $4 WHERE task_id = $1");
        let asked = Digest::of(retrieval::key(&task.brief.input)).number() as i64;
        let update = update.bind(task.id.as_str()).bind(i64::from(agreed));
        update.bind(serde_json::to_string(audit)?).bind(asked).write_to(self).await.map(drop)
    }

    /// Whether the model agreed in each of the latest audits, in the order of the requests. Of an input that was
    /// audited again, only the last counts.
    pub async fn audits(&self, served: Served<'_>) -> Result<Vec<Observation<bool>>> {
        let select =
            "SELECT user_key, agreed, asked FROM samples WHERE {served} AND agreed IS NOT NULL AND agreed >= 0
                      ORDER BY ended_at DESC LIMIT $4";
        let mut rows = served.select(select).bind(AUDITS_READ).fetch_all(&mut self.pool()).await?;
        let mut seen = HashSet::new();
        rows.retain(|row| seen.insert(row.number::<i64>("asked").ok()));
        let result = |row: &Row| {
            let user = row.maybe_number("user_key")?.map(|key| key as u64);
            Ok(Observation { arm: Arm::Candidate, user, value: row.number::<i64>("agreed")? == 1 })
        };
        rows.iter().rev().map(result).collect()
    }

    /// The latest tasks on which the model disagreed with the student.
    pub async fn disagreements(&self, served: Served<'_>, limit: u32) -> Result<Vec<TaskId>> {
        let select = "SELECT task_id FROM samples WHERE {served} AND agreed IS NOT NULL AND agreed = 0
                      ORDER BY ended_at DESC LIMIT $4";
        served.select(select).bind(i64::from(limit)).fetch_texts(&mut self.pool()).await
    }

    pub async fn student_traffic(&self, served: Served<'_>) -> Result<StudentTraffic> {
        let select =
            "SELECT student, agreed, audit FROM samples WHERE {served} ORDER BY ended_at DESC LIMIT $4";
        let mut traffic = StudentTraffic::default();
        let mut audits_cost = 0_u64;
        for row in served.select(select).bind(WINDOW).fetch_all(&mut self.pool()).await? {
            let student = row.maybe_number("student")?;
            traffic.requests += u64::from(student.is_some());
            traffic.answered += u64::from(student == Some(1));
            traffic.agreed += u64::from(row.maybe_number("agreed")? == Some(1));
            if let Some(audit) = row.maybe_text::<String>("audit")? {
                traffic.audited += 1;
                audits_cost = audits_cost.saturating_add(serde_json::from_str::<Audit>(&audit)?.cost_usd.0);
            }
        }
        let each = audits_cost / traffic.audited.max(1);
        traffic.saved_usd = Usd(each.saturating_mul(traffic.answered.saturating_sub(traffic.audited)));
        Ok(traffic)
    }
}
