//! When a series will cross a limit.

use jiff::{SignedDuration, Timestamp};

use super::Point;
use crate::schedule::later;

const MIN_POINTS: usize = 6;

/// When the series will rise to `limit`, by the median of the slopes between all pairs of points (Theil and Sen),
/// which a spike does not move. Unless three slopes in four rise, there is noise and no trend.
pub(super) fn crossing(points: &[Point], limit: f64) -> Option<Timestamp> {
    let &(last, _) = points.last().filter(|_| points.len() >= MIN_POINTS)?;
    let age = |point: &Point| last.duration_since(point.0).as_secs_f64();
    let pairs =
        points.iter().enumerate().flat_map(|(place, a)| points[place + 1..].iter().map(move |b| (a, b)));
    let slopes = sorted(pairs.map(|(a, b)| (b.1 - a.1) / (age(a) - age(b))));
    let slope = *slopes.get(slopes.len() / 2).filter(|_| slopes[slopes.len() / 4] > 0.0)?;
    let levels = sorted(points.iter().map(|point| point.1 + slope * age(point)));
    let seconds = (limit - levels.get(levels.len() / 2)?) / slope;
    Some(later(last, SignedDuration::try_from_secs_f64(seconds.max(0.0)).ok()?))
}

fn sorted(values: impl Iterator<Item = f64>) -> Vec<f64> {
    let mut values: Vec<f64> = values.filter(|value| value.is_finite()).collect();
    values.sort_by(f64::total_cmp);
    values
}
