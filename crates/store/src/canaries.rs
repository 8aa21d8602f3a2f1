//! Moving a rollout on: starting a canary, widening it, asking a person, and ending it or the watch that follows.

use hivewright_core::canary::Phase;
use hivewright_core::candidate::CandidateState;
use hivewright_core::text::word;
use hivewright_core::{CandidateId, invalid};

use crate::audit::AuditedTransaction;
use crate::sql::query;
use crate::{
    Actor, Ask, Incident, Result, ReviewState, Rollout, Store, Warrant, candidates, promotion, reviews,
    rollouts, skills,
};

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
        match rollouts::canary_of(&mut change.tx, &candidate.skill).await? {
            Some(Rollout { candidate: other, skill, .. }) if other != *id => {
                return Err(invalid!("{skill} already has the canary {other}; wait for it, or run `hivewright candidate reject {other}`").into());
            }
            Some(running) if running.phase == Phase::Canary => return Ok(()),
            _ => promotion::end_rollouts(&mut change.tx, id).await?,
        }
        let live = skills::live(&mut change.tx, &candidate.skill).await?;
        let (standing, grounds) = warrant.admit(&candidate, &live, actor)?;
        rollouts::begin(&mut change.tx, id, &live, phase, 0, standing).await?;
        let state =
            if phase == Phase::Held { CandidateState::AwaitingApproval } else { CandidateState::Canary };
        promotion::set_state(&mut change.tx, id, state).await?;
        let reason =
            format!("against {} version {}, {}: {grounds}", live.name, live.version, word(&standing));
        change.commit(actor, &format!("candidate.{}", word(&state)), id.as_str(), &reason).await
    }

    /// A change to a rollout that is still as it was read. Otherwise another process has decided first.
    async fn begin_if_unchanged(&self, rollout: &Rollout) -> Result<Option<AuditedTransaction>> {
        let mut change = self.begin_audited().await?;
        let same = query("SELECT 1 FROM rollouts WHERE id = $1 AND phase <> 'ended' AND widenings = $2");
        let same = same.bind(rollout.id.as_str()).bind(i64::from(rollout.widenings));
        Ok(same.fetch_optional(&mut change.tx).await?.map(|_| change))
    }

    pub async fn widen(&self, rollout: &Rollout, reason: &str) -> Result<()> {
        let Some(mut change) = self.begin_if_unchanged(rollout).await? else { return Ok(()) };
        let update = query("UPDATE rollouts SET widenings = widenings + 1 WHERE id = $1");
        update.bind(rollout.id.as_str()).execute(&mut change.tx).await?;
        change.commit(&Actor::Queen, "candidate.widened", rollout.candidate.as_str(), reason).await
    }

    /// A rollout asks once, whichever process gets there first.
    pub async fn ask_to_promote(&self, rollout: &Rollout, question: &Ask) -> Result<()> {
        let Some(mut change) = self.begin_if_unchanged(rollout).await? else { return Ok(()) };
        let asked = reviews::latest(&mut change.tx, &question.subject).await?;
        if asked.is_some_and(|asked| {
            asked.created_at >= rollout.started_at && asked.state != ReviewState::Withdrawn
        }) {
            return Ok(());
        }
        promotion::set_state(&mut change.tx, &rollout.candidate, CandidateState::AwaitingApproval).await?;
        let asked = reviews::ask(&mut change, question, &Actor::Queen).await?;
        // The rollout may have been begun by a machine whose clock is ahead.
        let after = query("UPDATE reviews SET created_at = $2 WHERE id = $1 AND created_at < $2")
            .bind(asked.id.as_str());
        after.bind(rollout.started_at.as_microsecond()).execute(&mut change.tx).await?;
        change.finish().await
    }

    pub async fn promote_rollout(&self, rollout: &Rollout, warrant: &Warrant, actor: &Actor) -> Result<()> {
        let Some(mut change) = self.begin_if_unchanged(rollout).await? else { return Ok(()) };
        promotion::promote(&mut change, &rollout.candidate, warrant, actor).await?;
        change.finish().await
    }

    /// Ends a rollout and leaves its candidate in `state`, with the live version as it is.
    pub async fn close_rollout(&self, rollout: &Rollout, state: CandidateState, reason: &str) -> Result<()> {
        let Some(mut change) = self.begin_if_unchanged(rollout).await? else { return Ok(()) };
        promotion::end_rollouts(&mut change.tx, &rollout.candidate).await?;
        promotion::set_state(&mut change.tx, &rollout.candidate, state).await?;
        let action = if rollout.phase == Phase::Watch { "kept".to_owned() } else { word(&state) };
        change.commit(&Actor::Queen, &format!("candidate.{action}"), rollout.candidate.as_str(), reason).await
    }

    /// Takes the candidate out of traffic, restores the version before it if it was promoted, and files the incident.
    pub async fn roll_back_rollout(&self, rollout: &Rollout, incident: &Incident) -> Result<()> {
        let Some(mut change) = self.begin_if_unchanged(rollout).await? else { return Ok(()) };
        let Rollout { id, candidate, skill, .. } = rollout;
        let file = query("UPDATE rollouts SET incident = $2 WHERE id = $1").bind(id.as_str());
        file.bind(serde_json::to_string(incident)?).execute(&mut change.tx).await?;
        promotion::end_rollouts(&mut change.tx, candidate).await?;
        if rollout.phase == Phase::Watch {
            let reason = format!("{candidate}: {}", incident.summary);
            promotion::roll_back(&mut change, skill, Some(rollout.base_version), &Actor::Queen, &reason)
                .await?;
            return change.finish().await;
        }
        promotion::set_state(&mut change.tx, candidate, CandidateState::RolledBack).await?;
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
