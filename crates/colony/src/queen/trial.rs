//! Weighing a candidate's stored pairs. Verdicts are never read from the store: the gate weighs the pairs again each time.

use std::collections::{HashMap, HashSet};

use hivewright_core::case::Split;
use hivewright_core::evidence::Pair;
use hivewright_core::gate::{Finding, Outcome, Scope, Trial};
use hivewright_core::grouping::by_group;
use hivewright_core::lifecycle::CandidateState;
use hivewright_core::regression::{self, Regression};
use hivewright_core::skill::Skill;
use hivewright_store::{Candidate, Replay, Store};

use crate::Result;
use crate::planner::Target;

/// A case whose grade was missing may have been run again; its last pair is the one that counts.
pub(super) fn latest_pairs(stored: &[Pair]) -> Vec<&Pair> {
    let mut seen = HashSet::new();
    let mut pairs: Vec<&Pair> = stored.iter().rev().filter(|pair| seen.insert(pair.case.id())).collect();
    pairs.reverse();
    pairs
}

/// What a candidate is run as, and the skill whose cases it is proved on. The planner takes those of the skill whose
/// plans were bad.
pub(super) fn proved_on(candidate: &Candidate) -> (Target, &str) {
    match candidate.rationale.as_ref().and_then(|rationale| rationale.on.as_deref()) {
        Some(skill) => (Target::Planner, skill),
        None => (Target::Skill, &candidate.skill),
    }
}

/// Whether `candidate` could escape a check that `live` has to pass.
pub(super) fn changes_checks(live: &Skill, candidate: &Skill) -> bool {
    live.has_checks() && !live.is_checked_like(candidate)
}

/// The pairs whose case is still held out and has not been corrected since, each in the group that it is in now. What
/// a promotion rested on stays as it was.
pub(super) async fn still_true(
    store: &Store,
    candidate: &Candidate,
    mut pairs: Vec<Pair>,
) -> Result<Vec<Pair>> {
    if candidate.state != CandidateState::Promoted {
        let ids: Vec<_> = pairs.iter().map(|pair| pair.case.id()).collect();
        let cases = store.current_cases(proved_on(candidate).1, &ids).await?;
        let cases: HashMap<_, _> = cases.into_iter().map(|case| (case.id(), case)).collect();
        pairs.retain_mut(|pair| {
            let now = cases.get(&pair.case.id());
            pair.group = now.map(|now| now.group_id());
            now.is_some_and(|now| now.split() == Split::HeldOut && now.is_graded_like(&pair.case))
        });
    }
    Ok(pairs)
}

/// Whether a student was tested on rows that no longer stand: a drift has been shown since, or over a tenth of the
/// replay's cases, which are a sample of those rows, have been removed or corrected.
pub(super) async fn is_check_outdated(store: &Store, candidate: &Candidate, replay: &Replay) -> Result<bool> {
    if replay.student.is_none() {
        return Ok(false);
    }
    let pairs = store.pairs(&replay.id).await?;
    let count = pairs.len();
    let changed = count - still_true(store, candidate, pairs).await?.len();
    Ok(10 * changed > count || store.last_withdrawal(&candidate.skill).await? > Some(replay.started_at))
}

/// Both versions' outcomes on the cases of one group.
pub(super) type GroupOutcomes = Vec<(Option<Outcome>, Option<Outcome>)>;

/// What the gate weighs, in the order in which it first saw each group.
pub(super) fn groups(pairs: &[&Pair]) -> Vec<GroupOutcomes> {
    let drawn = by_group(pairs.iter().filter(|pair| !pair.targeted), |pair| pair.group_id());
    drawn.into_iter().map(|group| group.into_iter().map(|pair| pair.outcomes()).collect()).collect()
}

pub(super) fn weigh(replay: &Replay, candidate: &Candidate, pairs: &[&Pair]) -> Trial {
    let scope = Scope {
        baseline: replay.baseline.clone(),
        candidate: candidate.digest.clone(),
        conditions: replay.conditions.clone(),
    };
    let mut trial = Trial::new(scope, replay.rules, replay.attempt);
    if let Some(check) = &replay.student {
        trial = trial.of_student(check.promise, check.tally);
    }
    groups(pairs).iter().for_each(|group| trial.record_group(group));
    trial
}

/// The labels and fields on which a replay shows its candidate to be worse.
pub(super) fn regressions_in(replay: &Replay, pairs: &[&Pair]) -> Vec<Regression> {
    replay.student.as_ref().map_or_else(|| regression::find(pairs), |check| check.lost.clone())
}

/// The gain that a promoted candidate showed on held-out cases, if the gate passed it.
pub(crate) async fn proved_gain(store: &Store, candidate: &Candidate) -> Result<Option<f64>> {
    let Some(replay) = store.latest_replay(&candidate.id).await? else { return Ok(None) };
    let trial = weigh(&replay, candidate, &latest_pairs(&store.pairs(&replay.id).await?));
    let scores = trial
        .baseline_score()
        .zip(trial.candidate_score())
        .filter(|_| replay.student.is_none() && matches!(trial.finding(), Finding::Passed(_)));
    Ok(scores.map(|(old, new)| new.mean - old.mean))
}
