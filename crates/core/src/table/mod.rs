//! Reading a table from a file as people save it: delimited text, JSON objects or an Excel workbook.

pub mod dates;
mod delimited;
mod grid;
mod header;
mod json;
pub mod numbers;
mod workbook;

use std::fmt;

use crate::text::fold;
use crate::{Invalid, decode, invalid};

pub use grid::Grid;
pub(crate) use json::cell as json_cell;

pub(crate) const MAX_FILE_BYTES: u64 = 64 << 20;
const MAX_ROWS: usize = 200_000;
/// As many as a spreadsheet has.
const MAX_COLUMNS: usize = 16_384;
pub(crate) const MAX_ROW_BYTES: usize = 4 << 20;
const MAX_CELLS: usize = 10_000_000;

#[derive(Default)]
pub(crate) struct Table {
    /// The file, and the sheet if there is one, as errors name them.
    pub(crate) name: String,
    /// The columns that have a name, each with its position.
    pub(crate) header: Vec<(usize, String)>,
    /// The rows below the header that are not blank.
    pub(crate) rows: Vec<Row>,
    /// How many rows stood above the header.
    titles: usize,
    delimiter: Option<u8>,
    /// The sheet that it is on, if other visible sheets have tables too.
    chosen_sheet: Option<String>,
}

pub(crate) struct Row {
    pub(crate) place: Place,
    /// Only the filled cells are kept, so a sparse table costs what it holds and not what it spans.
    cells: Vec<(usize, Cell)>,
}

/// A cell's text, or why it has none. A broken cell is an error only in a column that is read.
type Cell = Result<String, String>;

/// Where a row is, as the program that the user edits the file with numbers it.
#[derive(Clone, Copy)]
pub(crate) enum Place {
    Row(usize),
    Line(usize),
    /// Quoted line breaks make a text editor and a spreadsheet disagree.
    LineAndRow(usize, usize),
    /// A JSON array may have all its items on one line.
    LineAndItem(usize, usize),
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Row(row) => write!(f, "row {row}"),
            Self::LineAndRow(line, row) if line != row => {
                write!(f, "line {line} (row {row} in a spreadsheet)")
            }
            Self::Line(line) | Self::LineAndRow(line, _) => write!(f, "line {line}"),
            Self::LineAndItem(line, item) => write!(f, "line {line} (item {item})"),
        }
    }
}

/// `wanted` names the columns that the caller hopes for. They tell the header from titles, and one sheet from
/// the others, but the table may lack them.
pub(crate) fn read(file_name: &str, bytes: &[u8], wanted: &[&str]) -> Result<Table, Invalid> {
    if bytes.len() as u64 > MAX_FILE_BYTES {
        return Err(invalid!("{file_name} is larger than {} MiB; split it", MAX_FILE_BYTES >> 20));
    }
    let wanted: Vec<String> = wanted.iter().map(|name| fold(name)).collect();
    if bytes.starts_with(b"PK\x03\x04") {
        return workbook::read(file_name, bytes, &wanted);
    }
    if bytes.starts_with(b"\xD0\xCF\x11\xE0") {
        return Err(invalid!(
            "{file_name} is an .xls workbook or has a password; save it as .xlsx with no password, or as CSV"
        ));
    }
    let text = decode(file_name, bytes)
        .map_err(|error| invalid!("{error} (in Excel, \"CSV UTF-8\") or as .xlsx"))?;
    let extension = file_name.rsplit_once('.').map(|(_, extension)| extension.to_lowercase());
    match extension.as_deref() {
        Some("csv") => delimited::read(file_name, &text, b',', &wanted),
        Some("json" | "jsonl" | "ndjson") => json::read(file_name, &text, &wanted),
        _ if text.trim_start().trim_start_matches('[').trim_start().starts_with('{') => {
            json::read(file_name, &text, &wanted)
        }
        Some("tsv" | "tab" | "txt") => delimited::read(file_name, &text, b'\t', &wanted),
        _ => delimited::read(file_name, &text, b',', &wanted),
    }
}

impl Table {
    /// The position of the column with this name, in any letter case and spacing.
    pub(crate) fn column(&self, name: &str) -> Result<Option<usize>, Invalid> {
        let wanted = fold(name);
        let mut found =
            self.header.iter().filter(|(_, name)| fold(name) == wanted).map(|(column, _)| *column);
        match (found.next(), found.next()) {
            (Some(first), Some(second)) => Err(invalid!(
                "{}: columns {} and {} are both named {name:?}; rename or remove one",
                self.name,
                first + 1,
                second + 1
            )),
            (first, _) => Ok(first),
        }
    }

    pub(crate) fn error(&self, row: &Row, cause: impl fmt::Display) -> Invalid {
        invalid!("{}, {}: {cause}", self.name, row.place)
    }
}

impl Row {
    /// The text in a column; empty where the cell is blank.
    pub(crate) fn text(&self, column: usize) -> Result<&str, Invalid> {
        match self.cell(column) {
            Some(cell) => cell.as_deref().map_err(|cause| Invalid(cause.clone())),
            None => Ok(""),
        }
    }

    /// The readable cells, each with its column.
    pub(crate) fn texts(&self) -> impl Iterator<Item = (usize, &str)> {
        self.cells.iter().filter_map(|(column, cell)| Some((*column, cell.as_deref().ok()?.trim())))
    }

    // The last entry wins, so that a reader can overrule a cell without searching for it.
    fn cell(&self, column: usize) -> Option<&Cell> {
        self.cells.iter().rfind(|(at, _)| *at == column).map(|(_, cell)| cell)
    }
}

fn too_wide() -> String {
    format!("it has more than {MAX_COLUMNS} columns; remove those that are not needed")
}

/// Stops a reader as soon as its table is too large to hold.
fn check_size(name: &str, rows: usize, cells: usize) -> Result<(), Invalid> {
    if rows > MAX_ROWS {
        return Err(invalid!("{name} has more than {MAX_ROWS} rows; split it"));
    }
    if cells > MAX_CELLS {
        return Err(invalid!(
            "{name} has more than {MAX_CELLS} cells; remove the columns that are not needed"
        ));
    }
    Ok(())
}
