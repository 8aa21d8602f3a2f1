//! Reading a column of times, whose order of day and month is decided by the whole column.

use std::sync::LazyLock;

use hivewright_core::text::fold;
use jiff::Timestamp;
use jiff::civil::{Date, DateTime, Time};
use jiff::tz::Offset;
use regex::Regex;

use super::numbers::Fault;

/// A date of three parts, then perhaps a time of day and an offset.
static SPELLED: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?x-u)^
        (?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,?\s+)?
        (\d{1,4}|[a-z]{3,9}) [-/.\s]+ (\d{1,2}|[a-z]{3,9}) [-/.,\s]+ (\d{1,4})
        (?:[t,\s]+ (\d{1,2}) : (\d\d) (?: : (\d\d) (?:[.,](\d{1,9}))? )? \s* ([ap]m)?)?
        \s* (?:z|utc|gmt)? (?:([-+])(\d\d):?(\d\d)?)? $";
    Regex::new(pattern).expect("the pattern is valid")
});

const MONTHS: [&str; 12] =
    ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];

/// A time with no offset is taken as UTC, which keeps its time of day as written.
pub(super) fn read(cells: &[&str]) -> Result<Vec<Timestamp>, Fault> {
    let both: Vec<_> = cells.iter().map(|cell| meanings(cell)).collect();
    let column = |order: usize| -> Result<Vec<Timestamp>, usize> {
        both.iter().enumerate().map(|(row, meanings)| meanings[order].ok_or(row)).collect()
    };
    match (column(0), column(1)) {
        (Ok(a), Ok(b)) => match a.iter().zip(&b).position(|(a, b)| a != b) {
            Some(row) => Err((row, "may have the day or the month first; write dates like 2024-03-31")),
            None => Ok(a),
        },
        (Ok(only), Err(_)) | (Err(_), Ok(only)) => Ok(only),
        (Err(a), Err(b)) => Err((
            a.max(b),
            "is not a time in the column's style; write it like 2024-03-31 14:05:00, or as Unix time",
        )),
    }
}

pub(super) fn is_time(cell: &str) -> bool {
    meanings(cell).iter().any(Option::is_some)
}

/// What the text means with the day first, and with the month first.
fn meanings(text: &str) -> [Option<Timestamp>; 2] {
    let iso = || text.parse().ok().or_else(|| Offset::UTC.to_timestamp(text.parse().ok()?).ok());
    // 20240331 is a date, but 86400000 is a count of seconds.
    let compact_date = text.len() == 8 && (text.starts_with("19") || text.starts_with("20"));
    let certain = if compact_date { iso().or_else(|| unix(text)) } else { unix(text).or_else(iso) };
    match certain {
        Some(at) => [Some(at); 2],
        None => {
            // Some programs put a narrow space before AM and PM.
            let text = fold(text);
            let parts = SPELLED.captures(&text);
            // Where dates are written with dots, the day comes first.
            let dotted = text.trim_start_matches(|c: char| c.is_ascii_digit()).starts_with('.');
            [true, dotted].map(|day_first| spelled(parts.as_ref()?, day_first))
        }
    }
}

/// Seconds, milliseconds, microseconds or nanoseconds, whichever gives a time before the year 5000 or so.
fn unix(text: &str) -> Option<Timestamp> {
    let count: f64 = text.replacen(',', ".", 1).parse().ok()?;
    let per_second = [1.0, 1e3, 1e6, 1e9].into_iter().find(|unit| (count / unit).abs() < 1e11)?;
    Timestamp::from_microsecond((count / per_second * 1e6).round() as i64).ok()
}

fn spelled(parts: &regex::Captures<'_>, day_first: bool) -> Option<Timestamp> {
    let part = |index| parts.get(index).map_or("", |part| part.as_str());
    let number = |index| part(index).parse::<i8>().unwrap_or(0);
    let hour = match (part(8), number(4)) {
        ("", hour) => hour,
        ("am", hour @ 1..=12) => hour % 12,
        ("pm", hour @ 1..=12) => hour % 12 + 12,
        _ => return None,
    };
    let time = Time::new(hour, number(5), number(6), format!("{:0<9}", part(7)).parse().ok()?).ok()?;
    let east = i32::from(number(10)) * 3600 + i32::from(number(11)) * 60;
    let offset = Offset::from_seconds(if part(9) == "-" { -east } else { east }).ok()?;
    let date = date([part(1), part(2), part(3)], day_first)?;
    offset.to_timestamp(DateTime::from_parts(date, time)).ok()
}

fn date([a, b, c]: [&str; 3], day_first: bool) -> Option<Date> {
    let named = |part: &str| {
        let short = part.get(..3)?;
        MONTHS.iter().zip(1..).find(|(name, _)| **name == short).map(|(_, month)| month)
    };
    let (year, month, day) = match (named(a), named(b)) {
        (Some(_), _) => (c, a, b),
        _ if a.len() == 4 => (a, b, c),
        (None, None) if !day_first => (c, a, b),
        _ => (c, b, a),
    };
    let year = match (year.len(), year.parse::<i16>().ok()?) {
        (4, year) => year,
        (2, year @ 69..) => 1900 + year,
        (2, year) => 2000 + year,
        _ => return None,
    };
    Date::new(year, named(month).or_else(|| month.parse().ok())?, day.parse().ok()?).ok()
}
