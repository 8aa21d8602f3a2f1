//! What every anomaly detector does.

use jiff::Timestamp;

/// Reads one series, a value at a time, and never looks ahead.
pub trait Detector: Send {
    /// How unusual this value is after those before it.
    fn observe(&mut self, at: Timestamp, value: f64) -> Reading;

    /// The most memory that this detector ever holds, in bytes.
    fn footprint(&self) -> usize;
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Reading {
    /// From 0 (ordinary) to 1.
    pub score: f64,
    pub anomaly: bool,
}
