//! From a value to its position in a drawing.

/// Where `value` lies between the two ends, in percent.
pub(super) fn place(value: f64, (low, high): (f64, f64)) -> f64 {
    let share = if high > low { (value - low) / (high - low) } else { 0.5 };
    (share.clamp(0.0, 1.0) * 10_000.0).round() / 100.0
}
