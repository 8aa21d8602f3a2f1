//! Which models are down, so that requests go straight to the fallback.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use hivewright_model::ModelName;
use parking_lot::Mutex;

/// After this many failures in a row a model counts as down, and is left alone for a while.
const FAILURES_TO_REST: u32 = 3;
const REST: Duration = Duration::from_secs(10);

/// Each model's failures in a row, and when the last was.
#[derive(Default)]
pub(crate) struct ModelHealth(Mutex<HashMap<ModelName, (u32, Instant)>>);

impl ModelHealth {
    pub(super) fn is_down(&self, model: &ModelName) -> bool {
        self.0
            .lock()
            .get(model)
            .is_some_and(|(count, last)| *count >= FAILURES_TO_REST && last.elapsed() < REST)
    }

    pub(super) fn note_attempt(&self, model: &ModelName, failed: bool) {
        let mut failures = self.0.lock();
        let count = failures.remove(model).map_or(0, |(count, _)| count);
        if failed {
            failures.insert(model.clone(), (count + 1, Instant::now()));
        }
    }
}
