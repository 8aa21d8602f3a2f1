//! The built-in detector: several views of a series each say how surprised they are, and their sum decides.

use jiff::Timestamp;

use super::detector::{Detector, Reading};
use super::memory::{Delay, Range, Season, Shape, Shapes};
use super::surprise::{Mean, Surprise};

/// The summed surprise at which a value is an anomaly.
const THRESHOLD: f64 = 7.5;
/// The most values for which an alarm keeps the threshold raised.
const QUIET: u64 = 96;
/// During that time, only a surprise this many times the largest so far is a new anomaly.
const ESCALATION: f64 = 3.0;
/// The share of a series' spread that is added to every yardstick, so that a regular series may still wobble.
const FLOOR: f64 = 0.1;

/// Finds values, shapes and times of day or week that are unlike a series' past. It needs no settings.
///
/// A value that is not finite counts as missing: it scores 0 and changes nothing.
#[derive(Debug, Clone)]
pub struct Standard {
    units: Units,
    trends: Trends,
    scales: [Scale; 4],
    /// Each with the index of the scale whose level it watches.
    seasons: [(usize, Season, Surprise); 3],
    alarm: Alarm,
}

impl Default for Standard {
    fn default() -> Self {
        let seasons = [(0, Season::daily()), (1, Season::weekly()), (2, Season::daily())];
        Self {
            units: Units::default(),
            trends: Trends::default(),
            scales: [1, 4, 16, 64].map(Scale::new),
            seasons: seasons.map(|(scale, season)| (scale, season, Surprise::default())),
            alarm: Alarm::default(),
        }
    }
}

impl Detector for Standard {
    fn observe(&mut self, at: Timestamp, value: f64) -> Reading {
        if !value.is_finite() {
            return Reading::default();
        }
        let views = self.trends.follow(self.units.convert(value));
        // A series that has hardly moved has only its size to go by: 61 after forty times 60 is no anomaly.
        let grain = self.units.largest * 0.25_f64.powi(self.trends.moves) + 1e-100;
        let mut surprise = 0.0;
        for (scale, season, history) in &mut self.seasons {
            let distance = season.observe(at, views[*scale].level);
            surprise += history.weigh(distance, self.scales[*scale].floor(grain));
        }
        for (scale, view) in self.scales.iter_mut().zip(views) {
            surprise += scale.observe(view, grain);
        }
        self.alarm.judge(surprise)
    }

    /// Grows as the memories fill, and always covers the next value. It never passes 128 KiB.
    fn footprint(&self) -> usize {
        let scales = self.scales.iter().map(|scale| scale.delay.heap() + scale.shapes.heap());
        let seasons = self.seasons.iter().map(|(_, season, _)| season.heap());
        size_of::<Self>() + scales.chain(seasons).sum::<usize>()
    }
}

/// Brings values of any size to where their squares neither overflow nor vanish.
#[derive(Debug, Clone, Default)]
struct Units {
    /// The size of the first value that was not zero.
    unit: f64,
    largest: f64,
}

impl Units {
    /// A wild value is cut to this many times the largest before it, or the averages would take ages to recover.
    const LEAP: f64 = 1e3;

    fn convert(&mut self, value: f64) -> f64 {
        if value == 0.0 {
            return 0.0;
        }
        if self.unit == 0.0 {
            self.unit = value.abs();
            self.largest = 1.0;
        }
        let limit = (self.largest * Self::LEAP).min(1e100);
        let value = (value / self.unit).clamp(-limit, limit);
        self.largest = self.largest.max(value.abs());
        value
    }
}

/// The series at one time scale.
#[derive(Debug, Clone, Copy)]
struct View {
    level: f64,
    shape: Shape,
}

/// Averages of the value, and of the size of its steps, over 4, 16 and 64 values.
#[derive(Debug, Clone, Default)]
struct Trends {
    last: Option<f64>,
    /// How often the value has changed, up to where the grain is little more than rounding error.
    moves: i32,
    short: Trend<4>,
    medium: Trend<16>,
    long: Trend<64>,
}

impl Trends {
    fn follow(&mut self, value: f64) -> [View; 4] {
        let step = self.last.replace(value).map_or(0.0, |last| (value - last).abs());
        self.moves = (self.moves + i32::from(step > 0.0)).min(20);
        let short = self.short.follow(value, step, value);
        let medium = self.medium.follow(value, step, short.level);
        let long = self.long.follow(value, step, medium.level);
        [View { level: value, shape: [value, 0.0, 0.0] }, short, medium, long]
    }
}

#[derive(Debug, Clone, Default)]
struct Trend<const SPAN: u32> {
    level: Mean<SPAN>,
    roughness: Mean<SPAN>,
}

impl<const SPAN: u32> Trend<SPAN> {
    /// The shape includes the next finer scale's level, which shows where the series is heading.
    fn follow(&mut self, value: f64, step: f64, finer: f64) -> View {
        self.level.add(value);
        self.roughness.add(step);
        View { level: self.level.get(), shape: [finer, self.level.get(), self.roughness.get()] }
    }
}

/// What is remembered of one time scale.
#[derive(Debug, Clone)]
struct Scale {
    delay: Delay<View>,
    range: Range,
    shapes: Shapes,
    beyond_range: Surprise,
    new_shape: Surprise,
    centre: Mean<2048>,
    spread: Mean<2048>,
}

impl Scale {
    fn new(span: usize) -> Self {
        Self {
            delay: Delay::new(span),
            range: Range::new(),
            shapes: Shapes::default(),
            beyond_range: Surprise::default(),
            new_shape: Surprise::default(),
            centre: Mean::default(),
            spread: Mean::default(),
        }
    }

    fn observe(&mut self, view: View, grain: f64) -> f64 {
        if let Some(past) = self.delay.pass(view) {
            self.range.learn(past.level);
            self.shapes.learn(past.shape);
        }
        let floor = self.floor(grain);
        self.centre.add(view.level);
        self.spread.add((view.level - self.centre.get()).abs());
        self.beyond_range.weigh(self.range.distance(view.level), floor)
            + self.new_shape.weigh(self.shapes.distance(view.shape), floor)
    }

    fn floor(&self, grain: f64) -> f64 {
        FLOOR * self.spread.get().max(grain)
    }
}

/// Reports an episode once, at its start.
#[derive(Debug, Clone, Default)]
struct Alarm {
    seen: u64,
    quiet_until: u64,
    peak: f64,
    /// The latest surprise, until it has fallen to half the threshold. Steady growth is thus one episode.
    lingering: Option<f64>,
}

impl Alarm {
    fn judge(&mut self, surprise: f64) -> Reading {
        self.seen += 1;
        if self.seen > self.quiet_until {
            self.peak = self.lingering.unwrap_or(0.0);
        }
        let threshold = THRESHOLD.max(ESCALATION * self.peak);
        let score = surprise / (surprise + threshold);
        let anomaly = score >= 0.5;
        if anomaly {
            // A short series, such as a nightly job's, would otherwise go unwatched for most of its life.
            self.quiet_until = self.seen + QUIET.min(self.seen / 8);
        }
        self.peak = self.peak.max(surprise);
        let lingers = anomaly || (self.lingering.is_some() && surprise > THRESHOLD / 2.0);
        self.lingering = lingers.then_some(surprise);
        Reading { score, anomaly }
    }
}
