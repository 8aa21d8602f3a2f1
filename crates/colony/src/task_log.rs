//! Storing a claimed task's steps, in as few transactions as keep them safe.
//!
//! Whatever has been added is stored as soon as the work waits for anything. So a reply, the result of a quick tool and
//! the next call's reservation share one transaction, and no step is left unstored while something slow is under way.

use std::future::poll_fn;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::Poll;

use hivewright_store::{Claim, Steps, Store};
use parking_lot::Mutex;
use tokio::sync::watch;

use crate::Result;

pub(crate) struct TaskLog {
    pub(crate) claim: Claim,
    unstored: Mutex<Steps>,
    is_storing: watch::Sender<bool>,
}

impl TaskLog {
    pub(crate) fn new(claim: Claim) -> Self {
        Self { claim, unstored: Mutex::default(), is_storing: watch::Sender::new(false) }
    }

    pub(crate) fn update(&self, change: impl FnOnce(&mut Steps)) {
        change(&mut self.unstored.lock());
    }

    /// Returns once all that has been added is stored. It is for the work that [`Self::run`] was given.
    pub(crate) async fn stored(&self) {
        let is_stored = |is_storing: &bool| !is_storing && self.unstored.lock().is_empty();
        drop(self.is_storing.subscribe().wait_for(is_stored).await);
    }

    /// Runs `work`, and stores its steps beside it. The last are returned, to be stored with the task's end.
    pub(crate) async fn run<T>(&self, store: &Store, work: impl Future<Output = T>) -> Result<(T, Steps)> {
        let is_done = AtomicBool::new(false);
        let working = async {
            let outcome = work.await;
            is_done.store(true, Ordering::Relaxed);
            Ok(outcome)
        };
        let storing = async {
            // This needs no waker: only the work adds steps, and this is polled whenever that has been.
            let is_due = || is_done.load(Ordering::Relaxed) || !self.unstored.lock().is_empty();
            loop {
                poll_fn(|_| if is_due() { Poll::Ready(()) } else { Poll::Pending }).await;
                let steps = std::mem::take(&mut *self.unstored.lock());
                if is_done.load(Ordering::Relaxed) {
                    return Ok(steps);
                }
                // Nobody is woken to be told that they must go on waiting.
                self.is_storing.send_if_modified(|is_storing| std::mem::replace(is_storing, true));
                store.append(&self.claim, steps).await?;
                self.is_storing.send_replace(false);
            }
        };
        futures::future::try_join(working, storing).await
    }
}
