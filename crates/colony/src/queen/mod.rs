//! Queen: replays a candidate beside the live version, reports the evidence, and lets only proof promote.

mod replay;
mod report;

use std::collections::{HashMap, HashSet};

use hivewright_core::candidate::CandidateState;
use hivewright_core::case::Split;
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
        let cases = store.cases(host_of(candidate), Some(Split::HeldOut)).await?;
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
    let candidate = store.candidate(id).await?;
    let live = store.live_version(&candidate.skill).await?;
    let warrant = match (proof(store, &candidate, &live).await?, override_reason, candidate.state) {
        (Some(proof), ..) => proof,
        (None, Some(reason), _) => Warrant::Override(reason.to_owned()),
        (None, None, CandidateState::Promoted) => return Err(invalid!("{id} is already promoted").into()),
        (None, None, state) => {
            let why = match state {
                CandidateState::Validated => {
                    format!(
                        "was not validated against the live version {} and the cases as they are now",
                        live.version
                    )
                }
                state => format!("is {}, not validated", word(&state).replace('_', " ")),
            };
            let remedy =
                format!("prove it with `hivewright candidate replay {id}`, or pass --override REASON");
            return Err(invalid!("{id} {why}; {remedy} to promote it as unproven").into());
        }
    };
    Ok(store.promote(id, &warrant, person).await?)
}

async fn proof(store: &Store, candidate: &Candidate, live: &Version) -> Result<Option<Warrant>> {
    let replay =
        store.latest_replay(&candidate.id).await?.filter(|_| candidate.state == CandidateState::Validated);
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
