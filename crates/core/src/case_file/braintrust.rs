//! Braintrust's exports: a dataset's records, or the spans of a log or an experiment.

use super::layout::{Layout, group_columns, has_any, is_filled, rows_where};
use crate::Invalid;
use crate::table::{Column, Row, Table};

pub(super) fn layout(table: &Table, answer_is_named: bool) -> Result<Option<Layout>, Invalid> {
    let Some(input) = table.find("input")?.filter(|_| has_any(table, &["_xact_id", "root_span_id"])) else {
        return Ok(None);
    };
    let in_use = |column: &Column| table.rows.iter().any(|row| is_filled(column, row));
    let expected = table.find("expected")?;
    let has_answers = answer_is_named || expected.as_ref().is_some_and(in_use);
    let output = table.find("output")?.filter(|output| !has_answers && in_use(output));
    let parents = table.find("span_parents")?;
    let is_inner = |row: &Row| parents.as_ref().is_some_and(|parents| is_filled(parents, row));
    let is_log = output.is_some();
    let errors = table.find("error")?.filter(|_| is_log);
    let has_failed = |row: &Row| errors.as_ref().is_some_and(|errors| is_filled(errors, row));
    let mut left_out = rows_where(table, "the request failed", has_failed);
    left_out.extend(rows_where(table, "the span is a step inside another", is_inner));
    Ok(Some(Layout {
        name: if is_log { "Braintrust logs" } else { "Braintrust dataset" },
        inputs: vec![input],
        answers: output.or(expected).into_iter().collect(),
        has_replies: is_log,
        groups: group_columns(table, &["metadata"])?,
        left_out,
        is_log,
        ..Layout::default()
    }))
}
