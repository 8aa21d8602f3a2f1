//! The one thread on which payloads are parsed and detectors live.
//!
//! An allocator keeps a heap for each thread, and each heap keeps the most that it ever held. Spread over a runtime's
//! threads, this work would take its share of the memory budget once for each of them.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::mpsc;

use tokio::sync::oneshot;

use crate::memory::Detectors;

type Job = Box<dyn FnOnce(&mut Detectors) + Send>;

/// Its callers take turns, which bounds its queue. The thread ends when this is dropped.
pub(crate) struct DetectorThread(mpsc::Sender<Job>);

impl DetectorThread {
    pub(crate) fn new(mut detectors: Detectors) -> Self {
        let (sender, jobs) = mpsc::channel::<Job>();
        std::thread::spawn(move || jobs.into_iter().for_each(|job| job(&mut detectors)));
        Self(sender)
    }

    /// A panic in a user's source or detector is the caller's, and leaves the thread for the next.
    pub(crate) async fn run<T: Send + 'static>(
        &self,
        job: impl FnOnce(&mut Detectors) -> T + Send + 'static,
    ) -> T {
        let (sender, done) = oneshot::channel();
        let job: Job =
            Box::new(|detectors| drop(sender.send(catch_unwind(AssertUnwindSafe(|| job(detectors))))));
        drop(self.0.send(job));
        done.await.expect("the thread outlives its handle").unwrap_or_else(|panic| resume_unwind(panic))
    }
}
