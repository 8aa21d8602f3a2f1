//! One round for each skill at a time, since two would pay for the same search.

use std::collections::HashSet;

use hivewright_core::lifecycle::Conflict;
use hivewright_store::Store;
use parking_lot::Mutex;

use crate::{Result, Toolbox};

/// The skills whose rounds are running in this process. The store cannot tell those from one that was dropped midway.
#[derive(Default)]
pub(crate) struct HeldLocks(Mutex<HashSet<String>>);

struct Held<'a>(&'a HeldLocks, &'a str);

impl Drop for Held<'_> {
    fn drop(&mut self) {
        self.0.0.lock().remove(self.1);
    }
}

#[derive(Clone, Copy)]
pub(crate) struct RoundLocks<'a> {
    pub(crate) store: &'a Store,
    pub(crate) toolbox: &'a Toolbox,
    pub(crate) held: &'a HeldLocks,
}

impl RoundLocks<'_> {
    /// Whether a round of this skill is running, here or in another process.
    pub(crate) async fn is_taken(&self, skill: &str) -> Result<bool> {
        let process = self.toolbox.process().await?;
        let holder = self.store.round_holder(skill).await?;
        Ok(self.held.0.lock().contains(skill) || holder.is_some_and(|owner| !process.may_take_from(&owner)))
    }

    /// Runs `work` under the skill's lock, or refuses before anything is paid for.
    pub(crate) async fn holding<T>(&self, skill: &str, work: impl Future<Output = Result<T>>) -> Result<T> {
        if !self.held.0.lock().insert(skill.to_owned()) {
            return Err(Conflict::RoundUnderWay { skill: skill.to_owned() }.into());
        }
        let _held = Held(self.held, skill);
        let process = self.toolbox.process().await?;
        let gone = self.store.round_holder(skill).await?.filter(|owner| process.may_take_from(owner));
        let lease = self.store.lock_rounds(skill, gone.as_deref(), &process.owner()).await?;
        let outcome = self.store.fenced(&lease, work).await?;
        // If this fails the lease soon lapses, which is no reason to lose the outcome.
        drop(self.store.unlock_rounds(&lease).await);
        outcome
    }
}
