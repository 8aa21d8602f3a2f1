//! Finding anomalies in a series, online and in fixed memory.

mod detector;
mod file;
mod memory;
mod standard;
mod surprise;
mod times;

pub use detector::{Detector, Reading};
pub use file::{Point, read_series};
pub use standard::Standard;
