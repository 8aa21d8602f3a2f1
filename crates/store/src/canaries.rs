//! Moving a rollout on: starting a canary, widening it, asking a person, and ending it or the watch that follows.

use hivewright_core::canary::Phase;
use hivewright_core::lifecycle::{Event, Expected};
use hivewright_core::text::word;
use hivewright_core::{CandidateId, invalid};

use crate::audit::AuditedTransaction;
use crate::promotion::Admission;
use crate::sql::query;
use crate::{
    Actor, ApprovalRequest, ApprovalState, Incident, Result, Rollout, Store, Warrant, approvals, candidates,
    promotion, rollouts,
};

impl Store {
    /// Gives a candidate its first slice of traffic or, in the phase `Held`, has it wait for a person with none.
    /// A skill has one canary at a time. Starting the one that runs changes nothing.
    pub async fn start_canary(
        &self,
        id: &CandidateId,
        phase: Phase,
        warrant: &Warrant,
        expected: Expected,
        actor: &Actor,
    ) -> Result<()> {
        let mut change = self.begin_audited().await?;
        let (candidate, live) = promotion::load_expected(&mut change.tx, id, expected).await?;
        match rollouts::canary_of(&mut change.tx, &candidate.skill).await? {
            Some(Rollout { candidate: other, skill, .. }) if other != *id => {
                return Err(invalid!("{skill} already has the canary {other}; wait for it, or run `hivewright candidate reject {other}`").into());
            }
            Some(running) if running.phase == Phase::Canary => return Ok(()),
            _ => promotion::end_rollouts(&mut change.tx, id).await?,
        }
        let Admission { grounds, standing, evidence } =
            warrant.admit(id.as_str(), &live.digest, &candidate.digest, actor)?;
        let event = if phase == Phase::Held { Event::AskApproval } else { Event::StartCanary(grounds) };
        let state = candidates::apply(&mut change.tx, id, event).await?;
        rollouts::begin(&mut change.tx, id, &live, phase, 0, standing).await?;
        let reason =
            format!("against {} version {}, {}: {evidence}", live.name, live.version, word(&standing));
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
    pub async fn ask_to_promote(&self, rollout: &Rollout, question: &ApprovalRequest) -> Result<()> {
        let Some(mut change) = self.begin_if_unchanged(rollout).await? else { return Ok(()) };
        let asked = approvals::latest(&mut change.tx, &question.subject).await?;
        if asked.is_some_and(|asked| {
            asked.created_at >= rollout.started_at && asked.state != ApprovalState::Withdrawn
        }) {
            return Ok(());
        }
        candidates::apply(&mut change.tx, &rollout.candidate, Event::AskApproval).await?;
        let asked = approvals::ask(&mut change, question, &Actor::Queen).await?;
        // The rollout may have been begun by a machine whose clock is ahead.
        let after = query("UPDATE approvals SET created_at = $2 WHERE id = $1 AND created_at < $2")
            .bind(asked.id.as_str());
        after.bind(rollout.started_at.as_microsecond()).execute(&mut change.tx).await?;
        change.finish().await
    }

    pub async fn promote_rollout(&self, rollout: &Rollout, warrant: &Warrant, actor: &Actor) -> Result<()> {
        let Some(mut change) = self.begin_if_unchanged(rollout).await? else { return Ok(()) };
        promotion::promote(&mut change, &rollout.candidate, warrant, Expected::default(), actor).await?;
        change.finish().await
    }

    /// Ends a rollout, with the live version as it is. A watch ends with no `event`, since its candidate stays promoted.
    pub async fn close_rollout(&self, rollout: &Rollout, event: Option<Event>, reason: &str) -> Result<()> {
        let Some(mut change) = self.begin_if_unchanged(rollout).await? else { return Ok(()) };
        promotion::end_rollouts(&mut change.tx, &rollout.candidate).await?;
        let action = match event {
            Some(event) => word(&candidates::apply(&mut change.tx, &rollout.candidate, event).await?),
            None => "kept".to_owned(),
        };
        change.commit(&Actor::Queen, &format!("candidate.{action}"), rollout.candidate.as_str(), reason).await
    }

    /// Takes the candidate out of traffic, restores the version before it if it was promoted, and files the incident.
    pub async fn roll_back_rollout(&self, rollout: &Rollout, incident: &Incident) -> Result<()> {
        let Some(mut change) = self.begin_if_unchanged(rollout).await? else { return Ok(()) };
        let Rollout { id, candidate, skill, .. } = rollout;
        rollouts::file_incident(&mut change.tx, id, incident).await?;
        promotion::end_rollouts(&mut change.tx, candidate).await?;
        if rollout.phase == Phase::Watch {
            let reason = format!("{candidate}: {}", incident.summary);
            promotion::roll_back(&mut change, skill, Some(rollout.base_version), &Actor::Queen, &reason)
                .await?;
            return change.finish().await;
        }
        candidates::apply(&mut change.tx, candidate, Event::RollBack).await?;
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
