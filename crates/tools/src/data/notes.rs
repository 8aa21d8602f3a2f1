//! Reading a table file, with notes on whatever was left out, guessed at, or is easy to get wrong.

use hivewright_core::Grid;
use hivewright_core::text::{fold, one_line};

use super::cell::Cell;
use super::table::{Table, count_rows};
use crate::ToolError;

const MOST_REMARKS: usize = 6;
const TOTALS: &str = "total|totals|grand total|subtotal|sum|summe|gesamt|合计|总计|小计|合計|합계|총계|소계";

/// Each note is on a new line.
pub(super) fn read_with_notes(file: &str, bytes: &[u8]) -> Result<(Table, String), ToolError> {
    let grid = Grid::read(file, bytes)?;
    let (table, remarks) = Table::typed_by_column(&grid);
    let mut notes = Vec::new();
    if let Some(sheet) = &grid.chosen_sheet {
        notes.push(format!("only the longest sheet of {file}, {:?}, is read", one_line(sheet, 40)));
    }
    if grid.titles > 0 {
        notes.push(format!("skipped {} above the header of {file}", count_rows(grid.titles)));
    }
    if grid.broken_cells > 0 {
        notes.push(format!(
            "cells with an error or no saved value are NULL ({} in {file})",
            grid.broken_cells
        ));
    }
    if let Some(label) = table.rows.iter().find_map(|row| total_label(row)) {
        notes
            .push(format!("{file} has a row labelled {label:?}; leave it out of sums and counts with WHERE"));
    }
    notes.extend(remarks.iter().take(MOST_REMARKS).map(|remark| format!("in {file}, {remark}")));
    if remarks.len() > MOST_REMARKS {
        notes.push(format!("{} more columns of {file} need such care", remarks.len() - MOST_REMARKS));
    }
    Ok((table, notes.iter().map(|note| format!("\nNote: {note}.")).collect()))
}

fn total_label(row: &[Cell]) -> Option<&String> {
    let Cell::Text(label) = row.iter().find(|cell| **cell != Cell::Null)? else { return None };
    let word = (label.len() < 20).then(|| fold(label))?;
    TOTALS.split('|').any(|total| total == word.trim_end_matches(':')).then_some(label)
}
