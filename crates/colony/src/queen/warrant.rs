//! Whether a candidate's replay entitles it to traffic, here and now.

use std::fmt;

use hivewright_core::gate::Finding;
use hivewright_core::lifecycle::{CandidateState, Event, Grounds};
use hivewright_core::regression::Regression;
use hivewright_store::{Candidate, Store, Warrant};

use super::serving::{ModelSwitch, ServingModels};
use super::summary;
use super::trial::{
    changes_checks, is_check_outdated, latest_pairs, proved_on, regressions_in, still_true, weigh,
};
use crate::Result;
use crate::planner::Target;

/// Why a candidate has no proof.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Unproven {
    NotValidated(CandidateState),
    /// The live version, whose number this is, or the cases have changed since.
    Outdated(u32),
    OtherModel(ModelSwitch),
    /// Release 0.1.0 ran each arm with its own checks alone.
    OtherChecks,
}

/// Follows the candidate's name in a sentence.
impl fmt::Display for Unproven {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotValidated(state) => write!(f, "is {state}, not validated"),
            Self::Outdated(live) => {
                write!(f, "was not validated against the live version {live} and the cases as they are now")
            }
            Self::OtherModel(ModelSwitch { proved, serving }) => {
                write!(f, "was replayed on {proved}, but the model is now {serving}")
            }
            Self::OtherChecks => {
                f.write_str("changes the checks, and its replay did not hold both versions to the same ones")
            }
        }
    }
}

/// The labels and fields on which its latest replay shows it to be worse.
pub(super) async fn regressions(store: &Store, candidate: &Candidate) -> Result<Vec<Regression>> {
    let Some(replay) = store.latest_replay(&candidate.id).await? else { return Ok(Vec::new()) };
    let pairs = still_true(store, candidate, store.pairs(&replay.id).await?).await?;
    Ok(regressions_in(&replay, &latest_pairs(&pairs)))
}

pub(super) async fn proof(
    store: &Store,
    serving: &ServingModels,
    candidate: &Candidate,
) -> Result<std::result::Result<Warrant, Unproven>> {
    if !candidate.state.allows(Event::Promote(Grounds::Proof)) {
        return Ok(Err(Unproven::NotValidated(candidate.state)));
    }
    let live = store.live_version(&candidate.skill).await?;
    let outdated = Ok(Err(Unproven::Outdated(live.version)));
    let Some(replay) = store.latest_replay(&candidate.id).await? else { return outdated };
    if is_check_outdated(store, candidate, &replay).await? {
        return outdated;
    }
    let pairs = still_true(store, candidate, store.pairs(&replay.id).await?).await?;
    let trial = weigh(&replay, candidate, &latest_pairs(&pairs));
    let proof = match trial.finding() {
        Finding::Passed(proof) if proof.covers(&live.digest, &candidate.digest) => proof,
        _ => return outdated,
    };
    let (target, cases_of) = proved_on(candidate);
    let reference = store.skill(&store.live_version(cases_of).await?.digest).await?;
    let proposed = store.skill(&candidate.digest).await?;
    let conditions = proof.conditions();
    if let Some(switch) = serving.switch(conditions, &reference, &proposed) {
        return Ok(Err(Unproven::OtherModel(switch)));
    }
    if target == Target::Skill && changes_checks(&reference, &proposed) && !conditions.changes_checks {
        return Ok(Err(Unproven::OtherChecks));
    }
    Ok(Ok(Warrant::Proof(proof, summary::figures(&trial, &replay))))
}
