//! Chat fine-tuning data: each row is a conversation, whose last turn is the answer.

use super::layout::{Layout, first_of, group_columns};
use super::turns::{self, REQUEST_PARTS};
use crate::Invalid;
use crate::table::{Column, Table};

pub(super) fn layout(table: &Table) -> Result<Option<Layout>, Invalid> {
    // Lists of objects under this name are meant as turns, so a row says what is wrong with them.
    let has_lists = |column: &Column| {
        table.rows.iter().any(|row| column.text(row).is_ok_and(|text| text.starts_with("[{")))
    };
    let found = conversations(table, &["messages", "conversations", "conversation"])?;
    let Some(messages) = found.or(table.exactly("messages")?.filter(has_lists)) else { return Ok(None) };
    Ok(Some(Layout {
        name: "chat fine-tuning",
        inputs: vec![messages],
        has_requests: true,
        request_parts: request_parts(table)?,
        answers: first_of(table, &["ideal"])?.into_iter().collect(),
        groups: group_columns(table, &["metadata"])?,
        ..Layout::default()
    }))
}

/// The first of these columns that holds conversations.
pub(super) fn conversations(table: &Table, names: &[&str]) -> Result<Option<Column>, Invalid> {
    for name in names {
        let Some(column) = table.find(name)? else { continue };
        let mut texts = table.rows.iter().filter_map(|row| column.text(row).ok());
        if texts.any(|text| turns::request(&text).is_some()) {
            return Ok(Some(column));
        }
    }
    Ok(None)
}

pub(super) fn request_parts(table: &Table) -> Result<Vec<Column>, Invalid> {
    REQUEST_PARTS.iter().filter_map(|name| table.exactly(name).transpose()).collect()
}
