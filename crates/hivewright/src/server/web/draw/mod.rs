//! The geometry of what `drawings.html` draws as SVG.

mod chart;
mod graph;
mod timeline;

pub(super) use self::chart::{Axis, Chart};
pub(super) use self::graph::{Graph, Node};
pub(super) use self::timeline::{Span, Timeline};

/// Where `value` lies between the two ends, in percent.
fn place(value: f64, (low, high): (f64, f64)) -> f64 {
    let share = if high > low { (value - low) / (high - low) } else { 0.5 };
    (share.clamp(0.0, 1.0) * 10_000.0).round() / 100.0
}
