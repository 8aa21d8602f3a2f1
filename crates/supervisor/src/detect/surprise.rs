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

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct SurpriseConstants {
    /// The share of a series' spread that is added to every yardstick, so that a regular series may still wobble.
    pub floor: f64,
    /// For about how many blocks a peak counts. A heavy tail shows itself only over many.
    pub blocks: u32,
    /// Up to this many yardsticks are no surprise, or the views' small doubts about plain noise would add up.
    pub allowance: f64,
}

#[derive(Debug, Clone, Default)]
pub(super) struct Surprise {
    peaks: Peaks,
    peak: f64,
    filled: usize,
    /// How many distances the finished blocks held, up to a whole block.
    settled: usize,
}

impl Surprise {
    /// The distance in yardsticks, less the allowance. A yardstick is the blocks' usual peak, plus a share of the
    /// series' `spread`, which must be positive.
    pub(super) fn weigh(&mut self, distance: Option<f64>, spread: f64, constants: &SurpriseConstants) -> f64 {
        let Some(distance) = distance else { return 0.0 };
        let mut peaks = self.peaks;
        if peaks.mean_square() < self.peak * self.peak {
            peaks.add(self.peak, constants.blocks);
        }
        let yardstick = peaks.mean_square().sqrt() + constants.floor * spread;
        let (yardsticks, learnt) = match self.settled {
            0 => (0.0, distance),
            _ => (distance / yardstick, distance.min(MOST_LEARNT * yardstick)),
        };
        self.peak = self.peak.max(learnt);
        self.filled += 1;
        if self.filled == self.settled.max(FIRST_BLOCK) {
            self.peaks.add(self.peak, constants.blocks);
            self.settled = BLOCK.min(self.settled + self.filled);
            self.peak = 0.0;
            self.filled = 0;
        }
        (yardsticks - constants.allowance).max(0.0)
    }
}

/// The squares of the blocks' peaks, with the largest kept apart. One spike says little about a series, and would
/// swell a short one's yardstick for the rest of its life. A second is the sign of a heavy tail, and counts in full.
#[derive(Debug, Clone, Copy, Default)]
struct Peaks {
    largest: f64,
    sum_of_others: f64,
    count: u32,
}

impl Peaks {
    /// Past `span` peaks, the older ones fade.
    fn add(&mut self, peak: f64, span: u32) {
        if self.count < span {
            self.count += 1;
        } else {
            let kept = 1.0 - 1.0 / f64::from(span);
            self.largest *= kept;
            self.sum_of_others *= kept;
        }
        let square = peak * peak;
        self.sum_of_others += square.min(self.largest);
        self.largest = square.max(self.largest);
    }

    fn mean_square(self) -> f64 {
        match self.count {
            // Too few to spare one.
            0..=2 => (self.sum_of_others + self.largest) / f64::from(self.count.max(1)),
            count => self.sum_of_others / f64::from(count - 1),
        }
    }
}
