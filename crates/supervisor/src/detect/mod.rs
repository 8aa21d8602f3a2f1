//! Finding anomalies in a series, online and in fixed memory.

mod alarm;
mod detector;
mod file;
mod memory;
mod standard;
mod surprise;
mod times;
mod views;

pub use detector::{Detector, Reading};
pub use file::{Point, read_series};
pub use standard::Standard;

/// The two halves of [`Standard`], with which the benchmark tries other constants.
#[doc(hidden)]
pub mod parts {
    pub use super::alarm::{Alarm, AlarmConstants};
    pub use super::standard::{ALARM, SURPRISE};
    pub use super::surprise::SurpriseConstants;
    pub use super::views::Views;
}
