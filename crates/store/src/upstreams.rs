//! Where a shared skill came from, and what was last taken from there.

use hivewright_core::CandidateId;
use hivewright_core::skill::Skill;
use hivewright_core::skill::provenance::Upstream;

use crate::sql::{now, query};
use crate::{Actor, Result, Store, blobs};

impl Store {
    /// `taken` made the skill's first version, or else `candidate`.
    pub async fn record_upstream(
        &self,
        (skill, candidate): (&str, Option<&CandidateId>),
        upstream: &Upstream,
        taken: &Skill,
        actor: &Actor,
    ) -> Result<()> {
        let mut change = self.begin_audited().await?;
        let digest = blobs::put(&mut change.tx, &serde_json::to_vec(taken)?).await?;
        let upsert = "INSERT INTO upstreams (skill, fetched_at, candidate_id, digest, body) VALUES ($1, $2, $3, $4, $5)
                      ON CONFLICT (skill, candidate_id) DO UPDATE SET fetched_at = $2, digest = $4, body = $5";
        let upsert = query(upsert).bind(skill).bind(now()).bind(candidate.map_or("", CandidateId::as_str));
        upsert.bind(digest.as_str()).bind(serde_json::to_string(upstream)?).execute(&mut change.tx).await?;
        change.commit(actor, "skill.fetch", skill, &upstream.to_string()).await
    }

    /// The latest that went live and was not rolled back, with what was taken from it.
    pub async fn upstream(&self, skill: &str) -> Result<Option<(Upstream, Skill)>> {
        let select = "SELECT digest, body FROM upstreams WHERE skill = $1
                      AND (candidate_id = '' OR candidate_id IN (SELECT id FROM candidates WHERE state = 'promoted'))
                      ORDER BY fetched_at DESC LIMIT 1";
        let Some(row) = query(select).bind(skill).fetch_optional(&mut self.pool()).await? else {
            return Ok(None);
        };
        Ok(Some((row.json("body")?, blobs::stored_skill(&mut self.pool(), &row.text("digest")?).await?)))
    }
}
