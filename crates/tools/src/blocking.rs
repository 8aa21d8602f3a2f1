//! Running a tool's CPU-bound work from async code.

use crate::ToolError;

/// Keeps long computations off the threads that run other tasks.
pub(crate) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, ToolError> + Send + 'static,
) -> Result<T, ToolError> {
    tokio::task::spawn_blocking(work).await.map_err(|error| ToolError(format!("the tool failed: {error}")))?
}
