//! Waiting for work that another process does.

use std::time::{Duration, Instant};

const SHORTEST_PAUSE: Duration = Duration::from_millis(10);

/// Pauses for a tenth of the time waited so far, so that short work is noticed soon and long work costs few reads.
pub(crate) async fn pause(started: Instant, longest: Duration) {
    tokio::time::sleep((started.elapsed() / 10).clamp(SHORTEST_PAUSE, longest)).await;
}
