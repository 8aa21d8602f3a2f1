//! Keeping a spreadsheet from running text as a formula.

use hivewright_core::numbers::Notation;

use super::number;

const SIGNS: [char; 8] = ['=', '+', '-', '@', '＝', '＋', '－', '＠'];

fn is_formula(cell: &str) -> bool {
    cell.trim_start().starts_with(SIGNS) && number::parse(Notation::Point, cell).is_none()
}

pub(super) fn defused_cell(cell: &str) -> String {
    if is_formula(cell) { format!("'{cell}") } else { cell.to_owned() }
}

/// The text of a table with an apostrophe before each formula, and nothing else changed. Which separator a spreadsheet
/// will take it to have is not known, so each counts.
pub(crate) fn defused_text(text: &str) -> String {
    let mut is_quoted = false;
    let ends_cell = |c: char| {
        is_quoted ^= c == '"';
        !is_quoted && matches!(c, ',' | ';' | '\t' | '\n' | '\r')
    };
    let mut defused = String::new();
    for cell in text.split_inclusive(ends_cell) {
        let content = cell.trim_start_matches(['\u{feff}', '"']);
        let value = content.trim_end_matches([',', ';', '\t', '\n', '\r', '"']);
        let mark = if value.trim() != "-" && is_formula(value) { "'" } else { "" };
        defused.extend([&cell[..cell.len() - content.len()], mark, content]);
    }
    defused
}
