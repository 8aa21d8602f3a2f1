//! OpenAI's evals: `input` is a text or a list of turns, and `ideal` is one answer or a list of them.

use super::layout::{Layout, group_columns};
use crate::Invalid;
use crate::table::Table;

pub(super) fn layout(table: &Table) -> Result<Option<Layout>, Invalid> {
    let (Some(input), Some(ideal)) = (table.find("input")?, table.find("ideal")?) else { return Ok(None) };
    Ok(Some(Layout {
        name: "OpenAI evals",
        inputs: vec![input],
        answers: vec![ideal],
        groups: group_columns(table, &["metadata"])?,
        ..Layout::default()
    }))
}
