//! Canaries, the watch that follows a promotion, and the incidents that end either.

use hivewright_core::canary::{Figures, Harm, Phase};
use hivewright_core::candidate::CandidateState;
use hivewright_core::text::word;
use hivewright_core::{CandidateId, RolloutId, TaskId, invalid};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::audit::Audited;
use crate::encoding::HOUR;
use crate::sql::{Connection, Row, now, query};
use crate::{
    Actor, Ask, Cursor, Page, Result, ReviewState, Standing, Store, Version, Warrant, candidates, reviews,
    skills,
};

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

/// Why a change was rolled back. It holds no user's text, so Worm may read it.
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

async fn canary_of(connection: &mut Connection, skill: &str) -> Result<Option<Rollout>> {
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
) -> Result<()> {
    let insert = "INSERT INTO rollouts
                  (id, candidate_id, skill, phase, base_version, version, started_at, standing,
                   widenings, progress)
                  VALUES ($1, $2, $3, $4, $5, $6, $7, $8, 0, 'null')";
    let insert = query(insert)
        .bind(RolloutId::generate().to_string())
        .bind(id.as_str())
        .bind(&base.name)
        .bind(word(&phase));
    insert
        .bind(i64::from(base.version))
        .bind(i64::from(version))
        .bind(now())
        .bind(word(&standing))
        .execute(connection)
        .await?;
    Ok(())
}

/// Ends whatever is under way for a candidate, with the question that it may have put to a person.
pub(crate) async fn end(connection: &mut Connection, id: &CandidateId) -> Result<()> {
    let update = query("UPDATE rollouts SET phase = 'ended' WHERE candidate_id = $1").bind(id.as_str());
    update.execute(connection).await?;
    reviews::withdraw(connection, id.as_str()).await
}

/// Ends a skill's rollouts, which mean nothing once its live version has changed.
pub(crate) async fn overtake(change: &mut Audited, skill: &str) -> Result<()> {
    if let Some(Rollout { candidate, .. }) = canary_of(&mut change.tx, skill).await? {
        end(&mut change.tx, &candidate).await?;
        candidates::set_state(&mut change.tx, &candidate, CandidateState::Inconclusive).await?;
        change
            .note(
                &Actor::Queen,
                "candidate.inconclusive",
                candidate.as_str(),
                "the live version changed during its canary",
            )
            .await?;
    }
    let update = query("UPDATE rollouts SET phase = 'ended' WHERE skill = $1 AND phase <> 'ended'");
    update.bind(skill).execute(&mut change.tx).await?;
    Ok(())
}

impl Store {
    /// Gives a candidate its first slice of traffic or, in the phase `Held`, has it wait for a person with none.
    /// A skill has one canary at a time. Starting the one that runs changes nothing.
    pub async fn start_canary(
        &self,
        id: &CandidateId,
        phase: Phase,
        warrant: &Warrant,
        actor: &Actor,
    ) -> Result<()> {
        let mut change = self.begin_audited().await?;
        let candidate = candidates::load_open(&mut change.tx, id).await?;
        match canary_of(&mut change.tx, &candidate.skill).await? {
            Some(Rollout { candidate: other, skill, .. }) if other != *id => {
                return Err(invalid!("{skill} already has the canary {other}; wait for it, or run `hivewright candidate reject {other}`").into());
            }
            Some(running) if running.phase == Phase::Canary => return Ok(()),
            _ => end(&mut change.tx, id).await?,
        }
        let live = skills::live(&mut change.tx, &candidate.skill).await?;
        let (standing, grounds) = warrant.admit(&candidate, &live, actor)?;
        begin(&mut change.tx, id, &live, phase, 0, standing).await?;
        let state =
            if phase == Phase::Held { CandidateState::AwaitingApproval } else { CandidateState::Canary };
        candidates::set_state(&mut change.tx, id, state).await?;
        let reason =
            format!("against {} version {}, {}: {grounds}", live.name, live.version, word(&standing));
        change.commit(actor, &format!("candidate.{}", word(&state)), id.as_str(), &reason).await
    }

    /// The skill's canary, or the candidate that is held in place of one.
    pub async fn canary_of(&self, skill: &str) -> Result<Option<Rollout>> {
        canary_of(&mut self.pool(), skill).await
    }

    pub async fn rollouts_under_way(&self) -> Result<Vec<Rollout>> {
        query("SELECT * FROM rollouts WHERE phase <> 'ended'")
            .fetch_all(&mut self.pool())
            .await?
            .iter()
            .map(rollout)
            .collect()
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

    /// A change to a rollout that is still as it was read. Otherwise another process has decided first.
    async fn begin_deciding(&self, rollout: &Rollout) -> Result<Option<Audited>> {
        let mut change = self.begin_audited().await?;
        let same = query("SELECT 1 FROM rollouts WHERE id = $1 AND phase <> 'ended' AND widenings = $2");
        let same = same.bind(rollout.id.as_str()).bind(i64::from(rollout.widenings));
        Ok(same.fetch_optional(&mut change.tx).await?.map(|_| change))
    }

    pub async fn widen(&self, rollout: &Rollout, reason: &str) -> Result<()> {
        let Some(mut change) = self.begin_deciding(rollout).await? else { return Ok(()) };
        let update = query("UPDATE rollouts SET widenings = widenings + 1 WHERE id = $1");
        update.bind(rollout.id.as_str()).execute(&mut change.tx).await?;
        change.commit(&Actor::Queen, "candidate.widened", rollout.candidate.as_str(), reason).await
    }

    /// A rollout asks once, whichever process gets there first.
    pub async fn ask_to_promote(&self, rollout: &Rollout, question: &Ask) -> Result<()> {
        let Some(mut change) = self.begin_deciding(rollout).await? else { return Ok(()) };
        let asked = reviews::latest(&mut change.tx, &question.subject).await?;
        if asked.is_some_and(|asked| {
            asked.created_at >= rollout.started_at && asked.state != ReviewState::Withdrawn
        }) {
            return Ok(());
        }
        candidates::set_state(&mut change.tx, &rollout.candidate, CandidateState::AwaitingApproval).await?;
        let asked = reviews::ask(&mut change, question, &Actor::Queen).await?;
        // The rollout may have been begun by a machine whose clock is ahead.
        let after = query("UPDATE reviews SET created_at = $2 WHERE id = $1 AND created_at < $2")
            .bind(asked.id.as_str());
        after.bind(rollout.started_at.as_microsecond()).execute(&mut change.tx).await?;
        change.finish().await
    }

    pub async fn promote_rollout(&self, rollout: &Rollout, warrant: &Warrant, actor: &Actor) -> Result<()> {
        let Some(mut change) = self.begin_deciding(rollout).await? else { return Ok(()) };
        candidates::promote(&mut change, &rollout.candidate, warrant, actor).await?;
        change.finish().await
    }

    /// Ends a rollout and leaves its candidate in `state`, with the live version as it is.
    pub async fn close_rollout(&self, rollout: &Rollout, state: CandidateState, reason: &str) -> Result<()> {
        let Some(mut change) = self.begin_deciding(rollout).await? else { return Ok(()) };
        end(&mut change.tx, &rollout.candidate).await?;
        candidates::set_state(&mut change.tx, &rollout.candidate, state).await?;
        let action = if rollout.phase == Phase::Watch { "kept".to_owned() } else { word(&state) };
        change.commit(&Actor::Queen, &format!("candidate.{action}"), rollout.candidate.as_str(), reason).await
    }

    /// Takes the candidate out of traffic, restores the version before it if it was promoted, and files the incident.
    pub async fn roll_back_rollout(&self, rollout: &Rollout, incident: &Incident) -> Result<()> {
        let Some(mut change) = self.begin_deciding(rollout).await? else { return Ok(()) };
        let Rollout { id, candidate, skill, .. } = rollout;
        let file = query("UPDATE rollouts SET incident = $2 WHERE id = $1").bind(id.as_str());
        file.bind(serde_json::to_string(incident)?).execute(&mut change.tx).await?;
        end(&mut change.tx, candidate).await?;
        if rollout.phase == Phase::Watch {
            let reason = format!("{candidate}: {}", incident.summary);
            skills::roll_back(&mut change, skill, Some(rollout.base_version), &Actor::Queen, &reason).await?;
            return change.finish().await;
        }
        candidates::set_state(&mut change.tx, candidate, CandidateState::RolledBack).await?;
        change
            .commit(
                &Actor::Queen,
                "candidate.rolled_back",
                candidate.as_str(),
                &format!("{skill}: {}", incident.summary),
            )
            .await
    }
}
