//! One round of evolution: Worm's search, then Queen's replay of its one finalist.

use hivewright_core::candidate::CandidateState;
use hivewright_core::case::Split;
use hivewright_core::gate::Verdict;
use hivewright_core::{CandidateId, invalid};
use hivewright_store::{Actor, Evolution, Version};

use crate::library::PLANNER;
use crate::ordered::shuffled;
use crate::purse::{EVOLUTION, Purse};
use crate::queen::Report;
use crate::worker::gradable;
use crate::worm::{self, Proposal};
use crate::{Colony, Result};

impl Colony {
    /// Looks for a better version of a skill and puts it to the gate. It promotes nothing. After an interruption it
    /// makes the same choices again, and so finds the replies that it has already paid for.
    pub async fn evolve(&self, name: &str) -> Result<Report> {
        let (version, host) = self.live(name).await?;
        let live = host.skill();
        self.held_out(live).await?;
        let cases = self.store.cases(name, Some(Split::Search)).await?;
        if gradable(cases.clone(), &live.grader).is_empty() {
            let remedy = format!("add 50 or more with `hivewright cases import {name} FILE`");
            return Err(invalid!("{name} has no search cases to learn from; {remedy}").into());
        }
        let evolution = self.store.begin_evolution(&version).await?;
        let account = evolution.id.as_str();
        if evolution.resumed {
            tracing::info!("Continuing an interrupted evolution; finished calls are not paid for again");
        }

        let finalist = match self.undecided_finalist(&evolution).await? {
            Some(id) => Ok(id),
            None => {
                // The search may use half of the budget, so that there is always some left for the proof.
                let limit = self.budgets.evolution.halved();
                let purse = Purse::daily(self).charging(EVOLUTION, account, limit).remembering(account);
                let cases = shuffled(cases, &format!("{}{}", version.digest, evolution.round));
                match worm::search(self, &purse, (&version, live), &host, &cases, limit.calls).await? {
                    Proposal::BlamePlanner => {
                        tracing::info!("The plans are at fault, so Worm turns to the planner");
                        let (base, planner) = self.live(PLANNER).await?;
                        let proposal =
                            worm::search(self, &purse, (&base, planner.skill()), &host, &cases, limit.calls)
                                .await?;
                        self.submit(proposal, &base, &evolution).await?
                    }
                    proposal => self.submit(proposal, &version, &evolution).await?,
                }
            }
        };
        let report = match finalist {
            Ok(id) => self.replay_charging(&id, account).await?,
            Err(summary) => Report {
                skill: version.name,
                verdict: Some(Verdict::Inconclusive),
                summary,
                spend: Some(self.store.spent(account).await?),
                ..Report::default()
            },
        };
        self.store.finish_evolution(&evolution.id).await?;
        Ok(report)
    }

    /// The finalist of an interrupted evolution, unless a person has turned it down since.
    async fn undecided_finalist(&self, evolution: &Evolution) -> Result<Option<CandidateId>> {
        let Some(id) = &evolution.candidate else { return Ok(None) };
        let state = self.store.candidate(id).await?.state;
        Ok((!matches!(state, CandidateState::Rejected | CandidateState::RolledBack)).then(|| id.clone()))
    }

    /// The finalist as a stored candidate, or the reason that there is none.
    async fn submit(
        &self,
        proposal: Proposal,
        version: &Version,
        evolution: &Evolution,
    ) -> Result<std::result::Result<CandidateId, String>> {
        let (skill, rationale) = match proposal {
            Proposal::Finalist(skill, rationale) => (skill, rationale),
            Proposal::BlamePlanner => return Ok(Err("The plans are at fault.".to_owned())),
            Proposal::Nothing(reason) => return Ok(Err(reason)),
        };
        tracing::info!("Finalist: {}", rationale.changes.join("; "));
        let candidate = self.store.propose(version, &skill, &[], Some(&rationale), &Actor::Worm).await?;
        self.store.set_finalist(&evolution.id, &candidate.id).await?;
        Ok(Ok(candidate.id))
    }
}
