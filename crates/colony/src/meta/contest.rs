//! The race between two strategies. In each bout both improve the same skill from its first version, with no memory,
//! on the same cases and an equal budget. The gate then compares their finalists on cases that neither was given.
//!
//! All of these are search cases, so that choosing a strategy cannot wear out the held-out ones.

use std::collections::HashSet;
use std::ops::ControlFlow;

use hivewright_core::budget::{Limit, Spend};
use hivewright_core::case::{Case, Split};
use hivewright_core::evidence::Graded;
use hivewright_core::gate::{Estimate, Finding, Merit, Outcome, Trial, Verdict};
use hivewright_core::skill::Prompter;
use hivewright_core::text::{normalise, word};
use hivewright_core::{Digest, invalid};
use hivewright_store::Version;
use hivewright_store::strategies::{RaceEnd, StrategyState, StrategyVersion};
use serde::Serialize;

use super::effectiveness::WINDOW;
use super::{Strategy, live, strategy};
use crate::ordered::{in_order, shuffled};
use crate::purse::{EVOLUTION, Purse, unless_spent};
use crate::worker::{Examiner, gradable};
use crate::worm::{self, Memory, Proposal, Quest};
use crate::{Colony, Error, Result};

/// The searches may use this many quarters of a race's budget, so that some is left to judge them.
const SEARCH_QUARTERS: u64 = 3;
const SIDES: [&str; 2] = ["old", "new"];

#[derive(Debug, Clone, Serialize)]
pub struct Race {
    pub verdict: Verdict,
    pub summary: String,
    pub skills: Vec<String>,
    /// The scores of the live strategy's finalists and of the new one's.
    pub baseline_score: Option<f64>,
    pub candidate_score: Option<f64>,
    pub gain: Option<Estimate>,
    pub pairs: usize,
    pub attempt: u32,
    /// What each strategy's searches were allowed, and what they used.
    pub allowance: Limit,
    pub baseline_spend: Spend,
    pub candidate_spend: Spend,
    pub spend: Spend,
}

/// One skill, as both strategies get it.
struct Bout {
    first: Version,
    /// The live version, whose grader grades.
    host: Prompter,
    given: Vec<Case>,
    withheld: Vec<Case>,
}

/// What one strategy made of a bout.
struct Entry {
    finalist: Prompter,
    found_one: bool,
    /// A search of its ended for want of budget.
    ran_out: bool,
    spend: Spend,
}

/// The account of one round of one strategy's search, which also keeps its replies.
fn account(bout: &str, round: u32, side: &str) -> String {
    format!("{bout} round {round} {side}")
}

/// Whether the budget kept both strategies from finding anything, which leaves nothing to compare.
fn were_starved(entries: &[[Entry; 2]]) -> bool {
    let all = || entries.iter().flatten();
    all().any(|entry| entry.ran_out) && !all().any(|entry| entry.found_one)
}

/// A strategy's cost is that of its search. Where the live one found nothing, doing nothing would be cheapest of all,
/// so no saving counts there.
fn outcomes(entries: &[Entry; 2], results: &[Graded; 2]) -> [Option<Outcome>; 2] {
    [0, 1].map(|side| {
        let spend = entries[if entries[0].found_one { side } else { 0 }].spend;
        let cost = if entries.iter().any(|entry| entry.spend.usd.0 > 0) { spend.usd.0 } else { spend.tokens };
        Some(Outcome { score: results[side].score?, cost: cost as f64, latency_ms: 0.0 })
    })
}

/// What a finding does to the new strategy, and that in words.
fn ending(finding: Finding) -> (RaceEnd, &'static str) {
    match finding {
        Finding::Passed(proof) if proof.merit() == Merit::Better => {
            (RaceEnd::Won(proof), "is better, and now live")
        }
        Finding::Passed(proof) => (RaceEnd::Won(proof), "is cheaper and no worse, and now live"),
        Finding::Rejected => (RaceEnd::Lost, "is rejected"),
        Finding::Undecided => (RaceEnd::Undecided, "is not proved"),
    }
}

fn may_race(challenger: &StrategyVersion, holder: &StrategyVersion) -> Result<()> {
    let number = challenger.version;
    let obstacle = match challenger.state {
        StrategyState::AwaitingApproval => {
            "has a script that waits for a person; see `hivewright approvals`".to_owned()
        }
        state if !state.may_race() => format!("is already {}", word(&state).replace('_', " ")),
        _ if challenger.parent != Some(holder.version) => {
            format!(
                "follows one that is no longer live; run `hivewright meta export DIR --version {number}` and propose it again"
            )
        }
        _ => return Ok(()),
    };
    Err(invalid!("strategy {number} {obstacle}").into())
}

impl Colony {
    /// Races a proposed strategy against the live one on `skills`, by default those evolved last. A pass makes it live.
    /// After an interruption it finds the replies that it has already paid for.
    pub async fn race_strategy(&self, number: u32, skills: &[String]) -> Result<Race> {
        self.race_within(number, skills, self.budgets.evolution).await
    }

    pub(super) async fn race_within(&self, number: u32, skills: &[String], limit: Limit) -> Result<Race> {
        let (holder, old) = live(&self.store).await?;
        let challenger = self.store.strategy(number).await?;
        may_race(&challenger, &holder)?;
        let new = strategy(&self.store, &challenger).await?;
        let name = format!("{} race {}", challenger.subject(), challenger.races + 1);
        let bouts = self.bouts(skills, &name).await?;
        let attempt = self.store.races_against(holder.version).await? + 1;
        let mut trial = Trial::new(holder.digest, challenger.digest, self.rules, attempt);

        let seeds = Vec::from_iter((0..bouts.len()).map(|position| format!("{name} bout {position}")));
        let rounds = |seed| (1..=self.meta.bout_rounds.get().into()).map(move |round| (seed, round));
        let searches = seeds.iter().flat_map(rounds);
        let searches: Vec<String> =
            searches.flat_map(|(seed, round)| SIDES.map(|side| account(seed, round, side))).collect();
        let accounts = [searches.as_slice(), std::slice::from_ref(&name)].concat();
        let spent_before = self.spent_on(&accounts).await?;

        let allowance = limit.share(SEARCH_QUARTERS, 8);
        let count = bouts.len() as u64;
        let mut entries = Vec::new();
        let mut fault = None;
        let each = allowance.share(1, count);
        for (position, (bout, seed)) in bouts.iter().zip(&seeds).enumerate() {
            tracing::info!("Bout {} of {count}: both strategies improve {}", position + 1, bout.first.name);
            let theirs = self.enter(bout, &old, (seed, SIDES[0]), each).await?;
            match self.enter(bout, &new, (seed, SIDES[1]), each).await {
                // The live strategy has just run on the same input, so the fault is the new one's own.
                Err(Error::Invalid(cause)) => {
                    fault = Some(cause);
                    break;
                }
                own => entries.push([theirs, own?]),
            }
        }
        if fault.is_none() && !were_starved(&entries) {
            let left = limit.less(self.spent_on(&searches).await?);
            let purse = Purse::daily(self).charging(EVOLUTION, &name, left).remembering(&name);
            unless_spent(self.judge(&bouts, &entries, &purse, &mut trial).await)?;
            self.progress.end();
        }
        let [baseline_spend, candidate_spend] =
            [0, 1].map(|side| entries.iter().fold(Spend::default(), |sum, both| sum + both[side].spend));
        let [baseline_score, candidate_score] =
            [trial.baseline_score(), trial.candidate_score()].map(|score| score.map(|score| score.mean));
        let [theirs, own] = [baseline_score, candidate_score].map(|score| 100.0 * score.unwrap_or_default());
        let figures = format!(
            "its finalists scored {own:.0}% against {theirs:.0}% on {} cases, from searches of {} tokens against {} \
             (attempt {attempt}, {})",
            trial.pairs(),
            candidate_spend.tokens,
            baseline_spend.tokens,
            self.models.worker.client.name(),
        );
        let (finding, evidence) =
            fault.map_or((trial.finding(), figures), |cause| (Finding::Rejected, cause.0));
        let verdict = finding.verdict();
        let spend = self.spent_on(&accounts).await?;
        // It stays proposed, with its replies. Its next race finds them, and so is not a second draw.
        let (summary, spend) = if verdict == Verdict::Inconclusive && !trial.could_have_passed() {
            let summary = format!(
                "Strategy {number} was compared on {} cases, too few for any strategy to pass, so this counts as no \
                 attempt. Give the race a larger budget, or its skills more cases.",
                trial.pairs()
            );
            (summary, spend - spent_before)
        } else {
            let (end, result) = ending(finding);
            self.store.end_race(number, attempt, end, &evidence, &accounts).await?;
            (format!("Strategy {number} {result}: {evidence}."), spend)
        };
        Ok(Race {
            verdict,
            summary,
            skills: bouts.into_iter().map(|bout| bout.first.name).collect(),
            baseline_score,
            candidate_score,
            gain: trial.gain(),
            pairs: trial.pairs(),
            attempt,
            allowance,
            baseline_spend,
            candidate_spend,
            spend,
        })
    }

    async fn spent_on(&self, accounts: &[String]) -> Result<Spend> {
        let mut spend = Spend::default();
        for account in accounts {
            spend = spend + self.store.spent(account).await?;
        }
        Ok(spend)
    }

    /// The skills take turns. Bouts on one skill are judged on different cases.
    async fn bouts(&self, named: &[String], seed: &str) -> Result<Vec<Bout>> {
        let mut skills = named.to_vec();
        if skills.is_empty() {
            skills.extend(self.store.rounds(None, WINDOW).await?.into_iter().rev().map(|round| round.skill));
        }
        let mut seen = HashSet::new();
        skills.retain(|skill| seen.insert(skill.clone()));
        if skills.is_empty() {
            return Err(invalid!(
                "no skill has been evolved, so there is none to race on; pass --skill NAME"
            )
            .into());
        }
        let count = usize::from(self.meta.bouts.get()).max(named.len());
        let mut bouts = Vec::new();
        for position in 0..count {
            let turn = position / skills.len();
            let skill = position % skills.len();
            let name = &skills[skill];
            let turns = (count - skill).div_ceil(skills.len());
            let (_, host) = self.live(name).await?;
            let is_given =
                |case: &Case| Digest::of_parts([seed, "side", &normalise(&case.input)]).as_str() < "8";
            let (given, withheld): (Vec<Case>, Vec<Case>) =
                self.store.cases(name, Some(Split::Search)).await?.into_iter().partition(is_given);
            let mut withheld = shuffled(gradable(withheld, &host.skill().grader), seed);
            let mut seen = HashSet::new();
            withheld.retain(|case| seen.insert(normalise(&case.input)));
            let withheld = withheld.into_iter().skip(turn).step_by(turns).collect();
            if given.iter().any(|case| case.check(&host.skill().grader).is_ok()) {
                bouts.push(Bout { first: self.store.version(name, 1).await?, host, given, withheld });
            }
        }
        if bouts.is_empty() {
            return Err(invalid!("{} has too few cases to race on; import more", skills.join(", ")).into());
        }
        Ok(bouts)
    }

    /// One strategy's rounds in a bout. Nothing that they find is stored.
    async fn enter(
        &self,
        bout: &Bout,
        strategy: &Strategy,
        (seed, side): (&str, &str),
        limit: Limit,
    ) -> Result<Entry> {
        let first = self.store.skill(&bout.first.digest).await?;
        let rounds = self.meta.bout_rounds.get();
        let limit = limit.share(1, rounds.into());
        let mut memory = Memory::default();
        let mut finalist = None;
        let mut ran_out = false;
        let mut spend = Spend::default();
        for round in 1..=u32::from(rounds) {
            let account = account(seed, round, side);
            let purse = Purse::daily(self).charging(EVOLUTION, &account, limit).remembering(&account);
            let cases = shuffled(bout.given.clone(), &format!("{seed}{round}"));
            let base = &bout.first;
            let host = &bout.host;
            let calls = limit.calls;
            let quest = Quest { base, live: &first, host, cases: &cases, strategy, round, calls };
            // The race keeps its replies, so one that failed on them would fail again for good.
            let found = match worm::search(self, &purse, quest, &memory).await {
                Err(crate::Error::Ungraded(cause)) => Proposal::Nothing(cause).into(),
                found => found?,
            };
            memory.absorb(found.variants, found.insights);
            ran_out |= matches!(found.proposal, Proposal::OutOfBudget);
            if let Proposal::Finalist(skill, _) = found.proposal {
                finalist = Some(*skill);
            }
            spend = spend + self.store.spent(&account).await?;
        }
        Ok(Entry {
            found_one: finalist.is_some(),
            ran_out,
            finalist: self.prompter(finalist.unwrap_or(first)),
            spend,
        })
    }

    /// The bouts take turns, so that no one of them settles the race alone.
    async fn judge(
        &self,
        bouts: &[Bout],
        entries: &[[Entry; 2]],
        purse: &Purse,
        trial: &mut Trial,
    ) -> Result<()> {
        let examiners: Vec<Examiner<'_>> =
            bouts.iter().map(|bout| Examiner::new(self, purse, &bout.host)).collect();
        let turns = (0..self.max_pairs).flat_map(|turn| (0..bouts.len()).map(move |bout| (bout, turn)));
        let cases = turns.filter_map(|(bout, turn)| Some((bout, bouts[bout].withheld.get(turn)?)));
        let cases: Vec<(usize, &Case)> = cases.take(self.max_pairs).collect();
        self.progress.begin("Comparing the strategies' finalists", cases.len());
        let examiners = &examiners;
        // One after the other and for one purpose, so that equal finalists share a reply.
        let jobs = cases.into_iter().map(|(bout, case)| async move {
            let [old, new] = &entries[bout];
            let examiner = &examiners[bout];
            let theirs = examiner.examine(&old.finalist, case, "finalist").await?;
            Ok(outcomes(&entries[bout], &[theirs, examiner.examine(&new.finalist, case, "finalist").await?]))
        });
        in_order(jobs, self.models.worker.client.concurrency(), |[theirs, own]| {
            trial.record(theirs, own);
            self.progress.step();
            if trial.is_settled() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        })
        .await
    }
}
