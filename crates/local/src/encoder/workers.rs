//! Threads that do the encoder's work, apart from tokio's and from rayon's global pool, which a generation holds.

use std::sync::Arc;

use anyhow::{Context, Result};
use rayon::{ThreadPool, ThreadPoolBuilder};
use tokio::sync::{Semaphore, oneshot};

pub(super) struct Workers {
    pool: ThreadPool,
    /// A thread that waits for part of its job takes up any other. Without a limit, new jobs would bury old ones.
    slots: Arc<Semaphore>,
}

impl Workers {
    pub(super) fn new(name: &'static str) -> Result<Self> {
        // Without a handler, rayon would end the process at a panic. The job's caller gets an error.
        let pool =
            ThreadPoolBuilder::new().thread_name(move |_| name.to_owned()).panic_handler(drop).build()?;
        Ok(Self { slots: Arc::new(Semaphore::new(pool.current_num_threads())), pool })
    }

    pub(super) fn threads(&self) -> usize {
        self.pool.current_num_threads()
    }

    /// Jobs begin in the order of their calls, and one that is dropped while it waits never does.
    pub(super) async fn run<T: Send + 'static>(
        &self,
        job: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let slot = Arc::clone(&self.slots).acquire_owned().await?;
        let (sender, receiver) = oneshot::channel();
        self.pool.spawn(move || {
            let result = job();
            drop(slot);
            drop(sender.send(result));
        });
        receiver.await.ok().context("the encoder crashed")?
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_panic_is_an_error_and_frees_its_slot() {
        let workers = Workers::new("test").unwrap();
        for _ in 0..=workers.threads() {
            let error = workers.run::<()>(|| panic!("on purpose")).await.unwrap_err();
            assert_eq!(error.to_string(), "the encoder crashed");
        }
        assert_eq!(workers.run(|| Ok(7)).await.unwrap(), 7);
    }
}
