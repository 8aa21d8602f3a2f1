//! The column of times in a series: dates, or numbers that stand for them.

use std::ops::Range;

use hivewright_core::dates::{self, Fault, Moment};
use jiff::Timestamp;
use jiff::civil::{DateTime, Time};
use jiff::tz::Offset;

/// 1970 to 2099 in a spreadsheet's count of days. As Unix time, all of it would be the first day of 1970.
const SERIAL_DAYS: Range<f64> = 25_569.0..73_051.0;
/// A spreadsheet that shows a long number as `1.71189E+12` saves it so too.
const DIGITS_SHOWN: usize = 6;

/// A time with no offset is taken as UTC, which keeps its time of day as written.
pub(super) fn read(name: &str, cells: &[&str]) -> Result<Vec<Timestamp>, Fault> {
    if cells.first().is_some_and(|cell| count(cell).is_none()) {
        return each(&dates::read(cells)?, instant, "is out of range");
    }
    if let Some(times) = cells.iter().map(|cell| compact(cell)).collect() {
        return Ok(times);
    }
    let counts = each(cells, |cell| count(cell), "is not a time in the column's style, which is a number")?;
    if let Some(row) = cells.iter().position(|cell| is_rounded(cell)) {
        return Err((
            row,
            "has lost digits in a spreadsheet; format the column as whole numbers, and save again",
        ));
    }
    if !counts.iter().all(|count| SERIAL_DAYS.contains(count)) {
        return each(&counts, unix, "is out of range");
    }
    let times = each(&counts, serial, "is out of range")?;
    tracing::warn!("{name}: the times are read as a spreadsheet's dates, so {} is {}", cells[0], times[0]);
    Ok(times)
}

pub(super) fn is_time(cell: &str) -> bool {
    count(cell).is_some() || dates::is_date(cell)
}

/// A date, or a number too large to be a measure of how long something took.
pub(super) fn is_surely_time(cell: &str) -> bool {
    count(cell).map_or_else(|| dates::is_date(cell), |count| count >= 1e9)
}

fn each<T, U>(cells: &[T], read: impl Fn(&T) -> Option<U>, cause: &'static str) -> Result<Vec<U>, Fault> {
    cells.iter().enumerate().map(|(row, cell)| read(cell).ok_or((row, cause))).collect()
}

fn instant(moment: &Moment) -> Option<Timestamp> {
    let civil = moment.date().to_datetime(moment.time().unwrap_or(Time::MIN));
    moment.to_numeric_offset().unwrap_or(Offset::UTC).to_timestamp(civil).ok()
}

fn count(cell: &str) -> Option<f64> {
    cell.replacen(',', ".", 1).parse().ok().filter(|count: &f64| count.is_finite())
}

fn is_rounded(cell: &str) -> bool {
    cell.split_once("E+").is_some_and(|(mantissa, _)| mantissa.len() <= DIGITS_SHOWN + 1)
}

/// `202403`, `20240331` and so on down to the second, in the 20th or 21st century.
fn compact(cell: &str) -> Option<Timestamp> {
    let fits = [6, 8, 10, 12, 14].contains(&cell.len()) && (cell.starts_with("19") || cell.starts_with("20"));
    let whole = format!("{}{}", fits.then_some(cell)?, &"00000101000000"[cell.len()..]);
    let civil: DateTime = format!("{}T{}", whole.get(..8)?, whole.get(8..)?).parse().ok()?;
    Offset::UTC.to_timestamp(civil).ok()
}

/// Seconds, milliseconds, microseconds or nanoseconds, whichever gives a time before the year 5000 or so.
fn unix(count: &f64) -> Option<Timestamp> {
    let per_second = [1.0, 1e3, 1e6, 1e9].into_iter().find(|unit| (count / unit).abs() < 1e11)?;
    Timestamp::from_microsecond((count / per_second * 1e6).round() as i64).ok()
}

fn serial(days: &f64) -> Option<Timestamp> {
    Timestamp::from_second(((days - SERIAL_DAYS.start) * 86_400.0).round() as i64).ok()
}
