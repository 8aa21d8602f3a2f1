//! What a workflow's past says about its present run.

use jiff::{SignedDuration, Timestamp};

use super::Workflow;
use crate::event::State;
use crate::schedule::later;

/// Flakiness is judged on this many tries.
const RECENT: usize = 10;
/// Below this share, a run's own progress says too little about its end.
const TELLING_PROGRESS: f64 = 0.1;

/// How long the runs that completed took.
#[derive(Debug, Clone, Copy)]
pub(crate) struct UsualDuration {
    pub(crate) median: SignedDuration,
    /// Nine in ten took no longer.
    pub(crate) long: SignedDuration,
    pub(crate) runs: usize,
}

impl Workflow {
    pub(crate) fn usual(&self) -> Option<UsualDuration> {
        let complete = self.runs.iter().filter(|run| run.state == State::Complete);
        let mut durations: Vec<SignedDuration> = complete.filter_map(|run| run.duration()).collect();
        durations.sort();
        let runs = durations.len();
        Some(UsualDuration {
            median: *durations.get(runs / 2)?,
            long: durations[(runs * 9).div_ceil(10) - 1],
            runs,
        })
    }

    /// When the run under way should end: by its own progress, or else by those past runs that took longer than it
    /// has so far. One that has outlasted them all has no forecast.
    pub(crate) fn expected_finish(&self, now: Timestamp) -> Option<Timestamp> {
        let run = self.current().filter(|run| run.is_under_way())?;
        let Some(start) = run.started_at else { return Some(later(now, self.usual()?.median)) };
        let by_progress = run.progress.filter(|share| *share >= TELLING_PROGRESS).and_then(|share| {
            SignedDuration::try_from_secs_f64(run.at.duration_since(start).as_secs_f64() / share).ok()
        });
        let complete = self.runs.iter().filter(|past| past.state == State::Complete);
        let mut longer: Vec<SignedDuration> = complete
            .filter_map(|past| past.duration())
            .filter(|took| *took > now.duration_since(start))
            .collect();
        longer.sort();
        let mut ends = by_progress.into_iter().chain(longer.get(longer.len() / 2).copied());
        ends.find_map(|took| Some(later(start, took)).filter(|end| *end > now))
    }

    /// The share of the run under way that is done, as its source says or as the forecast implies.
    pub(crate) fn progress(&self, now: Timestamp) -> Option<f64> {
        let run = self.current().filter(|run| run.is_under_way())?;
        run.progress.or_else(|| {
            let start = run.started_at?;
            let end = self.expected_finish(now)?;
            Some(now.duration_since(start).div_duration_f64(end.duration_since(start)).clamp(0.0, 1.0))
        })
    }

    /// How many of its recent tries failed, and of how many, if it keeps changing between failing and passing.
    pub(crate) fn flakiness(&self) -> Option<(usize, usize)> {
        let ended = self.runs.iter().rev().filter(|run| run.has_ended() && !run.was_skipped());
        let failed: Vec<bool> = ended.take(RECENT).map(|run| run.state == State::Failed).collect();
        let flips = failed.windows(2).filter(|pair| pair[0] != pair[1]).count();
        (flips >= 4).then(|| (failed.iter().filter(|failed| **failed).count(), failed.len()))
    }
}
