//! Reading a series from a file as people save it.

use hivewright_core::dates::Fault;
use hivewright_core::numbers::{self, Notation, Style};
use hivewright_core::text::{fold, one_line};
use hivewright_core::{Grid, Invalid, invalid};
use jiff::Timestamp;

use super::times;

/// A title as wide as the table passes for its header, so the true one is looked for this far down.
const SEARCHED_ROWS: usize = 50;
/// Names for the column of times, where none is called `timestamp`.
const TIMES: &[&str] = &["time", "date", "datetime", "时间", "时间戳", "日期", "시간", "날짜", "일시"];
const VALUES: &[&str] = &["value", "值", "数值", "값"];

/// One row of a series.
#[derive(Debug, Clone, PartialEq)]
pub struct Point {
    /// As the file spells it.
    pub timestamp: String,
    pub at: Timestamp,
    /// NaN where the file has no value.
    pub value: f64,
}

/// Reads the columns `timestamp` and `value`, or the only two columns, in the file's order.
pub fn read_series(name: &str, bytes: &[u8]) -> Result<Vec<Point>, Invalid> {
    let grid = Grid::read(name, bytes)?;
    if let Some(sheet) = &grid.chosen_sheet {
        tracing::warn!("{name}: only its longest sheet, {sheet:?}, is read");
    }
    points(name, &grid).or_else(|error| {
        // With decimal commas, `a;1,5` splits as evenly at the comma. Another file name breaks the tie.
        let other = (grid.delimiter == Some(b',')).then(|| Grid::read("series.tsv", bytes));
        match other {
            Some(Ok(other)) if other.delimiter != grid.delimiter => points(name, &other),
            _ => Err(error),
        }
    })
}

fn points(name: &str, grid: &Grid) -> Result<Vec<Point>, Invalid> {
    let rows: Vec<&[String]> = std::iter::once(&grid.columns).chain(&grid.rows).map(Vec::as_slice).collect();
    let Layout { first, time, value } = layout(name, &rows)?;
    let header = first.checked_sub(1).map(|index| rows[index]);
    let rows: Vec<&[String]> = rows[first..].iter().copied().filter(|row| Some(*row) != header).collect();
    let cells = |column: usize| rows.iter().map(|row| row[column].trim()).collect::<Vec<_>>();
    let stamps = cells(time);
    let values = cells(value);
    let explain = |cells: &[&str], (row, cause): Fault| {
        invalid!("{name}, data row {}: {:?} {cause}", row + 1, one_line(cells[row], 60))
    };
    let times = times::read(name, &stamps).map_err(|fault| explain(&stamps, fault))?;
    let values = read_values(&values, grid.delimiter).map_err(|fault| explain(&values, fault))?;
    if !values.iter().any(|value| value.is_finite()) {
        return Err(invalid!("{name} has no values; it needs rows like 2024-03-31 14:05:00,12.5"));
    }
    if times.first() > times.last() && times.iter().rev().is_sorted() {
        return Err(invalid!("{name} has its newest row first; sort it from oldest to newest"));
    }
    let points = stamps.into_iter().zip(times).zip(values);
    Ok(points.map(|((stamp, at), value)| Point { timestamp: stamp.to_owned(), at, value }).collect())
}

/// A value without its percent sign. Infinity counts as missing.
fn bare(cell: &str) -> &str {
    let is_infinite = cell.parse().is_ok_and(f64::is_infinite);
    if is_infinite { "" } else { cell.trim_end_matches(['%', '％']).trim_end().trim_end_matches('.') }
}

/// A missing value is NaN.
fn read_values(cells: &[&str], delimiter: Option<u8>) -> Result<Vec<f64>, Fault> {
    let columns = [cells.iter().map(|cell| bare(cell)).collect::<Vec<_>>()];
    let notation = match numbers::styles(&columns, delimiter)[0] {
        Style::Sure(notation) => notation,
        Style::Unsure(_, row) => {
            return Err((
                row,
                "may have decimals or thousands; save the numbers with no thousands separator",
            ));
        }
        Style::NotNumbers(row) => {
            return Err((
                row,
                "is not a number in the column's style; write it like 1234.5, or leave it blank",
            ));
        }
    };
    let value =
        |cell: &&str| notation.respell(cell).and_then(|number| number.parse().ok()).unwrap_or(f64::NAN);
    Ok(columns[0].iter().map(value).collect())
}

fn is_value(cell: &str) -> bool {
    let notations = [Notation::Point, Notation::Comma];
    numbers::is_missing(bare(cell)) || notations.iter().any(|notation| notation.respell(bare(cell)).is_some())
}

/// The first row of data, and the two columns.
struct Layout {
    first: usize,
    time: usize,
    value: usize,
}

fn named(row: &[String], names: &[&str]) -> Vec<usize> {
    let is_named = |cell: &str| cell.len() < 100 && names.contains(&fold(cell).as_str());
    (0..row.len()).filter(|column| is_named(&row[*column])).collect()
}

fn time_columns(row: &[String]) -> Vec<usize> {
    Some(named(row, &["timestamp"])).filter(|found| !found.is_empty()).unwrap_or_else(|| named(row, TIMES))
}

/// `rows` starts with what the grid took for its header.
fn layout(name: &str, rows: &[&[String]]) -> Result<Layout, Invalid> {
    let top = &rows[..rows.len().min(SEARCHED_ROWS)];
    for (index, row) in top.iter().enumerate() {
        let time = time_columns(row);
        match (time.as_slice(), named(row, VALUES).as_slice()) {
            ([], _) | (_, []) => {}
            (&[time], &[value]) => return Ok(Layout { first: index + 1, time, value }),
            _ => {
                return Err(invalid!(
                    "{name} has more than one column of times or of values; keep one timestamp and one value"
                ));
            }
        }
    }
    match rows[0] {
        [_, second]
            if time_columns(rows[0]) == [1]
                && (fold(second) != "time"
                    || rows.get(1).is_some_and(|row| times::is_surely_time(row[1].trim()))) =>
        {
            Ok(Layout { first: 1, time: 1, value: 0 })
        }
        [time, value] => {
            let has_no_header = times::is_time(time.trim()) && is_value(value.trim());
            Ok(Layout { first: usize::from(!has_no_header), time: 0, value: 1 })
        }
        columns => Err(invalid!(
            "{name} needs the columns timestamp and value (found: {}); rename them, or keep only those two",
            one_line(&columns.join(", "), 200)
        )),
    }
}
