//! What the charts that run over days have in common.

use jiff::{SignedDuration, Timestamp};

use crate::server::web::filters::percent;

/// As many as a chart has colours.
pub(super) const MOST_LINES: usize = 6;

pub(super) fn days_ago(days: u32) -> Timestamp {
    Timestamp::now() - SignedDuration::from_hours(24 * i64::from(days))
}

/// A day's mean score, as a point on a chart.
pub(super) fn day_point(day: Timestamp, quality: f64, scored: u64) -> (f64, f64, String) {
    (
        day.as_second() as f64,
        quality,
        format!("{}: {} over {scored} scored", day.strftime("%-d %b"), percent(quality)),
    )
}
