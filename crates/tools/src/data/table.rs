//! A table whose cells have types, made from the text that a file holds.

use std::collections::HashSet;

use hivewright_core::Grid;
use hivewright_core::numbers::{self, Notation, Style};
use hivewright_core::text::{clip, fold};

use super::cell::Cell;
use super::column;
use super::number::{self, is_digits};
use crate::ToolError;

pub(crate) struct Table {
    pub(crate) columns: Vec<String>,
    pub(crate) rows: Vec<Vec<Cell>>,
}

impl Table {
    /// For computing: a column is numeric only if all its values are numbers. Also gives remarks on columns.
    pub(super) fn typed_by_column(grid: &Grid) -> (Self, Vec<String>) {
        let texts = texts_by_column(grid);
        let mut remarks = Vec::new();
        let styles = numbers::styles(&texts, grid.delimiter);
        let expected = if grid.delimiter == Some(b';') { Notation::Comma } else { Notation::Point };
        let table = Self::build(grid, |index, name| {
            let (cells, remark) = column::typed(&texts[index], styles[index], expected);
            remarks.extend(remark.map(|remark| format!("{} {remark}", clip(&quote(name), 60))));
            cells
        });
        (table, remarks)
    }

    /// For showing: numbers may stand among words, though not among codes such as `007`.
    pub(crate) fn typed_by_cell(grid: &Grid) -> Self {
        let texts = texts_by_column(grid);
        let has_commas = grid.delimiter == Some(b';')
            && numbers::styles(&texts, grid.delimiter).contains(&Style::Sure(Notation::Comma));
        Self::build(grid, |index, _| {
            let number = |text: &str| {
                let with_comma = number::parse(Notation::Comma, text).filter(|_| has_commas);
                with_comma.or_else(|| number::parse(Notation::Point, text))
            };
            let is_code = |text: &str| !text.is_empty() && is_digits(text) && number(text).is_none();
            let has_codes = texts[index].iter().any(|text| is_code(text.trim()));
            let cell = |text: &&str| number(text).filter(|_| !has_codes).unwrap_or_else(|| Cell::text(text));
            texts[index].iter().map(cell).collect()
        })
    }

    /// `cells_of` is given a column's position and name.
    fn build(grid: &Grid, mut cells_of: impl FnMut(usize, &str) -> Vec<Cell>) -> Self {
        let mut rows: Vec<Vec<Cell>> = grid.rows.iter().map(|row| Vec::with_capacity(row.len())).collect();
        let mut columns = Vec::new();
        let mut taken = HashSet::new();
        for (index, name) in grid.columns.iter().enumerate() {
            let name = name.split_whitespace().collect::<Vec<_>>().join(" ");
            let name = if name.is_empty() { format!("column_{}", index + 1) } else { name };
            let name = unique(&name, index + 1, &mut taken);
            for (row, cell) in rows.iter_mut().zip(cells_of(index, &name)) {
                row.push(cell);
            }
            columns.push(name);
        }
        Self { columns, rows }
    }

    /// The SQL type of a column of a table that is typed by column.
    pub(super) fn sql_type(&self, column: usize) -> &'static str {
        match self.rows.iter().map(|row| &row[column]).find(|cell| **cell != Cell::Null) {
            Some(Cell::Integer(_)) => "INTEGER",
            Some(Cell::Real(_)) => "REAL",
            _ => "TEXT",
        }
    }

    /// The position of a column, in any letter case and with or without quotes.
    pub(super) fn column(&self, file: &str, name: &str) -> Result<usize, ToolError> {
        let find = |name: &str| self.columns.iter().position(|column| fold(column) == fold(name));
        find(name).or_else(|| find(name.trim_matches('"'))).ok_or_else(|| {
            ToolError(format!("{file} has no column {name:?}; its columns are {}", self.column_list()))
        })
    }

    pub(crate) fn column_list(&self) -> String {
        clip(&self.columns.iter().map(|name| quote(name)).collect::<Vec<_>>().join(", "), 800)
    }
}

fn texts_by_column(grid: &Grid) -> Vec<Vec<&str>> {
    (0..grid.columns.len()).map(|index| grid.rows.iter().map(|row| row[index].as_str()).collect()).collect()
}

/// `name`, with its position added if SQL would confuse it with a name that is taken.
pub(super) fn unique(name: &str, position: usize, taken: &mut HashSet<String>) -> String {
    let mut name = name.to_owned();
    while !taken.insert(name.to_lowercase()) {
        name = format!("{name}_{position}");
    }
    name
}

/// What SQL calls the table in a file.
pub(super) fn sql_name(file: &str) -> String {
    let stem = std::path::Path::new(file).file_stem().unwrap_or_default().to_string_lossy();
    let name = stem.replace(|c: char| !c.is_alphanumeric(), "_");
    // SQLite keeps this prefix for itself.
    if name.to_lowercase().starts_with("sqlite_") { format!("_{name}") } else { name }
}

pub(super) fn quote(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

pub(crate) fn count_rows(rows: usize) -> String {
    format!("{rows} row{}", if rows == 1 { "" } else { "s" })
}
