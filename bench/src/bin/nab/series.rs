//! A labelled series, and NAB's standard profile for scoring the alarms raised on it.

use std::iter::Sum;
use std::ops::RangeInclusive;

use jiff::Timestamp;

const FALSE_ALARM: f64 = 0.11;

pub(crate) struct Series {
    pub(crate) name: String,
    /// The family of NAB series that this one belongs to or was derived from. A synthetic series has none.
    pub(crate) family: Option<String>,
    pub(crate) points: Vec<(Timestamp, f64)>,
    /// The rows of each labelled anomaly, in order.
    pub(crate) windows: Vec<RangeInclusive<usize>>,
}

/// How many rows at the start of a series are not scored.
pub(crate) fn probation(rows: usize) -> usize {
    (rows * 15 / 100).min(750)
}

impl Series {
    /// `alarms` are rows, in order.
    pub(crate) fn tally(&self, alarms: impl Iterator<Item = usize>) -> Tally {
        let first_scored = probation(self.points.len());
        let mut tally = Tally { windows: self.windows.len(), ..Tally::default() };
        let mut last_found = None;
        for row in alarms.filter(|row| *row >= first_scored) {
            let window = self.windows.iter().rfind(|window| *window.start() <= row);
            let Some((end, width)) = window.map(|window| (*window.end(), window.clone().count() as f64))
            else {
                tally.false_alarms += 1;
                tally.gain -= FALSE_ALARM;
                continue;
            };
            if row > end {
                tally.false_alarms += 1;
                tally.gain += FALSE_ALARM * sigmoid((row - end) as f64 / (width - 1.0));
            } else if last_found.replace(end) != Some(end) {
                tally.found += 1;
                tally.gain += 1.0 + sigmoid(-((end - row + 1) as f64) / width) / sigmoid(-1.0);
            }
        }
        tally
    }
}

/// `position` is measured from a window's end, in widths of the window.
fn sigmoid(position: f64) -> f64 {
    if position > 3.0 { -1.0 } else { 2.0 / (1.0 + (5.0 * position).exp()) - 1.0 }
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Tally {
    /// How much better than raising no alarm.
    gain: f64,
    pub(crate) windows: usize,
    pub(crate) found: usize,
    pub(crate) false_alarms: usize,
}

impl Tally {
    /// A perfect detector turns each window's -1 into +1, and scores 100.
    pub(crate) fn score(self) -> f64 {
        100.0 * self.gain / (2 * self.windows) as f64
    }

    /// What NAB publishes for each series.
    pub(crate) fn raw_score(self) -> f64 {
        self.gain - self.windows as f64
    }
}

impl Sum for Tally {
    fn sum<I: Iterator<Item = Self>>(tallies: I) -> Self {
        tallies.fold(Self::default(), |sum, tally| Self {
            gain: sum.gain + tally.gain,
            windows: sum.windows + tally.windows,
            found: sum.found + tally.found,
            false_alarms: sum.false_alarms + tally.false_alarms,
        })
    }
}
