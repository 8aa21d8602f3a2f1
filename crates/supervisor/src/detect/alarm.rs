//! Deciding which surprises are anomalies, by a threshold that follows the series' own rate of alarms.

use super::detector::Reading;

/// For about how many values an episode keeps the threshold raised.
const MEMORY: f64 = 16_384.0;
/// The most values for which an alarm is followed by quiet.
const QUIET: u64 = 96;
/// During the quiet, only a surprise this many times the largest so far is a new anomaly.
const ESCALATION: f64 = 3.0;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct AlarmConstants {
    /// The summed surprise at which a value is an anomaly, in a long series that has had none.
    pub threshold: f64,
    /// The share of that which each episode adds. An alarm says more in a calm series than in a spiky one.
    pub rise: f64,
    /// The threshold is doubled at this many values, and less so later, since early yardsticks are rough.
    pub warm_up: f64,
    /// The quiet lasts one value for every so many seen, or a short series would go unwatched for much of its life.
    pub seen_per_quiet: u64,
}

/// Reports an episode once, at its start.
#[derive(Debug, Clone)]
pub struct Alarm {
    constants: AlarmConstants,
    seen: u64,
    /// How many there have been, with the older ones fading.
    episodes: f64,
    quiet_until: u64,
    peak: f64,
    /// The latest surprise, until it has fallen to half the threshold. Steady growth is thus one episode.
    lingering: Option<f64>,
}

impl Alarm {
    pub fn new(constants: AlarmConstants) -> Self {
        Self { constants, seen: 0, episodes: 0.0, quiet_until: 0, peak: 0.0, lingering: None }
    }

    pub fn judge(&mut self, surprise: f64) -> Reading {
        self.seen += 1;
        self.episodes *= 1.0 - 1.0 / MEMORY;
        let is_quiet = self.seen <= self.quiet_until;
        if !is_quiet {
            self.peak = self.lingering.unwrap_or(0.0);
        }
        let threshold = self.threshold();
        let score = surprise / (surprise + threshold.max(ESCALATION * self.peak));
        let anomaly = score >= 0.5;
        if anomaly {
            self.episodes += f64::from(!is_quiet);
            self.quiet_until = self.seen + QUIET.min(self.seen / self.constants.seen_per_quiet);
        }
        self.peak = self.peak.max(surprise);
        let lingers = anomaly || (self.lingering.is_some() && surprise > threshold / 2.0);
        self.lingering = lingers.then_some(surprise);
        Reading { score, anomaly }
    }

    fn threshold(&self) -> f64 {
        let AlarmConstants { threshold, rise, warm_up, .. } = self.constants;
        threshold * (1.0 + rise * self.episodes) * (1.0 + warm_up / self.seen as f64)
    }
}
