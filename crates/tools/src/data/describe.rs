//! What a prompt says of a table, so that a model's first query can be right.

use hivewright_core::Grid;
use hivewright_core::text::{clip, one_line};

use super::table::{Table, count_rows, quote, sql_name};
use crate::extension::extension;

const COLUMNS_CHARS: usize = 700;
const SAMPLE_CHARS: usize = 160;

/// The reader makes a table of any text, so only the name can tell one from prose or settings.
pub(super) fn is_table(file_name: &str, bytes: &[u8]) -> bool {
    match extension(file_name).as_str() {
        "csv" | "tsv" | "tab" | "xlsx" | "jsonl" | "ndjson" => true,
        "json" => {
            hivewright_core::decode(file_name, bytes).is_ok_and(|text| text.trim_start().starts_with('['))
        }
        _ => false,
    }
}

pub(super) fn read_table(file_name: &str, bytes: &[u8]) -> Option<Table> {
    let grid = is_table(file_name, bytes).then(|| Grid::read(file_name, bytes).ok())??;
    Some(Table::typed_by_column(&grid).0)
}

/// A table file's SQL name, row count, typed columns and first two rows, in at most 1,200 characters.
/// `None` for a file that is not a readable table.
pub fn describe_table(file_name: &str, bytes: &[u8]) -> Option<String> {
    let table = read_table(file_name, bytes)?;
    let name = clip(&quote(&sql_name(file_name)), 80);
    let mut lines = vec![
        format!("SQL table {name}, {}", count_rows(table.rows.len())),
        format!("Columns: {}", typed_columns(&table)),
    ];
    for (row, number) in table.rows.iter().zip(1..=2) {
        let cells: Vec<String> = row.iter().map(|cell| one_line(&cell.to_string(), 40)).collect();
        lines.push(format!("Row {number}: {}", clip(&cells.join(" | "), SAMPLE_CHARS)));
    }
    Some(lines.join("\n"))
}

/// Only whole names are shown, since a query cannot use half of one.
fn typed_columns(table: &Table) -> String {
    let mut shown = Vec::new();
    let mut length = 0;
    for (index, name) in table.columns.iter().enumerate() {
        let column = format!("{} {}", quote(name), table.sql_type(index));
        length += column.chars().count() + 2;
        if length > COLUMNS_CHARS {
            shown.push(format!("and {} more", table.columns.len() - index));
            break;
        }
        shown.push(column);
    }
    shown.join(", ")
}
