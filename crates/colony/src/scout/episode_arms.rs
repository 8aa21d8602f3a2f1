//! Keeping an episode on the arm that its first call got.
//!
//! Hashing gives every process the same arm, but for a canary that widens in mid-episode and for calls that name
//! different users. This covers those two within a process, without a read of the store.

use std::collections::HashMap;

use hivewright_core::canary::Arm;
use hivewright_core::{Digest, RolloutId};
use parking_lot::Mutex;

/// An episode is remembered until at least this many others have made a call.
const GENERATION: usize = 50_000;

/// The episodes that were seen lately, and those that were seen before them.
#[derive(Default)]
pub(crate) struct EpisodeArms(Mutex<[HashMap<u64, Arm>; 2]>);

impl EpisodeArms {
    /// The episode's arm in this canary, which is `drawn` if it has none yet.
    pub(super) fn settle(&self, rollout: &RolloutId, episode: &str, drawn: Arm) -> Arm {
        let key = Digest::of_parts([rollout.as_str(), episode]).number();
        let [recent, older] = &mut *self.0.lock();
        if recent.len() >= GENERATION {
            *older = std::mem::take(recent);
        }
        *recent.entry(key).or_insert_with(|| older.get(&key).copied().unwrap_or(drawn))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_episode_keeps_its_arm_while_it_makes_calls_and_is_forgotten_once_it_stops() {
        let arms = EpisodeArms::default();
        let rollout = RolloutId::generate();
        arms.settle(&rollout, "busy", Arm::Control);
        arms.settle(&rollout, "idle", Arm::Control);
        for round in 0..3 {
            for n in 0..GENERATION - 1 {
                arms.settle(&rollout, &format!("{round} {n}"), Arm::Candidate);
            }
            assert_eq!(arms.settle(&rollout, "busy", Arm::Candidate), Arm::Control);
        }
        assert_eq!(arms.settle(&rollout, "idle", Arm::Candidate), Arm::Candidate);
    }
}
