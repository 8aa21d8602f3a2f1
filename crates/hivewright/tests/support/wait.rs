//! Waiting for another process.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

/// It is there to end a broken run, and measures nothing.
const PATIENCE: Duration = Duration::from_secs(120);

/// What `look` finds, once it does.
#[track_caller]
pub(crate) fn eventually<T>(look: impl FnMut() -> Option<T>) -> T {
    wait_for("a condition", look)
}

/// The same, where the caller's line would not tell what was awaited.
#[track_caller]
pub(crate) fn wait_for<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(started.elapsed() < PATIENCE, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(50));
    }
}

/// Keeps a scripted model from answering until the test has done something. A script can reach only a `static`.
pub(crate) struct Hold(AtomicBool);

impl Hold {
    pub(crate) const fn new() -> Self {
        Self(AtomicBool::new(false))
    }

    pub(crate) fn wait(&self) {
        wait_for("the test to release the model", || self.0.load(Ordering::SeqCst).then_some(()));
    }

    pub(crate) fn release(&self) {
        self.0.store(true, Ordering::SeqCst);
    }
}
