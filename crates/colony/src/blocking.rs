//! Work that would hold up other requests.

use crate::{Error, Result};

/// Runs `work` on a thread of its own.
pub(crate) async fn on_thread<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(|panic| Error::Failed(panic.to_string()))
}
