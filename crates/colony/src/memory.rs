//! What a long-running process remembers between requests.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use hivewright_core::skill::Prompter;
use hivewright_core::{Digest, RolloutId};
use hivewright_model::ModelName;
use tokio::sync::Notify;

use crate::{Colony, Result};

const MOST_PROMPTERS: usize = 256;
/// After this many failures in a row a model counts as down, and is left alone for a while.
const FAILURES_TO_REST: u32 = 3;
const REST: Duration = Duration::from_secs(10);
const BETWEEN_DOUBTS: Duration = Duration::from_secs(6 * 3600);

#[derive(Default)]
pub struct Memory {
    /// Content never changes under its hash, so nothing here can be stale.
    prompters: Mutex<HashMap<Digest, Arc<Prompter>>>,
    /// Each model's failures in a row, and when the last was.
    failures: Mutex<HashMap<ModelName, (u32, Instant)>>,
    /// When each watch last let failures pass that could not be repeated.
    doubts: Mutex<HashMap<RolloutId, Instant>>,
    pub(crate) queued: Notify,
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Memory {
    pub(crate) fn is_down(&self, model: &ModelName) -> bool {
        locked(&self.failures)
            .get(model)
            .is_some_and(|(count, last)| *count >= FAILURES_TO_REST && last.elapsed() < REST)
    }

    /// Whether a watched version may be given the benefit of the doubt, which this uses up.
    pub(crate) fn may_doubt(&self, rollout: &RolloutId) -> bool {
        let mut doubts = locked(&self.doubts);
        doubts.retain(|_, at| at.elapsed() < BETWEEN_DOUBTS);
        doubts.insert(rollout.clone(), Instant::now()).is_none()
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
    /// Returns when this process has queued a task, which spares an idle Worker its next poll.
    pub async fn task_queued(&self) {
        self.memory.queued.notified().await;
    }

    /// The version or candidate with this hash, ready to run.
    pub(crate) async fn ready(&self, digest: &Digest) -> Result<Arc<Prompter>> {
        if let Some(known) = locked(&self.memory.prompters).get(digest) {
            return Ok(known.clone());
        }
        let prompter = Arc::new(self.prompter(self.store.skill(digest).await?));
        let mut prompters = locked(&self.memory.prompters);
        if prompters.len() >= MOST_PROMPTERS {
            prompters.clear();
        }
        prompters.insert(digest.clone(), prompter.clone());
        Ok(prompter)
    }
}
