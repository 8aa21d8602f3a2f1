//! Weighing a distance against the series' own earlier distances, which lets one threshold serve every series.

/// The plain mean of the first `SPAN` values, and an exponential one from then on.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Mean<const SPAN: u32> {
    mean: f64,
    count: u32,
}

impl<const SPAN: u32> Mean<SPAN> {
    pub(super) fn add(&mut self, value: f64) {
        self.count = SPAN.min(self.count + 1);
        self.mean += (value - self.mean) / f64::from(self.count);
    }

    pub(super) fn get(self) -> f64 {
        self.mean
    }
}

/// Distances are summed up by the peak of each block, since it is the usual peaks that an anomaly must beat.
const BLOCK: usize = 32;
/// The first blocks are shorter, so that a short series is judged too.
const FIRST_BLOCK: usize = 8;
/// One distance is learnt as at most this many yardsticks, so that an anomaly does not hide the next.
const MOST_LEARNT: f64 = 30.0;

#[derive(Debug, Clone, Default)]
pub(super) struct Surprise {
    squared_peaks: Mean<64>,
    peak: f64,
    filled: usize,
    /// How many distances the finished blocks held, up to a whole block.
    settled: usize,
}

impl Surprise {
    /// The distance in yardsticks: the root mean square of the blocks' peaks, plus a positive `floor`.
    pub(super) fn weigh(&mut self, distance: Option<f64>, floor: f64) -> f64 {
        let Some(distance) = distance else { return 0.0 };
        let mut peaks = self.squared_peaks;
        if peaks.get() < self.peak * self.peak {
            peaks.add(self.peak * self.peak);
        }
        let yardstick = peaks.get().sqrt() + floor;
        let (surprise, learnt) = match self.settled {
            0 => (0.0, distance),
            _ => (distance / yardstick, distance.min(MOST_LEARNT * yardstick)),
        };
        self.peak = self.peak.max(learnt);
        self.filled += 1;
        if self.filled == self.settled.max(FIRST_BLOCK) {
            self.squared_peaks.add(self.peak * self.peak);
            self.settled = BLOCK.min(self.settled + self.filled);
            self.peak = 0.0;
            self.filled = 0;
        }
        surprise
    }
}
