//! Queen: replays a candidate beside the live version, reports the evidence, and lets only proof promote.

mod replay;
mod report;

use std::collections::HashSet;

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
                    format!("was not validated against the live version {}", live.version)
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
    let trial = trial(&replay, candidate, &standing_pairs(&store.pairs(&replay.id).await?));
    Ok(match trial.finding() {
        Finding::Passed(proof) if proof.covers(&live.digest, &candidate.digest) => {
            Some(Warrant::Proof(proof, report::figures(&trial, &replay)))
        }
        _ => None,
    })
}
