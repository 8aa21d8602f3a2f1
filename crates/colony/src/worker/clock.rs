//! A task's one limit on time, over its plans, steps, attempts, checks and repairs.

use std::time::Duration;

use hivewright_store::Timed;
use tokio::time::Instant;

/// The work stops this share of the time before the end, so that what it has made can be checked.
const CHECKS_SHARE: u32 = 10;
const MOST_KEPT_FOR_CHECKS: Duration = Duration::from_secs(120);
/// Code that is known or likely to be wrong may loop for ever, so a check of it gets only this share.
const BRIEF_SHARE: u32 = 15;
const LEAST_BRIEF: Duration = Duration::from_secs(20);

/// `None` is no deadline.
#[derive(Clone, Copy, Default)]
pub(super) struct Clock {
    pub(super) work_ends: Option<Instant>,
    pub(super) ends: Option<Instant>,
    /// The time for a check that should not be waited for long.
    pub(super) brief: Option<Duration>,
}

impl Clock {
    /// `used` is what earlier runs of the task took.
    pub(super) fn start(seconds: u64, used: Duration, has_checks: bool) -> Self {
        let limit = Duration::from_secs(seconds);
        let kept = if has_checks { (limit / CHECKS_SHARE).min(MOST_KEPT_FOR_CHECKS) } else { Duration::ZERO };
        let after = |time: Duration| Instant::now().checked_add(time.saturating_sub(used));
        Self {
            work_ends: after(limit - kept),
            ends: after(limit),
            brief: Some((limit / BRIEF_SHARE).max(LEAST_BRIEF)),
        }
    }

    pub(super) fn has_time_for_work(&self) -> bool {
        self.work_ends.is_none_or(|end| Instant::now() < end)
    }
}

/// What `work` comes to, unless it has not by the deadline. Past that, it is not begun.
pub(super) async fn before<T>(deadline: Option<Instant>, work: impl Future<Output = T>) -> Option<T> {
    match deadline {
        None => Some(work.await),
        Some(deadline) if deadline <= Instant::now() => None,
        Some(deadline) => tokio::time::timeout_at(deadline, work).await.ok(),
    }
}

/// The time during which any call or check was under way. Waits for a Worker or a person are not in it.
pub(super) fn time_used(entries: &[Timed]) -> Duration {
    let span = |timed: &Timed| {
        let end = timed.at.as_millisecond();
        (end.saturating_sub_unsigned(timed.entry.elapsed_ms()), end)
    };
    let mut spans = Vec::from_iter(entries.iter().map(span));
    spans.sort_unstable();
    let mut reached = i64::MIN;
    let mut used = 0;
    for (start, end) in spans {
        used += (end - start.max(reached)).max(0) as u64;
        reached = reached.max(end);
    }
    Duration::from_millis(used)
}

#[cfg(test)]
mod tests {
    use hivewright_core::trajectory::Entry;
    use jiff::Timestamp;

    use super::*;

    #[test]
    fn steps_side_by_side_count_once_and_a_wait_not_at_all() {
        let call = |end, elapsed_ms| Timed {
            lane: String::new(),
            at: Timestamp::from_millisecond(end).unwrap(),
            entry: Entry::Failure { reason: String::new(), elapsed_ms, is_out_of_time: false },
        };
        assert_eq!(
            time_used(&[call(500, 300), call(1000, 1000), call(90_000, 200)]),
            Duration::from_millis(1200)
        );
    }
}
