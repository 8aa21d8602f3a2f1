//! Reading a series from a file as people save it.

use hivewright_core::text::{fold, one_line};
use hivewright_core::{Grid, Invalid, invalid};
use jiff::Timestamp;

use super::numbers::{self, Fault};
use super::times;

/// A title as wide as the table passes for its header, so the true one is looked for this far down.
const SEARCHED_ROWS: usize = 50;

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
///
/// The limits are those of [`Grid`]: 64 MiB and 200,000 rows.
pub fn read_series(name: &str, bytes: &[u8]) -> Result<Vec<Point>, Invalid> {
    let grid = Grid::read(name, bytes)?;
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
    let (stamps, values) = (cells(time), cells(value));
    let explain = |cells: &[&str], (row, cause): Fault| {
        invalid!("{name}, data row {}: {:?} {cause}", row + 1, one_line(cells[row], 60))
    };
    let times = times::read(&stamps).map_err(|fault| explain(&stamps, fault))?;
    let values = numbers::read(&values, grid.delimiter).map_err(|fault| explain(&values, fault))?;
    if !values.iter().any(|value| value.is_finite()) {
        return Err(invalid!("{name} has no values; it needs rows like 2024-03-31 14:05:00,12.5"));
    }
    if times.first() > times.last() && times.iter().rev().is_sorted() {
        return Err(invalid!("{name} has its newest row first; sort it from oldest to newest"));
    }
    let points = stamps.into_iter().zip(times).zip(values);
    Ok(points.map(|((stamp, at), value)| Point { timestamp: stamp.to_owned(), at, value }).collect())
}

/// The first row of data, and the two columns.
struct Layout {
    first: usize,
    time: usize,
    value: usize,
}

/// `rows` starts with what the grid took for its header.
fn layout(name: &str, rows: &[&[String]]) -> Result<Layout, Invalid> {
    let top = &rows[..rows.len().min(SEARCHED_ROWS)];
    for (index, row) in top.iter().enumerate() {
        let named = |wanted: &[&str]| -> Vec<usize> {
            (0..row.len()).filter(|column| wanted.contains(&fold(&row[*column]).as_str())).collect()
        };
        let mut time = named(&["timestamp"]);
        if time.is_empty() {
            time = named(&["time", "date", "datetime"]);
        }
        match (time.as_slice(), named(&["value"]).as_slice()) {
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
        [time, value] => {
            let has_no_header = times::is_time(time) && numbers::is_number(value);
            Ok(Layout { first: usize::from(!has_no_header), time: 0, value: 1 })
        }
        columns => Err(invalid!(
            "{name} needs the columns timestamp and value (found: {}); rename them, or keep only those two",
            one_line(&columns.join(", "), 200)
        )),
    }
}
