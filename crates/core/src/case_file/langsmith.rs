//! LangSmith's examples: `inputs` and `outputs` are objects. In CSV each key is a column, such as `input_question`.

use super::layout::{Layout, Spreading, group_columns, has_any};
use super::turns;
use crate::Invalid;
use crate::table::{Column, Table};

const NAME: &str = "LangSmith dataset";

pub(super) fn layout(table: &Table) -> Result<Option<Layout>, Invalid> {
    let inputs = table.find("inputs")?.filter(|_| has_any(table, &["outputs", "dataset_id"]));
    let Some(inputs) = inputs else { return flattened(table) };
    Ok(Some(Layout {
        name: NAME,
        inputs: vec![inputs],
        spreading: Spreading::Always,
        answers: table.find("outputs")?.map(|outputs| answers(table, outputs)).unwrap_or_default(),
        has_replies: true,
        groups: group_columns(table, &["metadata"])?,
        ..Layout::default()
    }))
}

fn answers(table: &Table, outputs: Column) -> Vec<Column> {
    let is_reply = |row| outputs.text(row).is_ok_and(|text| turns::reply(&text, false).is_some());
    let keys = table.children(&outputs);
    if keys.is_empty() || table.rows.iter().any(is_reply) { vec![outputs] } else { keys }
}

fn flattened(table: &Table) -> Result<Option<Layout>, Invalid> {
    let under = |prefix: &str| {
        let key =
            |column: Column| Some((column.name.to_lowercase().strip_prefix(prefix)?.to_owned(), column));
        Vec::from_iter(table.columns().filter_map(key))
    };
    let inputs = under("input_");
    let outputs = under("output_");
    // A report of usage has these two.
    if inputs.is_empty() || outputs.is_empty() || has_any(table, &["input_tokens"]) {
        return Ok(None);
    }
    Ok(Some(Layout {
        name: NAME,
        inputs: inputs.iter().map(|(_, column)| column.clone()).collect(),
        variables: inputs,
        answers: outputs.into_iter().map(|(_, column)| column).collect(),
        has_replies: true,
        groups: group_columns(table, &["metadata"])?,
        ..Layout::default()
    }))
}
