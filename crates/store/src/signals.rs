//! The signals that came before each round, and the weights that are learned from them.

use hivewright_core::lifecycle::CandidateState;
use hivewright_core::signals::{SignalCounts, SignalKind, SignalWeights};
use hivewright_core::{CandidateId, Score};
use jiff::Timestamp;

use crate::encoding::score;
use crate::sql::{Connection, Row, query};
use crate::{Result, Store, Version};

const ROUNDS_WEIGHED: i64 = 200;
const TASKS_COUNTED: u32 = 1000;

async fn since(
    connection: &mut Connection,
    live: &Version,
    micros: i64,
    most: u32,
) -> Result<Vec<(SignalKind, Score)>> {
    let select = "SELECT COALESCE(signal, grading) AS signal, score FROM samples
                  WHERE skill = $1 AND version = $2 AND rated_at > $3 ORDER BY rated_at DESC LIMIT $4";
    let select =
        query(select).bind(&live.name).bind(i64::from(live.version)).bind(micros).bind(i64::from(most));
    let read = |row: &Row| Ok((row.word("signal")?, score(row.number("score")?).unwrap_or(Score::ZERO)));
    select.fetch_all(connection).await?.iter().map(read).collect()
}

/// What has come since the skill's last evolution, as it is stored with the next. A round on imported cases has none.
pub(crate) async fn before_round(connection: &mut Connection, live: &Version) -> Result<Option<String>> {
    let last = query("SELECT COALESCE(MAX(created_at), 0) FROM evolutions WHERE skill = $1").bind(&live.name);
    let last = last.fetch_number(connection).await?;
    let mut counts = SignalCounts::new();
    for (signal, _) in since(connection, live, last, TASKS_COUNTED).await? {
        *counts.entry(signal).or_default() += 1;
    }
    Ok((!counts.is_empty()).then(|| serde_json::to_string(&counts)).transpose()?)
}

/// To be called when a candidate's state has changed. Only one from a finished round with signals can move the weights.
pub(crate) async fn learn_from(connection: &mut Connection, candidate: &CandidateId) -> Result<()> {
    let select = "SELECT 1 FROM evolutions WHERE candidate_id = $1 AND signals IS NOT NULL AND finished_at IS NOT NULL";
    match query(select).bind(candidate.as_str()).fetch_optional(connection).await? {
        Some(_) => learn(connection).await,
        None => Ok(()),
    }
}

/// To be called when the outcome of a round with signals is known. One whose candidate has passed counts once it is decided.
pub(crate) async fn learn(connection: &mut Connection) -> Result<()> {
    use CandidateState::{AwaitingApproval, Canary, Promoted, Validated};
    let select =
        "SELECT signals, (SELECT state FROM candidates WHERE id = candidate_id) AS state FROM evolutions
                  WHERE signals IS NOT NULL AND finished_at IS NOT NULL ORDER BY created_at DESC LIMIT $1";
    let mut rounds = Vec::new();
    for row in query(select).bind(ROUNDS_WEIGHED).fetch_all(connection).await? {
        match row.maybe_text::<String>("state")?.map(|_| row.word("state")).transpose()? {
            Some(Validated | Canary | AwaitingApproval) => {}
            state => rounds.push((row.json("signals")?, state == Some(Promoted))),
        }
    }
    let upsert = query(
        "INSERT INTO signal_weights (id, body) VALUES (1, $1) ON CONFLICT (id) DO UPDATE SET body = $1",
    );
    upsert.bind(serde_json::to_string(&SignalWeights::learn(&rounds))?).execute(connection).await.map(drop)
}

pub(crate) async fn weights(connection: &mut Connection) -> Result<SignalWeights> {
    let row = query("SELECT body FROM signal_weights").fetch_optional(connection).await?;
    row.map_or_else(|| Ok(SignalWeights::default()), |row| row.json("body"))
}

impl Store {
    pub async fn signal_weights(&self) -> Result<SignalWeights> {
        weights(&mut self.pool()).await
    }

    /// The signals and scores of a version's tasks that were scored after a time, up to the latest `most`.
    pub async fn scored_since(
        &self,
        live: &Version,
        time: Timestamp,
        most: u32,
    ) -> Result<Vec<(SignalKind, Score)>> {
        since(&mut self.pool(), live, time.as_microsecond(), most).await
    }
}
