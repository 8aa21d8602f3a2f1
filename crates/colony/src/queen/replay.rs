//! Shadow replay: both versions run on the same held-out cases until the gate has seen enough.

use std::collections::HashSet;

use hivewright_core::budget::Limit;
use hivewright_core::case::{Case, Split, gradable};
use hivewright_core::gate::{Conditions, Trial, Verdict};
use hivewright_core::input::Input;
use hivewright_core::skill::Skill;
use hivewright_core::text::normalise;
use hivewright_core::{CandidateId, Digest, EvolutionId, invalid};
use hivewright_store::{Candidate, Peer, Replay};

use super::draw::Draw;
use super::report::{Report, report};
use super::sharing::{Arms, PairRunner, ReplaySetup};
use super::summary;
use super::trial::{changes_checks, latest_pairs, proved_on, still_true, weigh};
use crate::budget::{Accounts, unless_spent};
use crate::judge_standing::uses_judge;
use crate::ordered::shuffled_groups;
use crate::planner::Subject;
use crate::worker::Runtime;
use crate::{Error, ReplaySettings, Result};

#[derive(PartialEq, Eq)]
enum Ending {
    Finished,
    LabelsLeft,
    OutOfBudget,
}

#[derive(Clone, Copy)]
pub struct Replayer<'a> {
    pub(crate) runtime: Runtime<'a>,
    pub(crate) accounts: Accounts<'a>,
    pub(crate) settings: ReplaySettings,
    /// This process as the others see it, where there can be others.
    pub(crate) peer: Option<&'a Peer>,
}

impl Replayer<'_> {
    /// Replays a candidate against the live version. An undecided replay goes on with cases that it has not run.
    pub async fn replay(&self, id: &CandidateId) -> Result<Report> {
        let candidate = self.runtime.store.candidate(id).await?;
        let (_, reference) = self.runtime.versions.live(proved_on(&candidate).1).await?;
        let cases = self.held_out(reference.skill()).await?;
        self.replay_on(id, cases, EvolutionId::generate().as_str(), self.accounts.limits.evolution).await
    }

    /// The same on held-out `cases` that have been read already, at the expense of `account`.
    pub(crate) async fn replay_on(
        &self,
        id: &CandidateId,
        cases: Vec<Case>,
        account: &str,
        limit: Limit,
    ) -> Result<Report> {
        let Runtime { store, versions, .. } = self.runtime;
        let candidate = store.candidate(id).await?;
        let (target, cases_of) = proved_on(&candidate);
        let setup = ReplaySetup {
            account: account.to_owned(),
            limit,
            target,
            reference: store.live_version(cases_of).await?.digest,
            baseline: store.live_version(&candidate.skill).await?.digest,
            candidate: candidate.digest.clone(),
        };
        let arms = setup.load(versions).await?;
        let conditions = self.conditions(&arms, &cases)?;
        let groups = HashSet::<Digest>::from_iter(cases.iter().map(Case::group_id)).len();
        let replay =
            store.begin_replay(id, &setup.baseline, &conditions, groups, self.settings.rules).await?;
        let (trial, ending) = self.run_pairs(&replay, &candidate, &setup, &arms, cases).await?;
        let awaits_check = trial.finding().verdict() == Verdict::Passed && ending != Ending::Finished;
        let verdict = if awaits_check { Verdict::Inconclusive } else { trial.finding().verdict() };
        store.record_verdict(id, verdict, candidate.state, &summary::figures(&trial, &replay)).await?;

        let mut report = report(store, &store.candidate(id).await?).await?;
        report.spend = Some(store.spent(account).await?);
        if ending == Ending::OutOfBudget {
            report.summary += " The evolution's budget ran out.";
        }
        if awaits_check {
            report.verdict = Some(verdict);
            report.summary += " Some rare labels are not yet checked, so it is not validated. A new replay goes on with them.";
        }
        Ok(report)
    }

    /// Adds pairs to those stored, until the trial is settled.
    async fn run_pairs(
        &self,
        replay: &Replay,
        candidate: &Candidate,
        setup: &ReplaySetup,
        arms: &Arms,
        cases: Vec<Case>,
    ) -> Result<(Trial, Ending)> {
        let Runtime { store, progress, .. } = self.runtime;
        let stored = store.pairs(&replay.id).await?;
        let position = stored.len();
        let pairs = still_true(store, candidate, stored).await?;
        let known = pairs.len();
        let budget = setup.budget(self.accounts, &replay.id);
        // No other process is ever told to run a command.
        let peer = self.peer.filter(|_| replay.conditions.program.is_none());
        let runner = PairRunner::new(self.runtime, &budget, &replay.id, setup, arms, peer).await?;
        // The order depends on the two versions alone, so a replay can be repeated but not redrawn.
        let groups = shuffled_groups(cases, &format!("{}{}", setup.baseline, setup.candidate));
        let mut draw =
            Draw { replay, candidate, runner: &runner, progress, pairs, max_pairs: self.settings.max_pairs };
        let outcome = draw.run(&groups).await;
        progress.end();
        let pairs = draw.pairs;
        store.add_pairs(&replay.id, position, &pairs[known..], outcome.is_ok()).await?;
        let ending = match unless_spent(outcome)? {
            Some(true) => Ending::Finished,
            Some(false) => Ending::LabelsLeft,
            None => Ending::OutOfBudget,
        };
        let trial = weigh(replay, candidate, &latest_pairs(&pairs));
        if ending != Ending::OutOfBudget && trial.pairs() == 0 {
            return Err(Error::ungraded(
                pairs.iter().rev().flat_map(|pair| [&pair.baseline, &pair.candidate]),
            ));
        }
        Ok((trial, ending))
    }

    /// Respellings of one input would add nothing, so only the first is run.
    pub(crate) async fn held_out(&self, skill: &Skill) -> Result<Vec<Case>> {
        let name = &skill.name;
        let mut cases = gradable(self.runtime.store.cases(name, Some(Split::HeldOut)).await?, &skill.grader);
        let mut seen = HashSet::new();
        cases.retain(|case| {
            seen.insert(Input { text: normalise(&case.input.text), ..case.input.clone() }.id())
        });
        if cases.is_empty() {
            let remedy = format!("add 50 or more with `hivewright cases import {name} FILE`");
            return Err(invalid!("{name} has no held-out cases to prove a change on; {remedy}").into());
        }
        Ok(cases)
    }

    fn conditions(&self, arms: &Arms, cases: &[Case]) -> Result<Conditions> {
        let reference = arms.reference.skill();
        let baseline_model = arms.reference.model()?.name();
        let shared = Conditions {
            model: baseline_model.clone(),
            baseline_model,
            graders: reference.grader.to_vec(),
            judge: uses_judge(&reference.grader, cases).then(|| self.runtime.judge.name()),
            program: self.runtime.programs.command(reference),
            ..Conditions::default()
        };
        Ok(match &arms.candidate {
            Subject::Skill(version) => Conditions {
                model: version.model()?.name(),
                changes_checks: changes_checks(reference, version.skill()),
                ..shared
            },
            Subject::Planner(planner) => Conditions {
                cases_of: Some(reference.name.clone()),
                planner_model: Some(planner.model()?.name()),
                ..shared
            },
        })
    }
}
