//! A thread for the recorder alone.
//!
//! On the runtime that serves requests, each step of a transaction would wait its turn behind all of them, while they
//! in turn wait for the commit.

use crate::{Result, Store, StoreError};

/// One for the requests that wait, one for draining the journal, and one for probing.
const CONNECTIONS: u32 = 3;

/// Runs `work` to its end, with connections that belong to the new thread.
pub(super) fn spawn(store: &Store, work: impl AsyncFnOnce(Store) + Send + 'static) -> Result<()> {
    let failed = |error: std::io::Error| StoreError::Unusable(format!("cannot start the recorder: {error}"));
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(failed)?;
    let store = store.clone();
    let run = move || {
        runtime.block_on(async { work(Store { pool: store.pool.apart(CONNECTIONS), ..store }).await })
    };
    std::thread::Builder::new().name("recorder".into()).spawn(run).map(drop).map_err(failed)
}
