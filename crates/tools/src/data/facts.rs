//! The figures that a table gives, worked out again so that a document's can be checked.

use std::collections::BTreeMap;

use hivewright_core::content::figures::Facts;

use super::cell::Cell;
use super::describe::read_table;
use super::table::Table;

/// A column with more values than this names rows, and does not group them.
const MOST_GROUPS: usize = 60;
const MOST_GROUPING_COLUMNS: usize = 20;
/// The cells of a longer table would between them match almost any number.
const MOST_ROWS_QUOTED: usize = 50;

/// Adds the count, total, mean, median, least and greatest of each column, and each one's share, for the whole table and
/// for each group of rows. `false` if the file is no table.
pub fn add_table_facts(facts: &mut Facts, file_name: &str, bytes: &[u8]) -> bool {
    let Some(table) = read_table(file_name, bytes) else { return false };
    table.columns.iter().for_each(|name| facts.add_text(&name.replace('_', " ")));
    let all = Vec::from_iter(&table.rows);
    let totals = add_summary(facts, "", &all, &[]);
    for groups in
        (0..table.columns.len()).filter_map(|column| groups(&table, column)).take(MOST_GROUPING_COLUMNS)
    {
        facts.add("", groups.len() as f64);
        for (label, rows) in groups {
            facts.add_text(&label);
            add_summary(facts, &label, &rows, &totals);
        }
    }
    for row in table.rows.iter().filter(|_| table.rows.len() <= MOST_ROWS_QUOTED) {
        facts.add_rows(&Vec::from_iter(row.iter().map(Cell::to_string)).join(" | "));
    }
    true
}

/// Dates are grouped by their year.
fn groups(table: &Table, column: usize) -> Option<BTreeMap<String, Vec<&Vec<Cell>>>> {
    let mut groups = BTreeMap::<String, Vec<_>>::new();
    for row in table.rows.iter().filter(|row| row[column] != Cell::Null) {
        let text = row[column].to_string();
        let year = text
            .split_once('-')
            .map(|(year, _)| year)
            .filter(|year| year.len() == 4 && year.parse::<u16>().is_ok());
        groups.entry(year.unwrap_or(&text).to_owned()).or_default().push(row);
        if groups.len() > MOST_GROUPS || matches!(row[column], Cell::Real(_)) {
            return None;
        }
    }
    Some(groups)
}

/// Returns the count of the rows, then each column's total.
fn add_summary(facts: &mut Facts, label: &str, rows: &[&Vec<Cell>], wholes: &[f64]) -> Vec<f64> {
    let mut totals = vec![rows.len() as f64];
    for column in 0..rows.first().map_or(0, |row| row.len()) {
        let mut values = Vec::from_iter(rows.iter().filter_map(|row| row[column].number()));
        values.sort_by(f64::total_cmp);
        let total: f64 = values.iter().sum();
        totals.push(total);
        if let (Some(least), Some(greatest)) = (values.first(), values.last()) {
            let count = values.len();
            let median = (values[(count - 1) / 2] + values[count / 2]) / 2.0;
            for value in [count as f64, total / count as f64, median, *least, *greatest] {
                facts.add(label, value);
            }
        }
    }
    totals.iter().for_each(|total| facts.add(label, *total));
    totals.iter().zip(wholes).for_each(|(total, whole)| facts.add(label, total / whole));
    totals
}
