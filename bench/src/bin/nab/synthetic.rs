//! Seeded series of kinds that the real ones lack: short hourly series, long and spiky counts, and plain noise.

use std::f64::consts::TAU;

use fastrand::Rng;
use jiff::{SignedDuration, Timestamp};

use crate::series::{Series, probation};

/// Prices with an even seed, and a road sensor that skips readings with an odd one. Two to four spikes, dips or
/// changes of level are labelled. Smaller spikes are not, nor is the large one that half of the series start with.
pub(crate) fn short(seed: u64) -> Series {
    let rng = &mut Rng::with_seed(seed);
    let rows = rng.usize(1100..=2500);
    let is_sensor = seed % 2 == 1;
    let rhythm = between(rng, 0.0, 3.0);
    let drift = between(rng, 0.0, 1.5);
    let mut slow = Wander::new(200.0);
    let mut fast = Wander::new(between(rng, 1.0, 4.0));
    let mut minute = 0;
    let mut minutes = Vec::new();
    // In standard deviations of the noise.
    let mut levels = Vec::new();
    for _ in 0..rows {
        minute += if is_sensor { sensor_gap(rng) } else { 60 };
        let blip = if rng.f64() < 0.01 { between(rng, 1.0, 4.0) } else { 0.0 };
        minutes.push(minute);
        levels.push(rhythm * time_of_day(minute) + drift * slow.next(rng) + fast.next(rng) + blip);
    }
    let spread = (1.0 + drift * drift + rhythm * rhythm / 2.0).sqrt();
    if rng.bool() {
        levels[rng.usize(20..probation(rows))] += spread * between(rng, 6.0, 14.0);
    }
    let count = rng.usize(2..=4);
    let events = apart(std::iter::repeat_with(|| rng.usize(..rows)), count, rows);
    for row in &events {
        let sign = if rng.f64() < 0.7 { 1.0 } else { -1.0 };
        let (length, size) = match rng.u8(..4) {
            0 | 1 => (1, between(rng, 4.0, 10.0)),
            2 => (rng.usize(3..12), between(rng, 3.0, 7.0)),
            _ => (rng.usize(50..600), between(rng, 1.5, 4.0)),
        };
        levels.iter_mut().skip(*row).take(length).for_each(|level| *level += sign * size * spread);
    }
    let skew = between(rng, 0.05, 0.25) / spread;
    let value = |level: f64| if is_sensor { (90.0 - 3.0 * level).round() } else { (skew * level).exp() };
    let points = minutes.into_iter().zip(levels).map(|(minute, level)| (time(minute), value(level)));
    labelled(format!("short {seed}"), points.collect(), &events)
}

/// Mostly ten minutes, at times hours.
fn sensor_gap(rng: &mut Rng) -> i64 {
    5 * (1.0 + pareto(rng, 1.3)).min(300.0) as i64
}

/// Counts every five minutes, with a daily rhythm and bursts of heavy-tailed size. The two to five bursts that are
/// largest, by height and length together, are labelled.
pub(crate) fn spiky(seed: u64) -> Series {
    const ROWS: usize = 15_000;
    let rng = &mut Rng::with_seed(seed);
    let usual = between(rng, 0.0, 4.0).exp();
    let rhythm = between(rng, 0.2, 0.8);
    let tail = between(rng, 1.2, 2.2);
    let burst_chance = between(rng, 0.005, 0.03);
    let jitter = between(rng, 0.15, 0.5);
    let mut extra = vec![0.0; ROWS];
    let mut bursts = Vec::new();
    for row in 0..ROWS {
        if rng.f64() < burst_chance {
            let height = pareto(rng, tail);
            let life = (0.5 * pareto(rng, 1.2)).min(40.0);
            for (age, extra) in extra[row..].iter_mut().take(300).enumerate() {
                *extra += height * (-(age as f64) / life).exp();
            }
            bursts.push((height * (1.0 + life).sqrt(), row));
        }
    }
    bursts.sort_by(|a, b| b.0.total_cmp(&a.0));
    let events = apart(bursts.iter().map(|(_, row)| *row), rng.usize(2..=5), ROWS);
    let mut mood = Wander::new(150.0);
    let points = (0..).step_by(5).zip(extra).map(|(minute, extra)| {
        let routine = (rhythm * time_of_day(minute) + 0.25 * mood.next(rng)).exp();
        let rate = usual * (routine * (jitter * normal(rng)).exp() + extra * (0.2 * normal(rng)).exp());
        (time(minute), (rate + rate.sqrt() * normal(rng)).round().max(0.0))
    });
    labelled(format!("spiky {seed}"), points.collect(), &events)
}

/// A thousand hourly values in which nothing happens.
pub(crate) fn noise(seed: u64) -> Series {
    let rng = &mut Rng::with_seed(seed);
    let points = (0..1000).map(|hour| (time(60 * hour), 60.0 + normal(rng))).collect();
    Series { name: format!("noise {seed}"), family: None, points, windows: Vec::new() }
}

/// As in NAB, the windows are centred on the events, and together cover a tenth of the series.
fn reach(events: usize, rows: usize) -> usize {
    rows / (20 * events)
}

/// The first `count` candidates whose windows are scored in full and do not overlap, in order.
fn apart(candidates: impl Iterator<Item = usize>, count: usize, rows: usize) -> Vec<usize> {
    let reach = reach(count, rows);
    let mut events: Vec<usize> = Vec::new();
    for row in candidates.filter(|row| (probation(rows) + reach..rows - reach).contains(row)) {
        if events.iter().all(|event| event.abs_diff(row) > 2 * reach) {
            events.push(row);
        }
        if events.len() == count {
            break;
        }
    }
    events.sort_unstable();
    events
}

fn labelled(name: String, points: Vec<(Timestamp, f64)>, events: &[usize]) -> Series {
    let reach = reach(events.len(), points.len());
    let windows = events.iter().map(|row| row - reach..=row + reach).collect();
    Series { name, family: None, points, windows }
}

fn time(minute: i64) -> Timestamp {
    Timestamp::UNIX_EPOCH + SignedDuration::from_mins(minute)
}

/// From -1 to 1.
fn time_of_day(minute: i64) -> f64 {
    (TAU * minute as f64 / 1440.0).sin()
}

/// Noise with a standard deviation of 1 that remembers its past for about `span` values.
struct Wander {
    kept: f64,
    value: f64,
}

impl Wander {
    fn new(span: f64) -> Self {
        Self { kept: 1.0 - 1.0 / span, value: 0.0 }
    }

    fn next(&mut self, rng: &mut Rng) -> f64 {
        self.value = self.kept * self.value + (1.0 - self.kept * self.kept).sqrt() * normal(rng);
        self.value
    }
}

fn between(rng: &mut Rng, low: f64, high: f64) -> f64 {
    low + (high - low) * rng.f64()
}

fn normal(rng: &mut Rng) -> f64 {
    (-2.0 * (1.0 - rng.f64()).ln()).sqrt() * (TAU * rng.f64()).cos()
}

fn pareto(rng: &mut Rng, tail: f64) -> f64 {
    (1.0 - rng.f64()).powf(-1.0 / tail)
}
