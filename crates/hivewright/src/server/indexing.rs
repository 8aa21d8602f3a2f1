//! Keeping the search index up to date without getting in the way of requests, which on SQLite wait for the same lock.

use std::time::{Duration, Instant};

use hivewright_colony::Error;
use tokio::time::sleep;

use super::app::App;
use crate::worker_pool::was_busy;

/// A server that has changed nothing for this long is quiet. It is also how often an index that is current is checked.
const LULL: Duration = Duration::from_millis(500);
/// How long the index may wait for a lull, and so about how much the first search can find missing.
const LONGEST_BEHIND: Duration = Duration::from_secs(3600);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

#[derive(Debug, Clone, Copy, PartialEq)]
enum Pace {
    FlatOut,
    /// A fifth of the time.
    Hurried,
    /// A two-hundredth of the time, so that fewer than one request in a hundred waits for it.
    Yielding,
}

impl Pace {
    fn of(quiet_for: Duration, behind_for: Duration, is_awaited: bool) -> Self {
        if quiet_for >= LULL {
            Self::FlatOut
        } else if is_awaited || behind_for >= LONGEST_BEHIND {
            Self::Hurried
        } else {
            Self::Yielding
        }
    }

    fn rows(self) -> u32 {
        if self == Self::FlatOut { 500 } else { 50 }
    }

    fn pause_after(self, took: Duration) -> Duration {
        match self {
            Self::FlatOut => Duration::from_millis(5),
            Self::Hurried => took * 4,
            Self::Yielding => took * 199,
        }
        .min(LONGEST_PAUSE)
    }
}

pub(super) async fn update_search_index(app: &App) {
    let mut changed = app.changed.subscribe();
    let mut changed_at = Instant::now();
    let mut current_at = Instant::now();
    loop {
        let started = Instant::now();
        if changed.borrow_and_update().has_changed() {
            changed_at = started;
        }
        let pace = Pace::of(changed_at.elapsed(), current_at.elapsed(), app.store.is_search_awaited());
        let updated = app.store.update_search_index(pace.rows()).await;
        let mut pause = pace.pause_after(started.elapsed());
        if !was_busy("updating the search index", updated.map_err(Error::from)).await {
            current_at = Instant::now();
            pause = pause.max(LULL);
        }
        sleep(pause).await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_gaps_between_steady_requests_are_no_lull() {
        let minute = Duration::from_secs(60);
        assert_eq!(Pace::of(Duration::from_millis(100), minute, false), Pace::Yielding);
        assert_eq!(Pace::of(Duration::from_secs(1), minute, false), Pace::FlatOut);
    }

    #[test]
    fn a_busy_server_catches_up_for_a_search_or_after_an_hour() {
        assert_eq!(Pace::of(Duration::ZERO, Duration::ZERO, true), Pace::Hurried);
        assert_eq!(Pace::of(Duration::ZERO, Duration::from_secs(3601), false), Pace::Hurried);
    }
}
