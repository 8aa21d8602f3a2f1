//! Line charts. Every position is a percentage of the plot, so that a chart fits any width and its text keeps its size.

use jiff::Timestamp;
use serde::Serialize;

use super::scale::place;

const HOUR: f64 = 3600.0;
const DAY: f64 = 24.0 * HOUR;
/// An axis has about this many steps.
const STEPS: f64 = 4.0;
/// A longer series has only its last point marked.
const MOST_DOTS: usize = 45;

pub(crate) struct Axis {
    ends: (f64, f64),
    step: f64,
    label: fn(f64) -> String,
}

fn date(seconds: f64, format: &str) -> String {
    Timestamp::from_second(seconds as i64).map(|at| at.strftime(format).to_string()).unwrap_or_default()
}

fn extent(values: impl IntoIterator<Item = f64>) -> (f64, f64) {
    let ends = values.into_iter().map(|value| (value, value));
    ends.reduce(|(low, high), (value, _)| (low.min(value), high.max(value))).unwrap_or_default()
}

impl Axis {
    /// Round steps that take in zero and all of `values`.
    pub(crate) fn covering(values: impl IntoIterator<Item = f64>, label: fn(f64) -> String) -> Self {
        let (low, high) = extent(values.into_iter().chain([0.0]));
        let high = if high > low { high } else { STEPS };
        let rough = high / STEPS - low / STEPS;
        let unit = 10f64.powf(rough.log10().floor());
        let step =
            [1.0, 2.0, 2.5, 5.0].into_iter().find(|times| times * unit >= rough).unwrap_or(10.0) * unit;
        Self { ends: ((low / step).floor() * step, (high / step).ceil() * step), step, label }
    }

    /// From zero to exactly `count`, in whole steps.
    pub(crate) fn up_to(count: f64, label: fn(f64) -> String) -> Self {
        Self { ends: (0.0, count), step: Self::covering([count], label).step.ceil(), label }
    }

    /// From the earliest of `times` to the latest, in UTC. Its values are seconds.
    pub(crate) fn of_time(times: impl IntoIterator<Item = Timestamp>) -> Self {
        let (low, high) = extent(times.into_iter().map(|at| at.as_second() as f64));
        let rough = (high - low) / (STEPS + 1.0);
        let mut steps = [60.0, 300.0, 900.0, HOUR, 3.0 * HOUR, 6.0 * HOUR].into_iter();
        match steps.find(|step| *step >= rough) {
            Some(step) => Self { ends: (low, high), step, label: |at| date(at, "%R") },
            None => {
                Self { ends: (low, high), step: (rough / DAY).ceil() * DAY, label: |at| date(at, "%-d %b") }
            }
        }
    }

    fn ticks(&self) -> Vec<Mark> {
        let first = (self.ends.0 / self.step - 1e-9).ceil();
        let last = (self.ends.1 / self.step + 1e-9).floor();
        let values = (first as i64..=last as i64).take(12).map(|n| n as f64 * self.step);
        values.map(|value| self.mark(value, (self.label)(value))).collect()
    }

    fn mark(&self, value: f64, label: String) -> Mark {
        Mark { at: place(value, self.ends), label }
    }
}

#[derive(Serialize)]
struct Mark {
    at: f64,
    label: String,
}

#[derive(Serialize)]
struct Series {
    name: String,
    points: String,
    dots: Vec<(f64, f64, String)>,
}

#[derive(Serialize)]
pub(crate) struct Chart {
    #[serde(skip)]
    axes: (Axis, Axis),
    x_ticks: Vec<Mark>,
    y_ticks: Vec<Mark>,
    series: Vec<Series>,
    band: String,
    /// Upright lines, and level ones.
    events: Vec<Mark>,
    bars: Vec<Mark>,
}

impl Chart {
    pub(crate) fn new(x: Axis, y: Axis) -> Self {
        let (series, band, events, bars) = Default::default();
        Self { x_ticks: x.ticks(), y_ticks: y.ticks(), axes: (x, y), series, band, events, bars }
    }

    fn at(&self, x: f64, y: f64) -> (f64, f64) {
        (place(x, self.axes.0.ends), place(-y, (-self.axes.1.ends.1, -self.axes.1.ends.0)))
    }

    fn outline(&self, points: impl Iterator<Item = (f64, f64)>) -> String {
        points.map(|(x, y)| self.at(x, y)).map(|(x, y)| format!("{x},{y} ")).collect()
    }

    /// Each point comes with what a hover on it says.
    pub(crate) fn line(&mut self, name: &str, points: impl IntoIterator<Item = (f64, f64, String)>) {
        let points = Vec::from_iter(points);
        let skipped = if points.len() > MOST_DOTS { points.len() - 1 } else { 0 };
        let outline = self.outline(points.iter().map(|(x, y, _)| (*x, *y)));
        let dots = points.into_iter().skip(skipped).map(|(x, y, note)| (self.at(x, y), note));
        let dots = dots.map(|((x, y), note)| (x, y, note)).collect();
        self.series.push(Series { name: name.to_owned(), points: outline, dots });
    }

    /// Shades from a low to a high at each x.
    pub(crate) fn band(&mut self, ranges: &[(f64, f64, f64)]) {
        let highs = ranges.iter().map(|(x, _, high)| (*x, *high));
        self.band = self.outline(highs.chain(ranges.iter().rev().map(|(x, low, _)| (*x, *low))));
    }

    pub(crate) fn event(&mut self, x: f64, label: String) {
        self.events.push(self.axes.0.mark(x, label));
    }

    pub(crate) fn bar(&mut self, y: f64, label: String) {
        self.bars.push(self.axes.1.mark(y, label));
    }
}
