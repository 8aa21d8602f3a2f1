//! One round of evolution: Worm's search, then Queen's replay of its one finalist.

use hivewright_core::candidate::CandidateState;
use hivewright_core::case::{Case, Split};
use hivewright_core::gate::Verdict;
use hivewright_core::skill::Prompter;
use hivewright_core::{CandidateId, invalid};
use hivewright_store::strategies::{Archived, Round};
use hivewright_store::{Actor, Evolution, Version};

use crate::library::PLANNER;
use crate::ordered::shuffled;
use crate::purse::{EVOLUTION, Purse};
use crate::queen::Report;
use crate::worker::gradable;
use crate::worm::{self, Memory, Proposal, Quest};
use crate::{Colony, Error, Result, meta};

/// A stored candidate, or the reason that there is none.
type Finalist = std::result::Result<CandidateId, String>;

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
                match self.search(&version, &host, cases, &evolution).await {
                    // The stored replies are the trouble, so going on from them would fail in the same way.
                    Err(error @ Error::Ungraded(_)) => {
                        self.store.finish_evolution(&evolution.id).await?;
                        return Err(error);
                    }
                    found => found?,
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

    async fn search(
        &self,
        version: &Version,
        host: &Prompter,
        cases: Vec<Case>,
        evolution: &Evolution,
    ) -> Result<Finalist> {
        // The search may use half of the budget, so that there is always some left for the proof.
        let limit = self.budgets.evolution.halved();
        let account = evolution.id.as_str();
        let purse = Purse::daily(self).charging(EVOLUTION, account, limit).remembering(account);
        let mut cases = shuffled(cases, &format!("{}{}", version.digest, evolution.round));
        // What people have remarked on is studied first, however rare it is.
        cases.sort_by_key(|case| case.note.is_none());
        let (strategy_version, strategy) = meta::live(&self.store).await?;
        let round = evolution.round;
        let calls = limit.calls;
        let quest = Quest {
            base: version,
            live: host.skill(),
            host,
            cases: &cases,
            strategy: &strategy,
            round,
            calls,
        };
        let mut base = version.clone();
        let mut memory = Memory::of(&self.store, &version.name).await?;
        let mut found = worm::search(self, &purse, quest, &memory).await?;
        if matches!(found.proposal, Proposal::BlamePlanner) {
            tracing::info!("The plans are at fault, so Worm turns to the planner");
            let planner;
            (base, planner) = self.live(PLANNER).await?;
            memory = Memory::of(&self.store, PLANNER).await?;
            found =
                worm::search(self, &purse, Quest { base: &base, live: planner.skill(), ..quest }, &memory)
                    .await?;
        }
        let finalist = self.submit(&found.proposal, &base, evolution).await?;
        // A skill with nothing to mend says nothing about the strategy.
        if !matches!(found.proposal, Proposal::Flawless(_)) {
            let best = found.variants.first().filter(|_| finalist.is_ok());
            let live = found.variants.last();
            let known = memory.archive.iter().filter(|known| known.base == base.digest);
            let record = known.fold(0.0, |record: f64, known| record.max(known.gain));
            let round = Round {
                skill: version.name.clone(),
                round,
                strategy: strategy_version.version,
                variants: found.variants.len().saturating_sub(1),
                live_score: live.map(Archived::score),
                best_score: best.or(live).map(Archived::score),
                gain: best.map_or(0.0, |best| (best.gain - record).max(0.0)),
                operator: best.and_then(|best| best.operator),
                spend: self.store.spent(account).await?,
                studied: false,
            };
            self.store
                .record_round(&evolution.id, &round, (&base.name, &found.variants), &found.insights)
                .await?;
        }
        Ok(finalist)
    }

    /// The finalist of an interrupted evolution, unless a person has decided on it since.
    async fn undecided_finalist(&self, evolution: &Evolution) -> Result<Option<CandidateId>> {
        let Some(id) = &evolution.candidate else { return Ok(None) };
        let state = self.store.candidate(id).await?.state;
        Ok((!matches!(
            state,
            CandidateState::Rejected | CandidateState::Promoted | CandidateState::RolledBack
        ))
        .then(|| id.clone()))
    }

    async fn submit(
        &self,
        proposal: &Proposal,
        version: &Version,
        evolution: &Evolution,
    ) -> Result<Finalist> {
        let (skill, rationale) = match proposal {
            Proposal::Finalist(skill, rationale) => (skill, rationale),
            Proposal::BlamePlanner => return Ok(Err("The plans are at fault.".to_owned())),
            Proposal::Flawless(cases) => {
                return Ok(Err(format!("The live version got all {cases} search cases that it ran right.")));
            }
            Proposal::OutOfBudget => {
                return Ok(Err(
                    "The evolution's budget ran out before any variants were compared.".to_owned()
                ));
            }
            Proposal::Nothing(reason) => return Ok(Err(reason.clone())),
        };
        tracing::info!("Finalist: {}", rationale.changes.join("; "));
        let candidate = self.store.propose(version, skill, &[], Some(rationale), &Actor::Worm).await?;
        self.store.set_finalist(&evolution.id, &candidate.id).await?;
        Ok(Ok(candidate.id))
    }
}
