//! How far each search for a better version has got, so that an interrupted one can go on.

use hivewright_core::{CandidateId, EvolutionId};

use crate::sql::{now, query};
use crate::{Result, Store, Version, signals, spend};

#[derive(Debug, Clone)]
pub struct Evolution {
    pub id: EvolutionId,
    /// Counts a skill's evolutions from 1, and seeds this one's choices.
    pub round: u32,
    /// The finalist, once the search is over.
    pub candidate: Option<CandidateId>,
    pub resumed: bool,
}

impl Store {
    /// The unfinished evolution of this version, or else a new one.
    pub async fn begin_evolution(&self, base: &Version) -> Result<Evolution> {
        let mut change = self.begin_audited().await?;
        let unfinished =
            "SELECT * FROM evolutions WHERE skill = $1 AND base_version = $2 AND finished_at IS NULL";
        let unfinished = query(unfinished).bind(&base.name).bind(i64::from(base.version));
        let unfinished = unfinished.fetch_optional(&mut change.tx).await?;
        let resumed = unfinished.is_some();
        let row = match unfinished {
            Some(row) => row,
            None => {
                let insert = "INSERT INTO evolutions (id, skill, round, base_version, created_at, signals)
                              VALUES ($1, $2, (SELECT COUNT(*) + 1 FROM evolutions WHERE skill = $2), $3, $4, $5)
                              RETURNING *";
                let signals = signals::before_round(&mut change.tx, base).await?;
                let insert = query(insert).bind(EvolutionId::generate().to_string()).bind(&base.name);
                insert
                    .bind(i64::from(base.version))
                    .bind(now())
                    .bind(signals)
                    .fetch_one(&mut change.tx)
                    .await?
            }
        };
        change.finish().await?;
        Ok(Evolution {
            id: row.text("id")?,
            round: row.number("round")?,
            candidate: row.maybe_text("candidate_id")?,
            resumed,
        })
    }

    pub async fn set_finalist(&self, id: &EvolutionId, candidate: &CandidateId) -> Result<()> {
        let update = query("UPDATE evolutions SET candidate_id = $1 WHERE id = $2");
        update.bind(candidate.as_str()).bind(id.as_str()).write_to(self).await?;
        Ok(())
    }

    pub async fn finish_evolution(&self, id: &EvolutionId) -> Result<()> {
        let mut tx = self.begin().await?;
        let update = query("UPDATE evolutions SET finished_at = $1 WHERE id = $2 RETURNING signals");
        let round = update.bind(now()).bind(id.as_str()).fetch_optional(&mut tx).await?;
        spend::forget_journal(&mut tx, id.as_str()).await?;
        if let Some(round) = round
            && round.maybe_text::<String>("signals")?.is_some()
        {
            signals::learn(&mut tx).await?;
        }
        tx.commit().await
    }

    /// Whether a search has ever read this skill's search cases.
    pub async fn has_evolved(&self, skill: &str) -> Result<bool> {
        let select = query("SELECT 1 FROM evolutions WHERE skill = $1 LIMIT 1").bind(skill);
        Ok(select.fetch_optional(&mut self.pool()).await?.is_some())
    }
}
