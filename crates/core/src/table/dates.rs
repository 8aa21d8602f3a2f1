//! Dates and times as people write them. The order of day, month and year is decided by a whole column.

use std::sync::LazyLock;

use jiff::civil::{Date, Time};
use jiff::fmt::temporal::Pieces;
use jiff::tz::Offset;
use regex::{Captures, Regex};

use crate::text::fold;

/// A date, with its time of day and offset where it has them. It displays as ISO 8601.
pub type Moment = Pieces<'static>;

/// Why a column cannot be read, and the index of the cell that shows it.
pub type Fault = (usize, &'static str);

const LONGEST: usize = 100;
const MONTHS: &str = "january february march april may june july august september october november december";

/// A date of three parts, then perhaps a time of day and an offset.
static SPELLED: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?x)^
        (?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,?\ )?
        (?<a>[0-9]{1,4}|[a-z]{3,9}) (?:st|nd|rd|th)? (?:(?<year_mark>[年년])\ ?|[-/.\ ]+)
        (?<b>[0-9]{1,2}|[a-z]{3,9}) (?:st|nd|rd|th)? [-/.,\ 月월]+
        (?<c>[0-9]{1,4}) (?:[.日일](?:\ ?(?:星期.|.요일))?\ ?|[t,\ ]+|$)
        (?:
            (?<half>上午|下午|午前|午後|오전|오후)? \ ?
            (?<hour>[0-9]{1,2}) (?::|[时時시]\ ?) (?<minute>[0-9]{2})
            (?:(?::|[分분]\ ?) (?:(?<second>[0-9]{2}) (?:[.,](?<fraction>[0-9]{1,9}))? [秒초]?)?)?
            \ ? (?<meridiem>[ap]m)? \ ? (?:z|utc|gmt)?
            (?:(?<sign>[-+]) (?<hours>[0-9]{2}) :? (?<minutes>[0-9]{2})?)?
        )? $";
    Regex::new(pattern).expect("the pattern is valid")
});

#[derive(Clone, Copy, PartialEq)]
enum First {
    Day,
    Month,
    Year,
}

pub fn read(cells: &[&str]) -> Result<Vec<Moment>, Fault> {
    let mut columns: [Result<Vec<Moment>, usize>; 3] = std::array::from_fn(|_| Ok(Vec::new()));
    for (row, cell) in cells.iter().enumerate() {
        for (column, meaning) in columns.iter_mut().zip(interpretations(cell)) {
            match (column.as_mut(), meaning) {
                (Ok(moments), Some(moment)) => moments.push(moment),
                (Ok(_), None) => *column = Err(row),
                (Err(_), _) => {}
            }
        }
        if columns.iter().all(Result::is_err) {
            return Err((row, "is not a time in the column's style; write it like 2024-03-31 14:05:00"));
        }
    }
    let [day_first, month_first, year_first] = columns.map(Result::ok);
    let mut readings: Vec<Vec<Moment>> = day_first.into_iter().chain(month_first).collect();
    // Nearly any `14/03/24` could have its year first. That is worth a doubt only if it draws the dates closer.
    let year_first = year_first.filter(|column| readings.iter().all(|other| span(column) < span(other)));
    let doubt = match year_first {
        Some(_) => "may have the year first or last; write dates like 2024-03-31",
        None => "may have the day or the month first; write dates like 2024-03-31",
    };
    readings.extend(year_first);
    let reading = readings.pop().unwrap_or_default();
    let differs = |other: &Vec<Moment>| other.iter().zip(&reading).position(|(a, b)| a != b);
    match readings.iter().find_map(differs) {
        Some(row) => Err((row, doubt)),
        None => Ok(reading),
    }
}

pub fn is_date(cell: &str) -> bool {
    interpretations(cell).iter().any(Option::is_some)
}

fn span(column: &[Moment]) -> Option<jiff::SignedDuration> {
    let dates = column.iter().map(Moment::date);
    Some(dates.clone().max()?.duration_since(dates.min()?))
}

/// What the text means with the day first, the month first, and the year first.
fn interpretations(cell: &str) -> [Option<Moment>; 3] {
    if cell.len() > LONGEST {
        return Default::default();
    }
    if let Ok(iso) = Pieces::parse(cell) {
        return std::array::from_fn(|_| Some(iso.clone().into_owned()));
    }
    // Some programs put a narrow space before AM and PM.
    let text = fold(cell);
    let parts = SPELLED.captures(&text);
    [First::Day, First::Month, First::Year].map(|first| spelled(parts.as_ref()?, first))
}

fn spelled(parts: &Captures<'_>, first: First) -> Option<Moment> {
    let part = |name| parts.name(name).map_or("", |part| part.as_str());
    let number = |name| part(name).parse::<i8>().unwrap_or(0);
    let date = Moment::from(date(parts, first)?);
    if part("hour").is_empty() {
        return Some(date);
    }
    let hour = match (part("half"), part("meridiem"), number("hour")) {
        ("", "", hour) => hour,
        ("", "am", hour @ 1..=12) | ("上午" | "午前" | "오전", "", hour @ 0..=12) => hour % 12,
        ("", "pm", hour @ 1..=12) | ("下午" | "午後" | "오후", "", hour @ 0..=12) => hour % 12 + 12,
        _ => return None,
    };
    let nanosecond = format!("{:0<9}", part("fraction")).parse().ok()?;
    let moment = date.with_time(Time::new(hour, number("minute"), number("second"), nanosecond).ok()?);
    let east = i32::from(number("hours")) * 3600 + i32::from(number("minutes")) * 60;
    Some(match part("sign") {
        "" => moment,
        sign => moment.with_offset(Offset::from_seconds(if sign == "-" { -east } else { east }).ok()?),
    })
}

fn date(parts: &Captures<'_>, first: First) -> Option<Date> {
    let a = &parts["a"];
    let b = &parts["b"];
    let c = &parts["c"];
    let named = |part: &str| MONTHS.split(' ').zip(1..).find(|(name, _)| name.starts_with(part));
    // Where dates are written with dots, the month does not come first.
    let dotted = parts[0].trim_start_matches(|c: char| c.is_ascii_digit()).starts_with('.');
    let (year, month, day) = match (named(a), named(b), first) {
        (Some(_), ..) => (c, a, b),
        _ if a.len() == 4 || parts.name("year_mark").is_some() => (a, b, c),
        (_, None, First::Year) if c.len() <= 2 => (a, b, c),
        (_, None, First::Year) => return None,
        (_, None, First::Month) if !dotted => (c, a, b),
        _ => (c, b, a),
    };
    let year = match (year.len(), year.parse::<i16>().ok()?) {
        (4, year) => year,
        (2, year @ 69..) => 1900 + year,
        (2, year) => 2000 + year,
        _ => return None,
    };
    let month = named(month).map(|(_, month)| month).or_else(|| month.parse().ok())?;
    Date::new(year, month, day.parse().ok()?).ok()
}
