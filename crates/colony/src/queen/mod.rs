//! Queen: replays a candidate beside the live version, canaries it, reports the evidence, and lets only proof promote.

mod answers;
mod canary;
mod replay;
mod report;
mod sharing;

use std::collections::{HashMap, HashSet};

pub use answers::{Answered, Waiting, answer, waiting};
use hivewright_core::canary::Phase;
use hivewright_core::candidate::CandidateState;
use hivewright_core::evidence::Pair;
use hivewright_core::gate::{Finding, Trial};
use hivewright_core::text::word;
use hivewright_core::{CandidateId, invalid};
use hivewright_store::{Actor, Candidate, Replay, Store, Version, Warrant};
pub use report::{Arm, Evidence, Report, report};

use crate::Result;

/// A case whose grade was missing may have been run again; its last pair is the one that counts.
fn standing_pairs(stored: &[Pair]) -> Vec<&Pair> {
    let mut seen = HashSet::new();
    let mut pairs: Vec<&Pair> = stored.iter().rev().filter(|pair| seen.insert(pair.case.id())).collect();
    pairs.reverse();
    pairs
}

/// The skill whose cases a candidate is proved on. The planner has none of its own, and takes those of the skill whose
/// plans were bad.
fn host_of(candidate: &Candidate) -> &str {
    candidate.rationale.as_ref().and_then(|rationale| rationale.on.as_deref()).unwrap_or(&candidate.skill)
}

/// Drops the pairs whose case has been corrected since: they were graded against the wrong answer. What a promotion
/// rested on stays as it was.
async fn still_true(store: &Store, candidate: &Candidate, mut pairs: Vec<Pair>) -> Result<Vec<Pair>> {
    if candidate.state != CandidateState::Promoted {
        let ids: Vec<_> = pairs.iter().map(|pair| pair.case.id()).collect();
        let cases = store.current_cases(host_of(candidate), &ids).await?;
        let cases: HashMap<_, _> =
            cases.into_iter().map(|case| (case.id(), (case.expected, case.setup))).collect();
        pairs.retain(|Pair { case, .. }| {
            cases.get(&case.id()) == Some(&(case.expected.clone(), case.setup.clone()))
        });
    }
    Ok(pairs)
}

/// Verdicts are never read from the store: the gate weighs the stored pairs again each time.
fn trial(replay: &Replay, candidate: &Candidate, pairs: &[&Pair]) -> Trial {
    let mut trial =
        Trial::new(replay.baseline.clone(), candidate.digest.clone(), replay.rules, replay.attempt);
    for pair in pairs {
        trial.record(pair.baseline.outcome(), pair.candidate.outcome());
    }
    trial
}

/// A person's approval. A validated candidate goes live as proven; any other needs `override_reason`.
pub async fn promote(
    store: &Store,
    id: &CandidateId,
    override_reason: Option<&str>,
    person: &Actor,
) -> Result<Version> {
    Ok(store.promote(id, &warrant(store, id, override_reason).await?, person).await?)
}

/// Gives a validated candidate its first slice of live traffic. Any other needs `override_reason`.
pub async fn start_canary(
    store: &Store,
    id: &CandidateId,
    override_reason: Option<&str>,
    actor: &Actor,
) -> Result<Report> {
    let candidate = store.candidate(id).await?;
    if candidate.skill == crate::library::PLANNER {
        return Err(invalid!(
            "the planner has no traffic of its own for a canary; run `hivewright candidate promote {id}`"
        )
        .into());
    }
    if candidate.state != CandidateState::Canary {
        store.start_canary(id, Phase::Canary, &warrant(store, id, override_reason).await?, actor).await?;
    }
    report(store, id).await
}

/// Puts a validated candidate to a person before it meets any traffic.
pub(crate) async fn hold(store: &Store, id: &CandidateId) -> Result<()> {
    Ok(store.start_canary(id, Phase::Held, &warrant(store, id, None).await?, &Actor::Queen).await?)
}

async fn warrant(store: &Store, id: &CandidateId, override_reason: Option<&str>) -> Result<Warrant> {
    let candidate = store.candidate(id).await?;
    let live = store.live_version(&candidate.skill).await?;
    Ok(match (proof(store, &candidate, &live).await?, override_reason, candidate.state) {
        (Some(proof), ..) => proof,
        (None, Some(reason), _) => Warrant::Override(reason.to_owned()),
        (None, None, CandidateState::Promoted) => return Err(invalid!("{id} is already promoted").into()),
        (None, None, state) => {
            let why = match state {
                state if state.may_use_proof() => {
                    format!(
                        "was not validated against the live version {} and the cases as they are now",
                        live.version
                    )
                }
                state => format!("is {}, not validated", word(&state).replace('_', " ")),
            };
            let remedy =
                format!("prove it with `hivewright candidate replay {id}`, or pass --override REASON");
            return Err(invalid!("{id} {why}; {remedy} to go on without proof").into());
        }
    })
}

async fn proof(store: &Store, candidate: &Candidate, live: &Version) -> Result<Option<Warrant>> {
    let replay = store.latest_replay(&candidate.id).await?.filter(|_| candidate.state.may_use_proof());
    let Some(replay) = replay else { return Ok(None) };
    let pairs = still_true(store, candidate, store.pairs(&replay.id).await?).await?;
    let trial = trial(&replay, candidate, &standing_pairs(&pairs));
    Ok(match trial.finding() {
        Finding::Passed(proof) if proof.covers(&live.digest, &candidate.digest) => {
            Some(Warrant::Proof(proof, report::figures(&trial, &replay)))
        }
        _ => None,
    })
}

/// The gain that a promoted candidate showed on held-out cases, if the gate passed it.
pub(crate) async fn proved_gain(store: &Store, candidate: &Candidate) -> Result<Option<f64>> {
    let Some(replay) = store.latest_replay(&candidate.id).await? else { return Ok(None) };
    let trial = trial(&replay, candidate, &standing_pairs(&store.pairs(&replay.id).await?));
    let scores = trial
        .baseline_score()
        .zip(trial.candidate_score())
        .filter(|_| matches!(trial.finding(), Finding::Passed(_)));
    Ok(scores.map(|(old, new)| new.mean - old.mean))
}
