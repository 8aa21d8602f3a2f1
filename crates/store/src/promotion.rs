//! Deciding on candidates, making them live and rolling them back. Each change spans skills, candidates and rollouts.

use hivewright_core::canary::Phase;
use hivewright_core::candidate::CandidateState;
use hivewright_core::gate::Proof;
use hivewright_core::text::word;
use hivewright_core::{CandidateId, invalid};

use crate::audit::AuditedTransaction;
use crate::sql::{Connection, query};
use crate::{
    Actor, Candidate, Result, Rollout, Standing, Store, Version, candidates, reviews, rollouts, skills,
};

/// The only two grounds on which a version goes live.
#[derive(Debug, Clone)]
pub enum Warrant {
    /// The gate's proof, with a summary of the evidence for the audit log.
    Proof(Proof, String),
    /// A person's reason for doing without.
    Override(String),
}

impl Warrant {
    /// The standing that this gives `candidate` as the successor of `live`, and the grounds for the audit log.
    pub(crate) fn admit(
        &self,
        candidate: &Candidate,
        live: &Version,
        actor: &Actor,
    ) -> Result<(Standing, &str)> {
        let id = &candidate.id;
        match self {
            Self::Proof(proof, evidence)
                if candidate.state.may_use_proof() && proof.covers(&live.digest, &candidate.digest) =>
            {
                Ok((Standing::Proven, evidence))
            }
            Self::Proof(..) => {
                let name = &live.name;
                let number = live.version;
                Err(invalid!("{id} is not validated against {name}'s live version {number}; run `hivewright candidate replay {id}`").into())
            }
            Self::Override(reason) if matches!(actor, Actor::Person(_)) && !reason.trim().is_empty() => {
                Ok((Standing::Unproven, reason))
            }
            Self::Override(_) => Err(invalid!("an override needs a person, and their reason").into()),
        }
    }
}

pub(crate) async fn set_state(
    connection: &mut Connection,
    id: &CandidateId,
    state: CandidateState,
) -> Result<()> {
    let update = query("UPDATE candidates SET state = $1 WHERE id = $2");
    update.bind(word(&state)).bind(id.as_str()).execute(connection).await?;
    Ok(())
}

/// Ends whatever is under way for a candidate, with the question that it may have put to a person.
pub(crate) async fn end_rollouts(connection: &mut Connection, id: &CandidateId) -> Result<()> {
    let update = query("UPDATE rollouts SET phase = 'ended' WHERE candidate_id = $1").bind(id.as_str());
    update.execute(connection).await?;
    reviews::withdraw(connection, id.as_str()).await
}

/// Ends a skill's rollouts, which mean nothing once its live version has changed.
async fn end_stale_rollouts(change: &mut AuditedTransaction, skill: &str) -> Result<()> {
    if let Some(Rollout { candidate, .. }) = rollouts::canary_of(&mut change.tx, skill).await? {
        end_rollouts(&mut change.tx, &candidate).await?;
        set_state(&mut change.tx, &candidate, CandidateState::Inconclusive).await?;
        change
            .add_entry(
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

/// Makes a candidate live, and starts the watch over it.
pub(crate) async fn promote(
    change: &mut AuditedTransaction,
    id: &CandidateId,
    warrant: &Warrant,
    actor: &Actor,
) -> Result<Version> {
    let candidate = candidates::load_open(&mut change.tx, id).await?;
    let live = skills::live(&mut change.tx, &candidate.skill).await?;
    let (standing, grounds) = warrant.admit(&candidate, &live, actor)?;
    let origin = Some((live.version, id));
    let version = skills::go_live(&mut change.tx, &live.name, &candidate.digest, standing, origin).await?;
    set_state(&mut change.tx, id, CandidateState::Promoted).await?;
    let reason = format!("{} version {}, {}: {grounds}", live.name, version.version, word(&standing));
    change.add_entry(actor, "candidate.promoted", id.as_str(), &reason).await?;
    end_rollouts(&mut change.tx, id).await?;
    end_stale_rollouts(change, &live.name).await?;
    rollouts::begin(&mut change.tx, id, &live, Phase::Watch, version.version, standing).await?;
    Ok(version)
}

pub(crate) async fn roll_back(
    change: &mut AuditedTransaction,
    name: &str,
    to: Option<u32>,
    actor: &Actor,
    reason: &str,
) -> Result<Version> {
    let mut current = skills::live(&mut change.tx, name).await?;
    let from = current.version;
    loop {
        let parent = current.parent.ok_or_else(|| match to {
            Some(to) => {
                invalid!("version {to} is not among those that led to {name}'s live version {from}")
            }
            None => invalid!("{name} is at its first version, so there is nothing to roll back"),
        })?;
        let withdraw = query("UPDATE candidates SET state = 'rolled_back' WHERE id = $1");
        withdraw.bind(current.candidate.as_ref().map(CandidateId::as_str)).execute(&mut change.tx).await?;
        current = skills::numbered(&mut change.tx, name, parent).await?;
        if to.is_none_or(|to| to == parent) {
            break;
        }
    }
    skills::set_live_version(&mut change.tx, name, current.version.into()).await?;
    let reason = format!("from version {from} to {}: {reason}", current.version);
    change.add_entry(actor, "skill.rollback", name, &reason).await?;
    end_stale_rollouts(change, name).await?;
    Ok(current)
}

impl Store {
    /// Records the gate's verdict or a person's rejection. Neither makes anything live, and a rejection ends a canary.
    pub async fn decide(
        &self,
        id: &CandidateId,
        state: CandidateState,
        actor: &Actor,
        reason: &str,
    ) -> Result<()> {
        let mut change = self.begin_audited().await?;
        if candidates::load_open(&mut change.tx, id).await?.state.is_rolling_out() && *actor == Actor::Queen {
            return Ok(());
        }
        end_rollouts(&mut change.tx, id).await?;
        set_state(&mut change.tx, id, state).await?;
        change.commit(actor, &format!("candidate.{}", word(&state)), id.as_str(), reason).await
    }

    pub async fn promote(&self, id: &CandidateId, warrant: &Warrant, actor: &Actor) -> Result<Version> {
        let mut change = self.begin_audited().await?;
        let version = promote(&mut change, id, warrant, actor).await?;
        change.finish().await?;
        Ok(version)
    }

    /// Makes the version before the live one live again, or the earlier version `to`. Nothing is deleted.
    pub async fn roll_back(
        &self,
        name: &str,
        to: Option<u32>,
        actor: &Actor,
        reason: &str,
    ) -> Result<Version> {
        let mut change = self.begin_audited().await?;
        let restored = roll_back(&mut change, name, to, actor, reason).await?;
        change.finish().await?;
        Ok(restored)
    }
}
