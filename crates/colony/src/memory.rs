//! What a long-running process remembers between requests.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use hivewright_core::Digest;
use hivewright_core::skill::Prompter;
use hivewright_model::ModelName;
use hivewright_store::{Peer, Version};
use tokio::sync::Notify;

use crate::{Colony, Result};

const MOST_KEPT: usize = 256;
/// After this many failures in a row a model counts as down, and is left alone for a while.
const FAILURES_TO_REST: u32 = 3;
const REST: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct Memory {
    /// Content never changes under its hash, nor a version under its number, so these two cannot be stale.
    prompters: Mutex<HashMap<Digest, Arc<Prompter>>>,
    versions: Mutex<HashMap<(String, u32), Arc<Version>>>,
    /// Each model's failures in a row, and when the last was.
    failures: Mutex<HashMap<ModelName, (u32, Instant)>>,
    pub(crate) queued: Notify,
    pub(crate) peer: OnceLock<Peer>,
}

pub(crate) fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Memory {
    pub(crate) fn is_down(&self, model: &ModelName) -> bool {
        locked(&self.failures)
            .get(model)
            .is_some_and(|(count, last)| *count >= FAILURES_TO_REST && last.elapsed() < REST)
    }

    pub(crate) fn note_attempt(&self, model: &ModelName, failed: bool) {
        let mut failures = locked(&self.failures);
        let count = failures.remove(model).map_or(0, |(count, _)| count);
        if failed {
            failures.insert(model.clone(), (count + 1, Instant::now()));
        }
    }
}

impl Colony {
    /// Returns when this process has queued a task, or [`Colony::look_for_work`] has found something.
    pub async fn work_waiting(&self) {
        self.memory.queued.notified().await;
    }

    /// Wakes the idle Workers if there is a task to claim, or a pair to run.
    pub async fn look_for_work(&self) -> Result<()> {
        let has_offers =
            if let Some(peer) = self.peer() { self.store.has_offers(peer).await? } else { false };
        if has_offers || self.store.has_work().await? {
            self.memory.queued.notify_waiters();
        }
        Ok(())
    }

    /// The version or candidate with this hash, ready to run.
    pub(crate) async fn ready(&self, digest: &Digest) -> Result<Arc<Prompter>> {
        if let Some(known) = locked(&self.memory.prompters).get(digest) {
            return Ok(known.clone());
        }
        Ok(keep(&self.memory.prompters, digest.clone(), self.prompter(self.store.skill(digest).await?)))
    }

    pub(crate) async fn version(&self, skill: &str, number: u32) -> Result<Arc<Version>> {
        let key = (skill.to_owned(), number);
        if let Some(known) = locked(&self.memory.versions).get(&key) {
            return Ok(known.clone());
        }
        Ok(keep(&self.memory.versions, key, self.store.version(skill, number).await?))
    }
}

fn keep<K: Hash + Eq, V>(cache: &Mutex<HashMap<K, Arc<V>>>, key: K, value: V) -> Arc<V> {
    let mut cache = locked(cache);
    let value = Arc::new(value);
    if cache.len() >= MOST_KEPT {
        cache.clear();
    }
    cache.insert(key, value.clone());
    value
}
