//! The records of canaries, of the watch that follows a promotion, and of the incidents that end either.

use hivewright_core::canary::{Figures, Harm, Phase};
use hivewright_core::text::word;
use hivewright_core::{CandidateId, RolloutId, TaskId};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::encoding::HOUR;
use crate::sql::{Connection, Row, now, query};
use crate::{Cursor, Page, Result, Standing, Store, Version};

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct Rollout {
    pub id: RolloutId,
    pub candidate: CandidateId,
    pub skill: String,
    pub phase: Phase,
    /// Unproven where a person began it without a replay that passed.
    pub standing: Standing,
    pub widenings: u32,
    /// The version that it is compared with, and that a rollback restores.
    pub base_version: u32,
    /// For a watch, the version that is watched.
    pub version: Option<u32>,
    pub started_at: Timestamp,
    /// As a server last weighed it.
    pub progress: Option<Progress>,
    pub incident: Option<Incident>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Progress {
    /// The candidate's share of the traffic.
    pub slice: f64,
    pub figures: Figures,
}

/// Why a change was rolled back, or a student stepped aside. It holds no user's text, so Worm may read it.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[schema(as = RollbackIncident)]
pub struct Incident {
    pub at: Timestamp,
    pub harm: Harm,
    pub summary: String,
    pub figures: Figures,
    /// How many tasks it served, and the latest of those that went badly.
    pub tasks_served: u64,
    pub tasks_affected: Vec<TaskId>,
}

impl Rollout {
    /// Whether it only records that a live student stepped aside, and nothing was rolled back.
    pub fn is_withdrawal(&self) -> bool {
        self.version == Some(self.base_version)
    }
}

fn rollout(row: &Row) -> Result<Rollout> {
    let incident: Option<String> = row.maybe_text("incident")?;
    Ok(Rollout {
        id: row.text("id")?,
        candidate: row.text("candidate_id")?,
        skill: row.text("skill")?,
        phase: row.word("phase")?,
        standing: row.word("standing")?,
        widenings: row.number("widenings")?,
        base_version: row.number("base_version")?,
        version: Some(row.number("version")?).filter(|&version| version > 0),
        started_at: row.time("started_at")?,
        progress: row.json("progress")?,
        incident: incident.as_deref().map(serde_json::from_str).transpose()?,
    })
}

pub(crate) async fn canary_of(connection: &mut Connection, skill: &str) -> Result<Option<Rollout>> {
    let select = query("SELECT * FROM rollouts WHERE skill = $1 AND version = 0 AND phase <> 'ended'");
    select.bind(skill).fetch_optional(connection).await?.as_ref().map(rollout).transpose()
}

pub(crate) async fn begin(
    connection: &mut Connection,
    id: &CandidateId,
    base: &Version,
    phase: Phase,
    version: u32,
    standing: Standing,
) -> Result<RolloutId> {
    let rollout = RolloutId::generate();
    let insert = "INSERT INTO rollouts
                  (id, candidate_id, skill, phase, base_version, version, started_at, standing,
                   widenings, progress)
                  VALUES ($1, $2, $3, $4, $5, $6, $7, $8, 0, 'null')";
    let insert = query(insert).bind(rollout.as_str()).bind(id.as_str()).bind(&base.name).bind(word(&phase));
    insert
        .bind(i64::from(base.version))
        .bind(i64::from(version))
        .bind(now())
        .bind(word(&standing))
        .execute(connection)
        .await?;
    Ok(rollout)
}

pub(crate) async fn file_incident(
    connection: &mut Connection,
    id: &RolloutId,
    incident: &Incident,
) -> Result<()> {
    let update = query("UPDATE rollouts SET incident = $2 WHERE id = $1").bind(id.as_str());
    update.bind(serde_json::to_string(incident)?).execute(connection).await.map(drop)
}

impl Store {
    /// The skill's canary, or the candidate that is held in place of one.
    pub async fn canary_of(&self, skill: &str) -> Result<Option<Rollout>> {
        canary_of(&mut self.pool(), skill).await
    }

    /// Those of an archived skill wait until it is back in use.
    pub async fn rollouts_under_way(&self) -> Result<Vec<Rollout>> {
        let select = "SELECT r.* FROM rollouts r JOIN skills s ON s.name = r.skill
                      WHERE r.phase <> 'ended' AND s.archived = 0";
        query(select).fetch_all(&mut self.pool()).await?.iter().map(rollout).collect()
    }

    /// A candidate's latest canaries and watches, newest first.
    pub async fn rollouts_of(&self, id: &CandidateId) -> Result<Vec<Rollout>> {
        let select =
            query("SELECT * FROM rollouts WHERE candidate_id = $1 ORDER BY started_at DESC LIMIT 20");
        select.bind(id.as_str()).fetch_all(&mut self.pool()).await?.iter().map(rollout).collect()
    }

    /// Rollouts that ended in an incident, of one skill or all, newest first.
    pub async fn rollback_page(
        &self,
        skill: Option<&str>,
        after: Option<Cursor>,
        limit: u32,
    ) -> Result<Page<Rollout>> {
        let select = "SELECT * FROM rollouts WHERE incident IS NOT NULL AND skill = COALESCE($1, skill) AND started_at < $2
                      ORDER BY started_at DESC LIMIT $3";
        let select =
            query(select).bind(skill).bind(Cursor::or_newest(after).number).bind(i64::from(limit) + 1);
        Page::of(&select.fetch_all(&mut self.pool()).await?, limit, ["started_at", "id"], rollout)
    }

    pub async fn note_progress(&self, rollout: &Rollout, progress: &Progress) -> Result<()> {
        let update = query("UPDATE rollouts SET progress = $2 WHERE id = $1 AND phase <> 'ended'")
            .bind(rollout.id.as_str());
        update.bind(serde_json::to_string(progress)?).write_to(self).await?;
        Ok(())
    }

    /// Whether a watched version may be given the benefit of the doubt, which this uses up for six hours.
    pub async fn may_doubt(&self, rollout: &Rollout) -> Result<bool> {
        let update =
            query("UPDATE rollouts SET doubted_at = {clock} WHERE id = $1 AND doubted_at < {clock} - $2");
        Ok(update.bind(rollout.id.as_str()).bind(6 * HOUR).write_to(self).await? > 0)
    }
}
