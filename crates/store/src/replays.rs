//! Attempts at the gate, and the pairs of answers that they rest on.

use hivewright_core::evidence::Pair;
use hivewright_core::gate::{Conditions, Rules, Verdict, attempt_number};
use hivewright_core::lifecycle::Event;
use hivewright_core::student::Check;
use hivewright_core::{CandidateId, Digest, ReplayId};
use jiff::Timestamp;

use crate::sql::{Connection, Row, now, query};
use crate::{Result, Store, StoreError, candidates, spend};

#[derive(Debug, Clone)]
pub struct Replay {
    pub id: ReplayId,
    pub baseline: Digest,
    pub conditions: Conditions,
    pub attempt: u32,
    pub rules: Rules,
    pub started_at: Timestamp,
    /// Where the candidate only brings a student that promises an agreement.
    pub student: Option<Check>,
}

/// Release 0.1.0 kept only the words, as in `MODEL against MODEL, judged by MODEL, for SKILL`. Its graders are left
/// empty.
fn conditions_in(words: &str) -> Conditions {
    fn cut<'a>(text: &'a str, mark: &str) -> (&'a str, Option<String>) {
        text.rsplit_once(mark).map_or((text, None), |(rest, name)| (rest, Some(name.to_owned())))
    }
    let (words, cases_of) = cut(words, ", for ");
    let (words, judge) = cut(words, ", judged by ");
    let (model, baseline_model) = cut(words, " against ");
    let baseline_model = baseline_model.unwrap_or_else(|| model.to_owned());
    Conditions { model: model.to_owned(), baseline_model, judge, cases_of, ..Conditions::default() }
}

fn replay(row: &Row) -> Result<Replay> {
    let conditions = match row.maybe_text::<String>("conditions")? {
        Some(json) => serde_json::from_str(&json)?,
        None => conditions_in(&row.text::<String>("models")?),
    };
    Ok(Replay {
        id: row.text("id")?,
        baseline: row.text("baseline_digest")?,
        conditions,
        attempt: row.number("attempt")?,
        rules: row.json("rules")?,
        started_at: row.time("started_at")?,
        student: row.maybe_text::<String>("student")?.as_deref().map(serde_json::from_str).transpose()?,
    })
}

async fn next_attempt(connection: &mut Connection, baseline: &Digest, held_out: usize) -> Result<u32> {
    let earlier = query("SELECT held_out FROM replays WHERE baseline_digest = $1").bind(baseline.as_str());
    let earlier = earlier.fetch_all(connection).await?;
    let earlier: Vec<usize> = earlier.iter().map(|row| row.number("held_out")).collect::<Result<_>>()?;
    Ok(attempt_number(held_out, &earlier))
}

impl Store {
    /// Which attempt on `baseline` a new replay on this many held-out groups would be.
    pub async fn next_attempt(&self, baseline: &Digest, held_out: usize) -> Result<u32> {
        next_attempt(&mut self.pool(), baseline, held_out).await
    }

    /// The candidate's attempt against `baseline` under these conditions: the one already begun, or the next.
    pub async fn begin_replay(
        &self,
        candidate: &CandidateId,
        baseline: &Digest,
        conditions: &Conditions,
        held_out: usize,
        rules: Rules,
        student: Option<&Check>,
    ) -> Result<Replay> {
        let mut change = self.begin_audited().await?;
        // Refused now, rather than after it is paid for.
        candidates::load(&mut change.tx, candidate).await?.after(Event::Replayed(Verdict::Inconclusive))?;
        let attempt = next_attempt(&mut change.tx, baseline, held_out).await?;
        let upsert = "INSERT INTO replays
                      (id, candidate_id, baseline_digest, models, attempt, held_out, rules, started_at, conditions,
                       student)
                      VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)
                      ON CONFLICT (candidate_id, baseline_digest, models)
                      DO UPDATE SET held_out = $6, rules = $7, started_at = $8, conditions = $9, student = $10
                      RETURNING *";
        let row = query(upsert)
            .bind(ReplayId::generate().to_string())
            .bind(candidate.as_str())
            .bind(baseline.as_str())
            .bind(conditions.to_string())
            .bind(i64::from(attempt))
            .bind(held_out as i64)
            .bind(serde_json::to_string(&rules)?)
            .bind(now())
            .bind(serde_json::to_string(conditions)?)
            .bind(student.map(serde_json::to_string).transpose()?)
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn conditions_are_read_from_the_words_that_the_first_release_stored() {
        for words in ["a/small", "a/big against a/small", "a/small, judged by b/judge, for triage"] {
            assert_eq!(conditions_in(words).to_string(), words);
        }
        let Conditions { model, baseline_model, judge, .. } =
            conditions_in("a/big against a/small, judged by b/j");
        assert_eq!(
            (model.as_str(), baseline_model.as_str(), judge.as_deref()),
            ("a/big", "a/small", Some("b/j"))
        );
    }
}
