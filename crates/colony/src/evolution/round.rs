//! One round, and what is done about its verdict. The command line, the library and the loop all come through here.

use std::pin::Pin;

use hivewright_core::budget::Limit;
use hivewright_core::case::Split;
use hivewright_core::gate::Verdict;
use hivewright_core::lifecycle::{CandidateState, Expected};
use hivewright_core::{CandidateId, invalid};
use hivewright_store::{Actor, Store, Version};

use super::lock::RoundLocks;
use super::search::Searcher;
use crate::meta::Meta;
use crate::planner::Target;
use crate::queen::{Queen, Replayer, Report};
use crate::versions::Versions;
use crate::{Error, Result};

/// What to do with a candidate that passes.
#[derive(Debug, Clone, Copy)]
pub enum OnPass<'a> {
    /// Leave it for a person.
    Report,
    /// Make it live in this person's name, unless it is worse on some label or field, which they have yet to see.
    Promote(&'a Actor),
    /// Start its canary, or put it to a person if it changes more than wording and examples.
    RollOut,
}

#[derive(Debug, Clone)]
pub struct RoundOutcome {
    pub report: Report,
    pub promoted: Option<Version>,
}

pub struct Evolution<'a> {
    pub(crate) store: &'a Store,
    pub(crate) versions: Versions<'a>,
    pub(crate) locks: RoundLocks<'a>,
    pub(crate) searcher: Searcher<'a>,
    pub(crate) replayer: Replayer<'a>,
    pub(crate) queen: Queen<'a>,
    pub(crate) meta: Meta<'a>,
    /// One round's budget.
    pub(crate) limit: Limit,
}

impl Evolution<'_> {
    /// Looks for a better version of a skill, puts it to the gate, and acts on the verdict. After an interruption it
    /// makes the same choices again, and so finds the replies that it has already paid for.
    pub async fn round(&self, skill: &str, on_pass: OnPass<'_>) -> Result<RoundOutcome> {
        self.exclusively(skill, Box::pin(self.run_round(skill, on_pass, self.limit))).await
    }

    /// `work` is boxed because an unoptimised build keeps a copy of a future on the stack at each call that passes it on.
    pub(super) async fn exclusively<T>(
        &self,
        skill: &str,
        work: Pin<Box<impl Future<Output = Result<T>>>>,
    ) -> Result<T> {
        // A name that is no skill's gets no lock.
        self.versions.live(skill).await?;
        self.locks.holding(skill, work).await
    }

    /// The caller holds the skill's lock.
    pub(super) async fn run_round(
        &self,
        skill: &str,
        on_pass: OnPass<'_>,
        limit: Limit,
    ) -> Result<RoundOutcome> {
        let report = Box::pin(self.search_and_replay(skill, limit)).await?;
        self.act_on(report, on_pass).await
    }

    pub(super) async fn act_on(&self, mut report: Report, on_pass: OnPass<'_>) -> Result<RoundOutcome> {
        let mut promoted = None;
        let validated = Some(CandidateState::Validated);
        if let Some(id) = report.id.as_ref().filter(|_| report.state == validated) {
            let expected = Expected { state: validated, version: None };
            match on_pass {
                OnPass::Report => {}
                OnPass::Promote(_) if !report.regressions.is_empty() => {}
                OnPass::Promote(person) => {
                    promoted = Some(self.queen.promote(id, None, expected, person).await?);
                    report.state = Some(CandidateState::Promoted);
                }
                OnPass::RollOut if self.may_meet_users(&report).await? => {
                    self.queen.start_canary(id, None, expected, &Actor::Queen).await?;
                }
                OnPass::RollOut => self.queen.hold(id, expected).await?,
            }
        }
        Ok(RoundOutcome { report, promoted })
    }

    /// Only a change of a skill's wording or examples does so without a person's say.
    async fn may_meet_users(&self, report: &Report) -> Result<bool> {
        Ok(report.risks.is_empty()
            && Target::of(&report.skill) == Target::Skill
            && !self.store.is_paused().await?)
    }

    async fn search_and_replay(&self, name: &str, limit: Limit) -> Result<Report> {
        let (version, live) = self.versions.live(name).await?;
        let held_out = self.replayer.held_out(live.skill()).await?;
        let cases = self.store.cases(name, Some(Split::Search)).await?;
        if !cases.iter().any(|case| case.check(&live.skill().grader).is_ok()) {
            let remedy = format!("add 50 or more with `hivewright cases import {name} FILE`");
            return Err(invalid!("{name} has no search cases to learn from; {remedy}").into());
        }
        let evolution = self.store.begin_evolution(&version).await?;
        let account = evolution.id.as_str();
        if evolution.resumed {
            tracing::info!("Continuing an interrupted evolution; finished calls are not paid for again");
        }

        let finalist = match self.undecided(evolution.candidate.as_ref()).await? {
            Some(id) => Ok(id),
            // The search may use half of the budget, so that there is always some left for the proof.
            None => match Box::pin(self.searcher.search(&version, &live, cases, &evolution, limit.halved()))
                .await
            {
                // The stored replies are the trouble, so going on from them would fail in the same way.
                Err(error @ Error::Ungraded(_)) => {
                    self.store.finish_evolution(&evolution.id).await?;
                    return Err(error);
                }
                found => found?,
            },
        };
        let report = match finalist {
            Ok(id) => Box::pin(self.replayer.replay_on(&id, held_out, account, limit)).await?,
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

    /// The finalist of an interrupted evolution, unless a person has decided on it since.
    async fn undecided(&self, finalist: Option<&CandidateId>) -> Result<Option<CandidateId>> {
        let Some(id) = finalist else { return Ok(None) };
        let state = self.store.candidate(id).await?.state;
        let is_decided =
            matches!(state, CandidateState::Rejected | CandidateState::Promoted | CandidateState::RolledBack);
        Ok((!is_decided).then(|| id.clone()))
    }
}
