//! The built-in detector: several views of a series each say how surprised they are, and their sum decides.

use jiff::Timestamp;

use super::alarm::{Alarm, AlarmConstants};
use super::detector::{Detector, Reading};
use super::surprise::SurpriseConstants;
use super::views::Views;

// `bench/run nab` chooses these, and says if it would now choose others.
pub const SURPRISE: SurpriseConstants = SurpriseConstants { floor: 0.05, blocks: 256, allowance: 1.0 };
pub const ALARM: AlarmConstants =
    AlarmConstants { threshold: 3.5, rise: 0.2, warm_up: 50.0, seen_per_quiet: 64 };

/// Finds values, shapes and times of day or week that are unlike a series' past. It needs no settings.
///
/// A value that is not finite counts as missing: it scores 0 and changes nothing.
#[derive(Debug, Clone)]
pub struct Standard {
    views: Views,
    alarm: Alarm,
}

impl Default for Standard {
    fn default() -> Self {
        Self { views: Views::new(SURPRISE), alarm: Alarm::new(ALARM) }
    }
}

impl Detector for Standard {
    fn observe(&mut self, at: Timestamp, value: f64) -> Reading {
        self.views.observe(at, value).map(|surprise| self.alarm.judge(surprise)).unwrap_or_default()
    }

    /// Grows as the memories fill, and always covers the next value. It never passes 128 KiB.
    fn footprint(&self) -> usize {
        size_of::<Self>() + self.views.heap()
    }
}
