//! Eleven views of a series, each of which says how surprised it is by a value.

use jiff::Timestamp;

use super::memory::{Delay, Range, Season, Shape, Shapes};
use super::surprise::{Mean, Surprise, SurpriseConstants};

#[derive(Debug, Clone)]
pub struct Views {
    constants: SurpriseConstants,
    units: Units,
    trends: Trends,
    centre: Mean<2048>,
    /// Of single values. A slow average's own spread is so small that its ordinary wandering would surprise.
    spread: Mean<2048>,
    scales: [Scale; 4],
    /// Each with the index of the scale whose level it watches.
    seasons: [(usize, Season, Surprise); 3],
}

impl Views {
    pub fn new(constants: SurpriseConstants) -> Self {
        let seasons = [(0, Season::daily()), (1, Season::weekly()), (2, Season::daily())];
        Self {
            constants,
            units: Units::default(),
            trends: Trends::default(),
            centre: Mean::default(),
            spread: Mean::default(),
            scales: [1, 4, 16, 64].map(Scale::new),
            seasons: seasons.map(|(scale, season)| (scale, season, Surprise::default())),
        }
    }

    /// The sum of the views' surprise. A value that is not finite has none, and changes nothing.
    pub fn observe(&mut self, at: Timestamp, value: f64) -> Option<f64> {
        if !value.is_finite() {
            return None;
        }
        let value = self.units.convert(value);
        let averages = self.trends.follow(value);
        // A series that has hardly moved has only its size to go by: 61 after forty times 60 is no anomaly.
        let grain = self.units.largest * 0.5_f64.powi(self.trends.moves) + 1e-100;
        let spread = self.spread.get().max(grain);
        self.centre.add(value);
        self.spread.add((value - self.centre.get()).abs());
        let mut surprise = 0.0;
        for (scale, season, history) in &mut self.seasons {
            surprise += history.weigh(season.observe(at, averages[*scale].level), spread, &self.constants);
        }
        for (scale, average) in self.scales.iter_mut().zip(averages) {
            surprise += scale.observe(average, spread, &self.constants);
        }
        Some(surprise)
    }

    pub(super) fn heap(&self) -> usize {
        let scales = self.scales.iter().map(|scale| scale.delay.heap() + scale.shapes.heap());
        let seasons = self.seasons.iter().map(|(_, season, _)| season.heap());
        scales.chain(seasons).sum()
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
struct Average {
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
    fn follow(&mut self, value: f64) -> [Average; 4] {
        let step = self.last.replace(value).map_or(0.0, |last| (value - last).abs());
        self.moves = (self.moves + i32::from(step > 0.0)).min(40);
        let short = self.short.follow(value, step, value);
        let medium = self.medium.follow(value, step, short.level);
        let long = self.long.follow(value, step, medium.level);
        [Average { level: value, shape: [value, 0.0, 0.0] }, short, medium, long]
    }
}

#[derive(Debug, Clone, Default)]
struct Trend<const SPAN: u32> {
    level: Mean<SPAN>,
    roughness: Mean<SPAN>,
}

impl<const SPAN: u32> Trend<SPAN> {
    /// The shape includes the next finer scale's level, which shows where the series is heading.
    fn follow(&mut self, value: f64, step: f64, finer: f64) -> Average {
        self.level.add(value);
        self.roughness.add(step);
        Average { level: self.level.get(), shape: [finer, self.level.get(), self.roughness.get()] }
    }
}

/// What is remembered of one time scale.
#[derive(Debug, Clone)]
struct Scale {
    delay: Delay<Average>,
    range: Range,
    shapes: Shapes,
    beyond_range: Surprise,
    new_shape: Surprise,
}

impl Scale {
    fn new(span: usize) -> Self {
        Self {
            delay: Delay::new(span),
            range: Range::new(),
            shapes: Shapes::default(),
            beyond_range: Surprise::default(),
            new_shape: Surprise::default(),
        }
    }

    fn observe(&mut self, average: Average, spread: f64, constants: &SurpriseConstants) -> f64 {
        if let Some(past) = self.delay.pass(average) {
            self.range.learn(past.level);
            self.shapes.learn(past.shape);
        }
        self.beyond_range.weigh(self.range.distance(average.level), spread, constants)
            + self.new_shape.weigh(self.shapes.distance(average.shape), spread, constants)
    }
}
