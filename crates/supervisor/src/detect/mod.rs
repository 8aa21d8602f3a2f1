//! Finding anomalies in a series, online and in fixed memory.

mod file;
mod memory;
mod standard;
mod surprise;
mod times;

use jiff::Timestamp;

pub use file::{Point, read_series};
pub use standard::Standard;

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
