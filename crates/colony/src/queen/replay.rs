//! Shadow replay: both versions run on the same held-out cases until the gate has seen enough.

use std::collections::HashSet;
use std::ops::ControlFlow;

use hivewright_core::CandidateId;
use hivewright_core::case::{Case, Split};
use hivewright_core::evidence::Pair;
use hivewright_core::grader::Grader;
use hivewright_core::invalid;
use hivewright_core::skill::Skill;
use hivewright_core::text::normalise;
use hivewright_store::Actor;

use super::sharing::{Runner, Setting};
use super::{Report, host_of, report, standing_pairs, still_true, trial};
use crate::ordered::{in_order, shuffled};
use crate::purse::unless_spent;
use crate::worker::{Examiner, gradable};
use crate::{Colony, Error, Result};

impl Colony {
    /// Replays a candidate against the live version. An undecided replay goes on with cases that it has not run.
    pub async fn replay(&self, id: &CandidateId) -> Result<Report> {
        self.replay_charging(id, hivewright_core::EvolutionId::generate().as_str()).await
    }

    pub(crate) async fn replay_charging(&self, id: &CandidateId, account: &str) -> Result<Report> {
        let candidate = self.store.candidate(id).await?;
        let (version, live) = self.live(&candidate.skill).await?;
        let proposed = self.prompter(self.store.skill(&candidate.digest).await?);
        let on = host_of(&candidate);
        let (host_version, host) = self.live(on).await?;
        let cases = self.held_out(host.skill()).await?;
        let mut models = self.models_behind(host.skill(), proposed.skill())?;
        if on != candidate.skill {
            models += &format!(", for {on}");
        }
        let replay = self.store.begin_replay(id, &version.digest, &models, cases.len(), self.rules).await?;

        let stored = self.store.pairs(&replay.id).await?;
        let position = stored.len();
        let mut pairs = still_true(&self.store, &candidate, stored).await?;
        let known = pairs.len();
        let weigh = |pairs: &[Pair]| trial(&replay, &candidate, &standing_pairs(pairs));
        let graded: Vec<&Pair> = pairs.iter().filter(|pair| pair.is_graded()).collect();
        let done: HashSet<_> = graded.iter().map(|pair| pair.case.id()).collect();
        // The order depends on the two versions alone, so a replay can be repeated but not redrawn.
        let mut cases = shuffled(cases, &format!("{}{}", version.digest, candidate.digest));
        cases.retain(|case| !done.contains(&case.id()));
        let mut running = weigh(&pairs);
        let tried = HashSet::<_>::from_iter(pairs.iter().map(|pair| pair.case.id()));
        cases.truncate(if running.is_settled() { 0 } else { self.max_pairs });

        self.progress.begin("Replaying held-out cases", cases.len());
        let setting = Setting {
            replay: replay.id.clone(),
            account: account.to_owned(),
            limit: self.budgets.evolution,
            versions: [host_version.digest, version.digest, candidate.digest.clone()],
        };
        let purse = setting.purse(self);
        let runner =
            Runner::new(self, &setting, Examiner::new(self, &purse, &host), [&live, &proposed]).await?;
        let jobs = cases.iter().enumerate().map(|(turn, case)| runner.run(case, turn));
        let outcome = in_order(jobs, runner.width, |pair| {
            // Weighing them all again is needed only where a pair takes the place of one with a missing grade.
            running.record(pair.baseline.outcome(), pair.candidate.outcome());
            let is_rerun = tried.contains(&pair.case.id());
            pairs.push(pair);
            if is_rerun {
                running = weigh(&pairs);
            }
            self.progress.step();
            if running.is_settled() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        })
        .await;
        self.progress.end();
        self.store.add_pairs(&replay.id, position, &pairs[known..], outcome.is_ok()).await?;
        let within_budget = unless_spent(outcome)?.is_some();
        let trial = weigh(&pairs);
        if within_budget && trial.pairs() == 0 {
            return Err(Error::ungraded(
                pairs.iter().rev().flat_map(|pair| [&pair.baseline, &pair.candidate]),
            ));
        }

        // A person's decision made meanwhile stands.
        if self.store.candidate(id).await?.state == candidate.state {
            self.store
                .decide(
                    id,
                    trial.finding().verdict().into(),
                    &Actor::Queen,
                    &report::figures(&trial, &replay),
                )
                .await?;
        }
        let mut report = report(&self.store, id).await?;
        report.spend = Some(self.store.spent(account).await?);
        if !within_budget {
            report.summary += " The evolution's budget ran out.";
        }
        Ok(report)
    }

    /// Respellings of one input are one piece of evidence, so only the first counts.
    pub(crate) async fn held_out(&self, skill: &Skill) -> Result<Vec<Case>> {
        let name = &skill.name;
        let cases = self.store.cases(&skill.name, Some(Split::HeldOut)).await?;
        let mut cases = gradable(cases, &skill.grader);
        let mut seen = HashSet::new();
        cases.retain(|case| seen.insert(Case { input: normalise(&case.input), ..case.clone() }.id()));
        Some(cases).filter(|cases| !cases.is_empty()).ok_or_else(|| {
            invalid!("{name} has no held-out cases to prove a change on; add 50 or more with `hivewright cases import {name} FILE`").into()
        })
    }

    fn models_behind(&self, host: &Skill, proposed: &Skill) -> Result<String> {
        let [old, new] = [self.models.working(host)?, self.models.working(proposed)?]
            .map(|seat| seat.client.name().to_string());
        let workers =
            if old == new || host.name != proposed.name { old } else { format!("{new} against {old}") };
        Ok(match host.grader {
            Grader::Judge { .. } => format!("{workers}, judged by {}", self.models.judge.client.name()),
            _ => workers,
        })
    }
}
