//! A whole table, for callers that know nothing of its columns beforehand.

use std::collections::{BTreeMap, BTreeSet};

use super::file;
use super::header::Wanted;
use super::limits::check_size;
use super::rows::Table;
use crate::{Invalid, invalid};

/// Every cell of a table as text, in rows of one width.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Grid {
    /// The header's names; empty for a column that has values but no name.
    pub columns: Vec<String>,
    pub rows: Vec<Vec<String>>,
    /// What stood between the cells, if the file was delimited text.
    pub delimiter: Option<u8>,
    /// How many rows above the header were left out as titles.
    pub titles: usize,
    /// How many cells are blank here because they hold no value, such as a formula that failed.
    pub broken_cells: usize,
    /// The sheet that was read, if other visible sheets have tables too.
    pub chosen_sheet: Option<String>,
}

impl Grid {
    /// Reads delimited text, JSON objects, Parquet, or the longest visible sheet of a workbook.
    pub fn read(file_name: &str, bytes: &[u8]) -> Result<Self, Invalid> {
        let table = file::read(file_name, bytes, &Wanted::default())?;
        let filled = table.rows.iter().flat_map(|row| row.cells.iter().map(|(column, _)| *column));
        let used: BTreeSet<usize> = table.header.iter().map(|(column, _)| *column).chain(filled).collect();
        if used.is_empty() {
            return Err(invalid!("{} is empty; a table needs a header row", table.name));
        }
        check_size(&table.name, table.rows.len(), table.rows.len().saturating_mul(used.len()))?;
        let position: BTreeMap<usize, usize> = used.into_iter().zip(0..).collect();

        let mut columns = vec![String::new(); position.len()];
        for (column, name) in table.header {
            columns[position[&column]] = name;
        }
        let mut rows = Vec::with_capacity(table.rows.len());
        let mut broken_cells = 0;
        for row in table.rows {
            let mut texts = vec![String::new(); position.len()];
            for (column, cell) in row.cells {
                broken_cells += usize::from(cell.is_err());
                texts[position[&column]] = cell.unwrap_or_default();
            }
            rows.push(texts);
        }
        let Table { delimiter, titles, chosen_sheet, .. } = table;
        Ok(Self { columns, rows, delimiter, titles, broken_cells, chosen_sheet })
    }
}
