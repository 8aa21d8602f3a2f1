//! Promoting a candidate, starting its canary, and saying what its evidence allows.

use hivewright_core::canary::{Phase, Policy};
use hivewright_core::gate::Verdict;
use hivewright_core::lifecycle::{CandidateState, Conflict, Event, Expected, Grounds};
use hivewright_core::{CandidateId, invalid};
use hivewright_store::{Actor, Candidate, Standing, Store, Version, Warrant};

use super::report::{Report, report};
use super::serving::{ServedVersion, ServingModels};
use super::warrant::{Unproven, proof};
use crate::Result;
use crate::planner::Target;

/// Decides from what is stored. It knows the models' names, and can call none.
#[derive(Clone)]
pub struct Queen<'a> {
    pub store: &'a Store,
    pub policy: &'a Policy,
    pub serving: ServingModels,
}

impl Queen<'_> {
    /// A person's approval. A candidate with a proof for these models goes live as proven; any other needs
    /// `override_reason`.
    pub async fn promote(
        &self,
        id: &CandidateId,
        override_reason: Option<&str>,
        expected: Expected,
        person: &Actor,
    ) -> Result<Version> {
        let warrant = self.warrant(id, override_reason, expected).await?;
        Ok(self.store.promote(id, &warrant, expected, person).await?)
    }

    /// Gives a candidate its first slice of live traffic, on the same terms.
    pub async fn start_canary(
        &self,
        id: &CandidateId,
        override_reason: Option<&str>,
        expected: Expected,
        actor: &Actor,
    ) -> Result<Report> {
        let (candidate, _) = self.store.candidate_as_expected(id, expected).await?;
        if Target::of(&candidate.skill) == Target::Planner {
            return Err(invalid!(
                "the planner has no traffic of its own for a canary; run `hivewright candidate promote {id}`"
            )
            .into());
        }
        if candidate.state != CandidateState::Canary {
            let warrant = self.warrant(id, override_reason, expected).await?;
            self.store.start_canary(id, Phase::Canary, &warrant, expected, actor).await?;
        }
        self.report(id).await
    }

    /// Makes a candidate that was rolled back live again, unless `seen` is no longer the live version. It is proven only
    /// if it was so before, a person rolled it back, and its proof still holds. Otherwise it needs a `reason`.
    pub async fn restore(
        &self,
        id: &CandidateId,
        reason: Option<&str>,
        seen: Option<u32>,
        person: &Actor,
    ) -> Result<Version> {
        let expected = Expected { state: Some(CandidateState::RolledBack), version: seen };
        let (candidate, _) = self.store.candidate_as_expected(id, expected).await?;
        let last_live = self
            .store
            .history(&candidate.skill)
            .await?
            .into_iter()
            .rfind(|it| it.candidate.as_ref() == Some(id));
        let was_proven =
            candidate.decision.is_some() && last_live.is_some_and(|it| it.standing == Standing::Proven);
        let validated = Candidate { state: CandidateState::Validated, ..candidate };
        let warrant = proof(self.store, &self.serving, &validated).await?.ok().filter(|_| was_proven);
        let warrant = warrant.or(reason.map(|reason| Warrant::Override(reason.to_owned())));
        let warrant = warrant.ok_or_else(|| {
            invalid!("it has no proof that still holds; give a reason to restore it as unproven")
        })?;
        Ok(self.store.restore_candidate(id, &warrant, seen, person).await?)
    }

    /// Puts a validated candidate to a person before it meets any traffic.
    pub(crate) async fn hold(&self, id: &CandidateId, expected: Expected) -> Result<()> {
        let warrant = self.warrant(id, None, expected).await?;
        Ok(self.store.start_canary(id, Phase::Held, &warrant, expected, &Actor::Queen).await?)
    }

    async fn warrant(
        &self,
        id: &CandidateId,
        override_reason: Option<&str>,
        expected: Expected,
    ) -> Result<Warrant> {
        // The store checks again when it commits. This way, what has changed is named before what follows from it.
        let (candidate, _) = self.store.candidate_as_expected(id, expected).await?;
        candidate.after(Event::Promote(Grounds::Override))?;
        match (proof(self.store, &self.serving, &candidate).await?, override_reason) {
            (Ok(proof), _) => Ok(proof),
            (Err(_), Some(reason)) => Ok(Warrant::Override(reason.to_owned())),
            (Err(_), None) if candidate.is_rejected_by_person() => Err(rejected(&candidate).into()),
            (Err(why), None) => {
                Err(Conflict::Unproven { subject: id.to_string(), why: why.to_string() }.into())
            }
        }
    }

    /// The report on a candidate's latest replay, and whether its proof holds for these models.
    pub async fn report(&self, id: &CandidateId) -> Result<Report> {
        let candidate = self.store.candidate(id).await?;
        let mut report = report(self.store, &candidate).await?;
        let stale = match proof(self.store, &self.serving, &candidate).await? {
            Err(why @ (Unproven::OtherModel(_) | Unproven::OtherChecks)) => Some(why.to_string()),
            Err(Unproven::Outdated(live)) if report.verdict == Some(Verdict::Passed) => {
                Some(match report.compared_with.filter(|then| *then != live) {
                    Some(then) => format!("was compared with version {then}, and version {live} is live now"),
                    None => Unproven::Outdated(live).to_string(),
                })
            }
            _ => None,
        };
        if let Some(why) = stale {
            report.summary += &format!(" It {why}, so it needs a new replay.");
            report.needs_replay = true;
        }
        Ok(report)
    }

    /// `version`, marked unproven if its proof was made on another model than serves it.
    pub async fn served(&self, version: Version) -> Result<ServedVersion> {
        self.serving.served(self.store, version).await
    }

    pub async fn all_served(&self, versions: Vec<Version>) -> Result<Vec<ServedVersion>> {
        let mut served = Vec::with_capacity(versions.len());
        for version in versions {
            served.push(self.served(version).await?);
        }
        Ok(served)
    }
}

fn rejected(Candidate { id, state, .. }: &Candidate) -> Conflict {
    let remedy = format!(", by a person; `hivewright candidate reopen {id}` takes that back");
    Conflict::Transition { subject: id.to_string(), state: *state, remedy }
}
