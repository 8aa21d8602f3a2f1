//! The race between two strategies. In each bout both improve the same skill from its first version, with no history,
//! on the same cases and an equal budget. The gate then compares their finalists on cases that neither was given.
//!
//! All of these are search cases, so that choosing a strategy cannot wear out the held-out ones.

use std::collections::HashSet;
use std::ops::ControlFlow;
use std::sync::Arc;

use hivewright_core::budget::{Limit, Spend};
use hivewright_core::case::{Case, Split, gradable};
use hivewright_core::evidence::Graded;
use hivewright_core::gate::{Conditions, Estimate, Finding, Merit, Outcome, Scope, Trial, Verdict};
use hivewright_core::lifecycle::{CandidateState, Event};
use hivewright_core::{Digest, invalid};
use hivewright_store::Version;
use hivewright_store::strategies::StrategyVersion;
use serde::Serialize;

use super::effectiveness::WINDOW;
use super::versions::{live, strategy};
use crate::budget::{Accounts, Budget, unless_spent};
use crate::ordered::{in_order, shuffled_groups, spread_over_groups};
use crate::planner::{Subject, Target};
use crate::worker::{Evaluator, Runtime};
use crate::worm::{History, Proposal, SearchInput, Strategy, Worm};
use crate::{Error, ReplaySettings, Result, Runnable};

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
    reference: Arc<Runnable>,
    given: Vec<Case>,
    withheld: Vec<Case>,
}

/// What one strategy made of a bout.
struct SearchResult {
    finalist: Subject,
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
fn were_starved(entries: &[[SearchResult; 2]]) -> bool {
    let all = || entries.iter().flatten();
    all().any(|entry| entry.ran_out) && !all().any(|entry| entry.found_one)
}

/// A strategy's cost is that of its search. Where the live one found nothing, doing nothing would be cheapest of all,
/// so no saving counts there.
fn outcomes(entries: &[SearchResult; 2], results: &[Graded; 2]) -> [Option<Outcome>; 2] {
    [0, 1].map(|side| {
        let spend = entries[if entries[0].found_one { side } else { 0 }].spend;
        let cost = if entries.iter().any(|entry| entry.spend.usd.0 > 0) { spend.usd.0 } else { spend.tokens };
        Some(Outcome { score: results[side].score?, cost: cost as f64, latency_ms: 0.0 })
    })
}

/// What a finding does to the new strategy, in words.
fn result_of(finding: &Finding) -> &'static str {
    match finding {
        Finding::Passed(proof) if proof.merit() == Merit::Better => "is better, and now live",
        Finding::Passed(_) => "is cheaper and no worse, and now live",
        Finding::Rejected => "is rejected",
        Finding::Undecided => "is not proved",
    }
}

fn may_race(challenger: &StrategyVersion, incumbent: &StrategyVersion) -> Result<()> {
    let number = challenger.version;
    if challenger.state == CandidateState::AwaitingApproval {
        return Err(invalid!(
            "strategy {number} has a script that waits for a person; see `hivewright approvals`"
        )
        .into());
    }
    challenger.after(Event::Raced(Verdict::Inconclusive))?;
    if challenger.parent != Some(incumbent.version) {
        let remedy = format!("run `hivewright meta export DIR --version {number}` and propose it again");
        return Err(invalid!("strategy {number} follows one that is no longer live; {remedy}").into());
    }
    Ok(())
}

#[derive(Clone, Copy)]
pub struct StrategyRacer<'a> {
    pub(crate) runtime: Runtime<'a>,
    pub(crate) worm: Worm<'a>,
    pub(crate) accounts: Accounts<'a>,
    pub(crate) replay: ReplaySettings,
}

impl StrategyRacer<'_> {
    /// Races a proposed strategy against the live one on `skills`, by default those evolved last. A pass makes it live.
    /// After an interruption it finds the replies that it has already paid for.
    pub async fn race(&self, number: u32, skills: &[String]) -> Result<Race> {
        self.race_within(number, skills, self.accounts.limits.evolution).await
    }

    pub(super) async fn race_within(&self, number: u32, skills: &[String], limit: Limit) -> Result<Race> {
        let (incumbent, old) = live(self.runtime.store).await?;
        let challenger = self.runtime.store.strategy(number).await?;
        may_race(&challenger, &incumbent)?;
        let new = strategy(self.runtime.store, &challenger).await?;
        let name = format!("{} race {}", challenger.subject(), challenger.races + 1);
        let bouts = self.bouts(skills, &name).await?;
        let attempt = self.runtime.store.races_against(incumbent.version).await? + 1;
        let model = self.worm.models.worker.name();
        let graders = bouts.iter().flat_map(|bout| bout.reference.skill().grader.to_vec()).collect();
        let conditions =
            Conditions { model: model.clone(), baseline_model: model, graders, ..Conditions::default() };
        let scope = Scope { baseline: incumbent.digest, candidate: challenger.digest, conditions };
        let mut trial = Trial::new(scope, self.replay.rules, attempt);

        let seeds = Vec::from_iter((0..bouts.len()).map(|position| format!("{name} bout {position}")));
        let rounds = |seed| (1..=self.worm.settings.bout_rounds.get().into()).map(move |round| (seed, round));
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
            let theirs = self.search_with(bout, &old, (seed, SIDES[0]), each).await?;
            match self.search_with(bout, &new, (seed, SIDES[1]), each).await {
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
            let budget = self.accounts.of_evolution(&name, left).remembering(&name);
            unless_spent(self.judge(&bouts, &entries, &budget, &mut trial).await)?;
            self.runtime.progress.end();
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
            trial.scope().conditions,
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
            let result = result_of(&finding);
            self.runtime.store.end_race(number, attempt, finding, &evidence, &accounts).await?;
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
            spend = spend + self.runtime.store.spent(account).await?;
        }
        Ok(spend)
    }

    /// The skills take turns. Bouts on one skill are judged on different cases.
    async fn bouts(&self, named: &[String], seed: &str) -> Result<Vec<Bout>> {
        let mut skills = named.to_vec();
        if skills.is_empty() {
            skills.extend(
                self.runtime.store.rounds(None, WINDOW).await?.into_iter().rev().map(|round| round.skill),
            );
            let unlisted = self.runtime.store.unlisted_names().await?;
            skills.retain(|skill| !unlisted.contains(skill));
        }
        let mut seen = HashSet::new();
        skills.retain(|skill| seen.insert(skill.clone()));
        if skills.is_empty() {
            return Err(invalid!(
                "no skill has been evolved, so there is none to race on; pass --skill NAME"
            )
            .into());
        }
        let count = usize::from(self.worm.settings.bouts.get()).max(named.len());
        let mut bouts = Vec::new();
        for position in 0..count {
            let turn = position / skills.len();
            let skill = position % skills.len();
            let name = &skills[skill];
            let turns = (count - skill).div_ceil(skills.len());
            let (_, reference) = self.runtime.versions.live(name).await?;
            let is_given =
                |case: &Case| Digest::of_parts([seed, "side", case.group_id().as_str()]).as_str() < "8";
            let (given, withheld): (Vec<Case>, Vec<Case>) =
                self.runtime.store.cases(name, Some(Split::Search)).await?.into_iter().partition(is_given);
            // A group counts once.
            let groups = shuffled_groups(gradable(withheld, &reference.skill().grader), seed).into_iter();
            let withheld =
                groups.filter_map(|group| group.into_iter().next()).skip(turn).step_by(turns).collect();
            if given.iter().any(|case| case.check(&reference.skill().grader).is_ok()) {
                bouts.push(Bout {
                    first: self.runtime.store.version(name, 1).await?,
                    reference,
                    given,
                    withheld,
                });
            }
        }
        if bouts.is_empty() {
            return Err(invalid!("{} has too few cases to race on; import more", skills.join(", ")).into());
        }
        Ok(bouts)
    }

    /// One strategy's rounds in a bout. Nothing that they find is stored.
    async fn search_with(
        &self,
        bout: &Bout,
        strategy: &Strategy,
        (seed, side): (&str, &str),
        limit: Limit,
    ) -> Result<SearchResult> {
        let first = Subject::Skill(self.runtime.versions.load(&bout.first.digest).await?);
        let rounds = self.worm.settings.bout_rounds.get();
        let limit = limit.share(1, rounds.into());
        let mut history = History::default();
        let mut finalist = None;
        let mut ran_out = false;
        let mut spend = Spend::default();
        for round in 1..=u32::from(rounds) {
            let account = account(seed, round, side);
            let budget = self.accounts.of_evolution(&account, limit).remembering(&account);
            let cases = spread_over_groups(bout.given.clone(), &format!("{seed}{round}"));
            let evaluator = Evaluator::new(self.runtime, &budget, &bout.reference).withholding(&cases);
            let input = SearchInput {
                base: &bout.first,
                live: &first,
                cases: &cases,
                evaluator: &evaluator,
                budget: &budget,
                calls: limit.calls,
                strategy,
                focus: None,
                round,
            };
            // The race keeps its replies, so one that failed on them would fail again for good.
            let found = match self.worm.search(input, &history).await {
                Err(Error::Ungraded(cause)) => Proposal::Nothing(cause).into(),
                found => found?,
            };
            history.absorb(found.variants, found.insights);
            ran_out |= matches!(found.proposal, Proposal::OutOfBudget);
            if let Proposal::Finalist(skill, _) = found.proposal {
                finalist = Some(*skill);
            }
            spend = spend + self.runtime.store.spent(&account).await?;
        }
        Ok(SearchResult {
            found_one: finalist.is_some(),
            ran_out,
            finalist: finalist.map_or(first, |skill| Target::Skill.prepare(skill, self.worm.models)),
            spend,
        })
    }

    /// The bouts take turns, so that no one of them settles the race alone.
    async fn judge(
        &self,
        bouts: &[Bout],
        entries: &[[SearchResult; 2]],
        budget: &Budget,
        trial: &mut Trial,
    ) -> Result<()> {
        let evaluators: Vec<Evaluator<'_>> =
            bouts.iter().map(|bout| Evaluator::new(self.runtime, budget, &bout.reference)).collect();
        let turns =
            (0..self.replay.usual_pairs()).flat_map(|turn| (0..bouts.len()).map(move |bout| (bout, turn)));
        let cases = turns.filter_map(|(bout, turn)| Some((bout, bouts[bout].withheld.get(turn)?)));
        let cases: Vec<(usize, &Case)> = cases.take(self.replay.usual_pairs()).collect();
        self.runtime.progress.begin("Comparing the strategies' finalists", cases.len());
        let evaluators = &evaluators;
        // One after the other and for one purpose, so that equal finalists share a reply.
        let jobs = cases.into_iter().map(|(bout, case)| async move {
            let [old, new] = &entries[bout];
            let evaluator = &evaluators[bout];
            let theirs = evaluator.evaluate(&old.finalist, case, "finalist").await?;
            Ok(outcomes(
                &entries[bout],
                &[theirs, evaluator.evaluate(&new.finalist, case, "finalist").await?],
            ))
        });
        in_order(jobs, self.worm.models.worker.client.concurrency(), |[theirs, own]| {
            trial.record(theirs, own);
            self.runtime.progress.step();
            if trial.is_settled() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        })
        .await
    }
}
