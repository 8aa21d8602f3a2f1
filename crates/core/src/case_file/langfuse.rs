//! Langfuse's exports: a dataset's items, or traces and observations.

use super::layout::{Layout, Spreading, group_columns, has_any, rows_where};
use crate::Invalid;
use crate::table::{Row, Table};

/// `answer_is_named` says that the user reads it by its columns, so that an input stays the JSON that it is.
pub(super) fn layout(table: &Table, answer_is_named: bool) -> Result<Option<Layout>, Invalid> {
    let Some(input) = table.find("input")? else { return Ok(None) };
    let is_dataset = table.column("expectedOutput")?.is_some()
        || has_any(table, &["datasetId", "datasetName", "sourceTraceId"]) && has_any(table, &["status"]);
    let is_log = !is_dataset
        && !answer_is_named
        && has_any(table, &["output"])
        && has_any(table, &["sessionId", "traceId"])
        && has_any(table, &["timestamp", "startTime"]);
    if !is_dataset && !is_log {
        return Ok(None);
    }
    let status = table.find("status")?;
    let is_archived = |row: &Row| {
        let status = status.as_ref().and_then(|status| status.text(row).ok());
        status.is_some_and(|status| status.trim().eq_ignore_ascii_case("archived"))
    };
    Ok(Some(Layout {
        name: if is_log { "Langfuse traces" } else { "Langfuse dataset" },
        inputs: vec![input],
        spreading: if answer_is_named { Spreading::ForVariables } else { Spreading::Always },
        answers: table.find(if is_log { "output" } else { "expectedOutput" })?.into_iter().collect(),
        has_replies: !answer_is_named,
        groups: group_columns(table, &["metadata"])?,
        left_out: rows_where(table, "the item is archived", is_archived),
        is_log,
        ..Layout::default()
    }))
}
