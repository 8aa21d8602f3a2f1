//! Deciding on candidates, making them live and rolling them back. Each change spans skills, candidates and rollouts.

use hivewright_core::canary::Phase;
use hivewright_core::gate::{Proof, Verdict};
use hivewright_core::lifecycle::{CandidateState, Event, Expected, Grounds};
use hivewright_core::text::word;
use hivewright_core::{CandidateId, Digest, invalid};

use crate::audit::AuditedTransaction;
use crate::sql::{Connection, query};
use crate::{
    Actor, Candidate, Result, Rollout, Standing, Store, Version, approvals, candidates, rollouts, skills,
};

/// The only two grounds on which a version goes live.
#[derive(Debug, Clone)]
pub enum Warrant {
    /// The gate's proof, with a summary of the evidence for the audit log.
    Proof(Proof, String),
    /// A person's reason for doing without.
    Override(String),
}

/// What a warrant allows.
pub(crate) struct Admission<'a> {
    pub(crate) grounds: Grounds,
    pub(crate) standing: Standing,
    /// For the audit log.
    pub(crate) evidence: &'a str,
}

impl Warrant {
    /// Checks that this lets `subject`, whose content is `candidate`, follow `live`.
    pub(crate) fn admit(
        &self,
        subject: &str,
        live: &Digest,
        candidate: &Digest,
        actor: &Actor,
    ) -> Result<Admission<'_>> {
        match self {
            Self::Proof(proof, evidence) if proof.covers(live, candidate) => {
                Ok(Admission { grounds: Grounds::Proof, standing: Standing::Proven, evidence })
            }
            Self::Proof(..) => {
                Err(invalid!("{subject} was not tested against the version that is live now; test it again")
                    .into())
            }
            Self::Override(reason) if matches!(actor, Actor::Person(_)) && !reason.trim().is_empty() => {
                Ok(Admission { grounds: Grounds::Override, standing: Standing::Unproven, evidence: reason })
            }
            Self::Override(_) => Err(invalid!("an override needs a person, and their reason").into()),
        }
    }
}

pub(crate) async fn load_expected(
    connection: &mut Connection,
    id: &CandidateId,
    expected: Expected,
) -> Result<(Candidate, Version)> {
    let candidate = candidates::load(connection, id).await?;
    let live = skills::live(connection, &candidate.skill).await?;
    expected.check_state(id.as_str(), candidate.state)?;
    expected.check_version(&live.name, live.version)?;
    Ok((candidate, live))
}

/// Ends whatever is under way for a candidate, with the question that it may have put to a person.
pub(crate) async fn end_rollouts(connection: &mut Connection, id: &CandidateId) -> Result<()> {
    let update = query("UPDATE rollouts SET phase = 'ended' WHERE candidate_id = $1").bind(id.as_str());
    update.execute(connection).await?;
    approvals::withdraw(connection, id.as_str()).await
}

/// Ends a skill's rollouts, which mean nothing once its live version has changed.
async fn end_stale_rollouts(change: &mut AuditedTransaction, skill: &str) -> Result<()> {
    if let Some(Rollout { candidate, .. }) = rollouts::canary_of(&mut change.tx, skill).await? {
        end_rollouts(&mut change.tx, &candidate).await?;
        candidates::apply(&mut change.tx, &candidate, Event::Lapse).await?;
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
    expected: Expected,
    actor: &Actor,
) -> Result<Version> {
    let (candidate, live) = load_expected(&mut change.tx, id, expected).await?;
    let Admission { grounds, standing, evidence } =
        warrant.admit(id.as_str(), &live.digest, &candidate.digest, actor)?;
    candidates::apply(&mut change.tx, id, Event::Promote(grounds)).await?;
    let origin = Some((live.version, id));
    let version = skills::go_live(&mut change.tx, &live.name, &candidate.digest, standing, origin).await?;
    let reason = format!("{} version {}, {}: {evidence}", live.name, version.version, word(&standing));
    change.add_entry(actor, "candidate.promoted", id.as_str(), &reason).await?;
    end_rollouts(&mut change.tx, id).await?;
    end_stale_rollouts(change, &live.name).await?;
    rollouts::begin(&mut change.tx, id, &live, Phase::Watch, version.version, standing).await?;
    Ok(version)
}

async fn reopen(connection: &mut Connection, id: &CandidateId, verdict: Option<Verdict>) -> Result<()> {
    for event in [Event::Reopen].into_iter().chain(verdict.map(Event::Replayed)) {
        candidates::apply(connection, id, event).await?;
    }
    Ok(())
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
        if let Some(candidate) = &current.candidate {
            candidates::note_decision(&mut change.tx, candidate, actor, reason).await?;
            candidates::apply(&mut change.tx, candidate, Event::RollBack).await?;
        }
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
    /// Records the gate's verdict, which makes nothing live. A decision made since the replay began, when the
    /// candidate was in the state `began_in`, stands. So does a person's rejection.
    pub async fn record_verdict(
        &self,
        id: &CandidateId,
        verdict: Verdict,
        began_in: CandidateState,
        evidence: &str,
    ) -> Result<()> {
        let mut change = self.begin_audited().await?;
        let candidate = candidates::load(&mut change.tx, id).await?;
        if candidate.state != began_in || candidate.is_rejected_by_person() {
            return Ok(());
        }
        match candidates::apply(&mut change.tx, id, Event::Replayed(verdict)).await? {
            CandidateState::Canary | CandidateState::AwaitingApproval => Ok(()),
            state => {
                change
                    .commit(&Actor::Queen, &format!("candidate.{}", word(&state)), id.as_str(), evidence)
                    .await
            }
        }
    }

    /// A candidate and its skill's live version, if both are as `expected`.
    pub async fn candidate_as_expected(
        &self,
        id: &CandidateId,
        expected: Expected,
    ) -> Result<(Candidate, Version)> {
        load_expected(&mut self.pool(), id, expected).await
    }

    /// Turns a candidate down, and ends its canary.
    pub async fn reject(
        &self,
        id: &CandidateId,
        expected: Expected,
        actor: &Actor,
        reason: &str,
    ) -> Result<()> {
        let mut change = self.begin_audited().await?;
        load_expected(&mut change.tx, id, expected).await?;
        candidates::note_decision(&mut change.tx, id, actor, reason).await?;
        candidates::apply(&mut change.tx, id, Event::Reject).await?;
        end_rollouts(&mut change.tx, id).await?;
        change.commit(actor, "candidate.rejected", id.as_str(), reason).await
    }

    /// Takes back a rejection or a rollback. What a person rejected stands as the gate had left it, and anything else
    /// waits for a replay.
    pub async fn reopen(
        &self,
        id: &CandidateId,
        expected: Expected,
        actor: &Actor,
        reason: &str,
    ) -> Result<()> {
        let mut change = self.begin_audited().await?;
        let (candidate, _) = load_expected(&mut change.tx, id, expected).await?;
        let verdict = match candidate.decision.map(|decision| decision.was) {
            Some(CandidateState::Validated) => Some(Verdict::Passed),
            Some(CandidateState::Inconclusive) => Some(Verdict::Inconclusive),
            _ => None,
        };
        reopen(&mut change.tx, id, verdict).await?;
        change.commit(actor, "candidate.reopened", id.as_str(), reason).await
    }

    /// Makes a candidate that was rolled back live again, unless `seen` is no longer the live version.
    pub async fn restore_candidate(
        &self,
        id: &CandidateId,
        warrant: &Warrant,
        seen: Option<u32>,
        actor: &Actor,
    ) -> Result<Version> {
        let mut change = self.begin_audited().await?;
        load_expected(
            &mut change.tx,
            id,
            Expected { state: Some(CandidateState::RolledBack), version: seen },
        )
        .await?;
        reopen(&mut change.tx, id, matches!(warrant, Warrant::Proof(..)).then_some(Verdict::Passed)).await?;
        let version = promote(&mut change, id, warrant, Expected::default(), actor).await?;
        change.finish().await?;
        Ok(version)
    }

    pub async fn promote(
        &self,
        id: &CandidateId,
        warrant: &Warrant,
        expected: Expected,
        actor: &Actor,
    ) -> Result<Version> {
        let mut change = self.begin_audited().await?;
        let version = promote(&mut change, id, warrant, expected, actor).await?;
        change.finish().await?;
        Ok(version)
    }

    /// Makes the version before the live one live again, or the earlier version `to`. Nothing is deleted.
    pub async fn roll_back(
        &self,
        name: &str,
        to: Option<u32>,
        expected: Expected,
        actor: &Actor,
        reason: &str,
    ) -> Result<Version> {
        let mut change = self.begin_audited().await?;
        expected.check_version(name, skills::live(&mut change.tx, name).await?.version)?;
        let restored = roll_back(&mut change, name, to, actor, reason).await?;
        change.finish().await?;
        Ok(restored)
    }
}
