//! Excel workbooks (.xlsx).

use std::collections::BTreeMap;
use std::fmt::Display;
use std::io::{self, BufRead, BufReader, Cursor, Read, Seek, SeekFrom};

use calamine::{DataRef, ExcelDateTime, Reader, SheetType, SheetVisible, Xlsx};
use quick_xml::events::Event;

use super::header::{self, Wanted};
use super::limits::check_size;
use super::rows::{Cell, Place, Row, Table};
use crate::text::one_line;
use crate::{Invalid, invalid};

const MAX_UNPACKED_BYTES: u64 = 256 << 20;
const MAX_SHEETS: usize = 1000;
/// Far more than any sheet has, so that a picture's bytes cannot pass for too many tags.
const MAX_DEPTH: usize = 10_000;

/// The one sheet that has the most of the wanted columns. A visible sheet goes before a hidden one.
pub(super) fn read(name: &str, bytes: &[u8], wanted: &Wanted) -> Result<Table, Invalid> {
    check_unpacked_size(name, bytes)?;
    let mut book = Xlsx::new(LimitedReader::new(bytes)).map_err(|error| unreadable(name, error))?;
    if book.sheets_metadata().len() > MAX_SHEETS {
        return Err(invalid!(
            "{name} has more than {MAX_SHEETS} sheets; save the one to read as a file of its own"
        ));
    }
    let mut size_counter = SizeCounter { name, cells: 0, bytes: 0 };
    let mut sheets = Vec::new();
    for sheet in book.sheets_metadata().to_vec() {
        if sheet.typ == SheetType::WorkSheet {
            let rows = rows(&mut book, &sheet.name, &mut size_counter)?;
            let header = header::find(&rows, wanted);
            let table = header.table(format!("{name}, sheet {:?}", sheet.name), rows);
            let merit = (!table.rows.is_empty(), header.matches, sheet.visible == SheetVisible::Visible);
            sheets.push((merit, sheet.name, table));
        }
    }
    let best = sheets.iter().map(|(merit, ..)| *merit).max();
    sheets.retain(|(merit, ..)| Some(*merit) == best);
    if sheets.len() > 1 && matches!(best, Some((true, 1.., _))) {
        let names: Vec<&str> = sheets.iter().map(|(_, name, _)| name.as_str()).collect();
        return Err(invalid!(
            "{name} is ambiguous: several sheets have the columns ({}); save the one to read as a file of its own",
            one_line(&names.join(", "), 200)
        ));
    }
    // Where no sheet has the columns, the longest is the likeliest to be meant.
    let has_rivals = sheets.len() > 1;
    let (_, sheet, table) = (sheets.into_iter().rev().max_by_key(|(.., table)| table.rows.len()))
        .ok_or_else(|| unreadable(name, "it has no sheets"))?;
    Ok(Table { chosen_sheet: has_rivals.then_some(sheet), ..table })
}

/// A file that can be read only a few times over. Many sheets may name one part, which was measured only once.
struct LimitedReader<'a> {
    file: Cursor<&'a [u8]>,
    left: usize,
}

impl<'a> LimitedReader<'a> {
    fn new(bytes: &'a [u8]) -> Self {
        // Each sheet is read twice: for its merged cells, and for its values.
        Self { file: Cursor::new(bytes), left: 4 * bytes.len() + (64 << 10) }
    }
}

impl Read for LimitedReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.file.read(buffer)?;
        self.left =
            self.left.checked_sub(count).ok_or_else(|| io::Error::other("its sheets repeat one part"))?;
        Ok(count)
    }
}

impl Seek for LimitedReader<'_> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.file.seek(to)
    }
}

/// The sizes that an archive declares give a quick answer. They can be wrong, so the parts are measured too.
fn check_unpacked_size(name: &str, bytes: &[u8]) -> Result<(), Invalid> {
    let mut archive = zip::ZipArchive::new(Cursor::new(bytes)).map_err(|error| unreadable(name, error))?;
    if archive.decompressed_size().is_some_and(|size| size > MAX_UNPACKED_BYTES.into()) {
        return Err(too_large(name));
    }
    let mut left = MAX_UNPACKED_BYTES;
    for index in 0..archive.len() {
        let part = archive.by_index(index).map_err(|error| unreadable(name, error))?;
        let mut part = BufReader::new(part.take(left + 1));
        if is_too_deep(&mut part) {
            return Err(invalid!(
                "{name} has XML that is nested more than {MAX_DEPTH} deep; save it again, or as CSV"
            ));
        }
        io::copy(&mut part, &mut io::sink()).map_err(|error| unreadable(name, error))?;
        let size = left + 1 - part.get_ref().limit();
        left = left.checked_sub(size).ok_or_else(|| too_large(name))?;
    }
    Ok(())
}

/// Reads as far as a part is XML, as leniently as calamine does, which keeps the name of every open tag.
fn is_too_deep(part: impl BufRead) -> bool {
    let mut reader = quick_xml::Reader::from_reader(part);
    let mut buffer = Vec::new();
    let mut depth = 0_usize;
    let config = reader.config_mut();
    config.check_end_names = false;
    config.allow_unmatched_ends = true;
    while depth <= MAX_DEPTH {
        buffer.clear();
        match reader.read_event_into(&mut buffer) {
            Ok(Event::Start(_)) => depth += 1,
            Ok(Event::End(_)) => depth = depth.saturating_sub(1),
            Ok(Event::Eof) | Err(_) => return false,
            Ok(_) => {}
        }
    }
    true
}

/// Counts what a workbook expands to, since shared strings and merged cells repeat text at no cost in the file.
struct SizeCounter<'a> {
    name: &'a str,
    cells: usize,
    bytes: u64,
}

impl SizeCounter<'_> {
    fn count(&mut self, cell: &Cell, rows: usize) -> Result<(), Invalid> {
        self.cells += 1;
        self.bytes += cell.as_ref().map_or_else(String::len, String::len) as u64;
        if self.bytes > MAX_UNPACKED_BYTES {
            return Err(too_large(self.name));
        }
        check_size(self.name, rows.saturating_sub(1), self.cells)
    }
}

/// Streams the cells: calamine's ranges are dense, so one stray cell far away would take gigabytes.
fn rows(
    book: &mut Xlsx<LimitedReader<'_>>,
    sheet: &str,
    size_counter: &mut SizeCounter<'_>,
) -> Result<Vec<Row>, Invalid> {
    let name = size_counter.name;
    let merged = book.merge_cells_by_sheet_name(sheet).map_err(|error| unreadable(name, error))?;
    let mut reader = book.worksheet_cells_reader(sheet).map_err(|error| unreadable(name, error))?;
    let mut grid: BTreeMap<u32, BTreeMap<u32, Cell>> = BTreeMap::new();
    while let Some(found) =
        reader.next_cell_with_formula_metadata().map_err(|error| unreadable(name, error))?
    {
        let cell = cell(found.value, found.formula.is_some());
        if !cell.as_ref().is_ok_and(|text| text.trim().is_empty()) {
            let (row, column) = found.pos;
            size_counter.count(&cell, grid.len() + usize::from(!grid.contains_key(&row)))?;
            grid.entry(row).or_default().insert(column, cell);
        }
    }
    // A cell merged over several rows is stored in the first, but speaks for them all.
    for area in merged.iter().filter(|area| area.start.0 < area.end.0) {
        let (top, column) = area.start;
        let Some(cell) = grid.get(&top).and_then(|cells| cells.get(&column)).cloned() else { continue };
        for (_, cells) in grid.range_mut(top + 1..=area.end.0) {
            size_counter.count(&cell, 0)?;
            cells.insert(column, cell.clone());
        }
    }
    let row = |(index, cells): (u32, BTreeMap<u32, Cell>)| Row {
        place: Place::Row(index as usize + 1),
        cells: cells.into_iter().map(|(column, cell)| (column as usize, cell)).collect(),
    };
    Ok(grid.into_iter().map(row).collect())
}

fn cell(value: DataRef<'_>, has_formula: bool) -> Cell {
    Ok(match value {
        DataRef::Error(error) => return Err(format!("a cell holds the error {error}; correct it")),
        DataRef::Empty if has_formula => {
            return Err(
                "a formula has no saved result; open the workbook in a spreadsheet and save it".into()
            );
        }
        DataRef::Empty => String::new(),
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => text,
        DataRef::SharedString(text) => text.to_owned(),
        DataRef::Bool(truth) => truth.to_string(),
        DataRef::Int(number) => number.to_string(),
        DataRef::Float(number) if number.fract() == 0.0 => number.to_string(),
        // Excel shows 15 digits, which hides the binary rounding in 0.1 + 0.2.
        DataRef::Float(number) => format!("{number:.14e}").parse().unwrap_or(number).to_string(),
        DataRef::DateTime(moment) => iso(&moment).ok_or("a date is out of range; correct it")?,
    })
}

/// Excel keeps dates, times of day and durations alike as a number of days.
fn iso(moment: &ExcelDateTime) -> Option<String> {
    let days = moment.as_f64();
    if moment.is_duration() || (0.0..1.0).contains(&days) {
        let sign = if days < 0.0 { "-" } else { "" };
        let seconds = (days.abs() * 86_400.0).round() as u64;
        return Some(format!("{sign}{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60));
    }
    const YEAR_10000: f64 = 2_958_466.0;
    let text = (0.0..YEAR_10000).contains(&days).then(|| moment.as_datetime())??.to_string();
    Some(text.trim_end_matches(" 00:00:00").replace(' ', "T"))
}

fn unreadable(name: &str, cause: impl Display) -> Invalid {
    invalid!("{name} is not a readable Excel workbook ({cause}); save it again as .xlsx or as CSV")
}

fn too_large(name: &str) -> Invalid {
    invalid!("{name} unpacks to more than {} MiB; save only the table as CSV", MAX_UNPACKED_BYTES >> 20)
}
