//! Attempts at the gate, and the pairs of answers that they rest on.

use hivewright_core::evidence::Pair;
use hivewright_core::gate::{Rules, attempt_number};
use hivewright_core::{CandidateId, Digest, ReplayId};

use crate::sql::{Row, now, query};
use crate::{Result, Store, StoreError, candidates, spend};

#[derive(Debug, Clone)]
pub struct Replay {
    pub id: ReplayId,
    pub baseline: Digest,
    /// The models that answered and judged. Evidence from different models is never pooled.
    pub models: String,
    pub attempt: u32,
    pub rules: Rules,
}

fn replay(row: &Row) -> Result<Replay> {
    Ok(Replay {
        id: row.text("id")?,
        baseline: row.text("baseline_digest")?,
        models: row.text("models")?,
        attempt: row.number("attempt")?,
        rules: row.json("rules")?,
    })
}

impl Store {
    /// The candidate's attempt against `baseline` on these models: the one already begun, or the next.
    pub async fn begin_replay(
        &self,
        candidate: &CandidateId,
        baseline: &Digest,
        models: &str,
        held_out: usize,
        rules: Rules,
    ) -> Result<Replay> {
        let mut change = self.begin_audited().await?;
        candidates::load_open(&mut change.tx, candidate).await?;
        let earlier =
            query("SELECT held_out FROM replays WHERE baseline_digest = $1").bind(baseline.as_str());
        let earlier: Vec<usize> = earlier
            .fetch_all(&mut change.tx)
            .await?
            .iter()
            .map(|row| row.number("held_out"))
            .collect::<Result<_>>()?;
        let upsert = "INSERT INTO replays
                      (id, candidate_id, baseline_digest, models, attempt, held_out, rules, started_at)
                      VALUES ($1, $2, $3, $4, $5, $6, $7, $8)
                      ON CONFLICT (candidate_id, baseline_digest, models)
                      DO UPDATE SET held_out = $6, rules = $7, started_at = $8 RETURNING *";
        let row = query(upsert)
            .bind(ReplayId::generate().to_string())
            .bind(candidate.as_str())
            .bind(baseline.as_str())
            .bind(models)
            .bind(i64::from(attempt_number(held_out, &earlier)))
            .bind(held_out as i64)
            .bind(serde_json::to_string(&rules)?)
            .bind(now())
            .fetch_one(&mut change.tx)
            .await?;
        change.finish().await?;
        replay(&row)
    }

    pub async fn latest_replay(&self, candidate: &CandidateId) -> Result<Option<Replay>> {
        let select = query("SELECT * FROM replays WHERE candidate_id = $1 ORDER BY started_at DESC LIMIT 1");
        select
            .bind(candidate.as_str())
            .fetch_optional(&mut self.pool())
            .await?
            .as_ref()
            .map(replay)
            .transpose()
    }

    /// Appends to the `known` pairs, and drops the journal of calls once the replay is `finished`.
    pub async fn add_pairs(
        &self,
        replay: &ReplayId,
        known: usize,
        pairs: &[Pair],
        finished: bool,
    ) -> Result<()> {
        let mut tx = self.begin().await?;
        for (position, pair) in (known as i64..).zip(pairs) {
            let insert = "INSERT INTO pairs (replay_id, position, body) VALUES ($1, $2, $3)
                          ON CONFLICT DO NOTHING";
            let insert = query(insert).bind(replay.as_str());
            if insert.bind(position).bind(serde_json::to_string(pair)?).execute(&mut tx).await? == 0 {
                return Err(StoreError::Unusable(
                    "another process replayed this candidate meanwhile; run this again".into(),
                ));
            }
        }
        if finished {
            spend::forget_journal(&mut tx, replay.as_str()).await?;
        }
        tx.commit().await
    }

    pub async fn pairs(&self, replay: &ReplayId) -> Result<Vec<Pair>> {
        let select =
            query("SELECT body FROM pairs WHERE replay_id = $1 ORDER BY position").bind(replay.as_str());
        select.fetch_all(&mut self.pool()).await?.iter().map(|row| row.json("body")).collect()
    }
}
