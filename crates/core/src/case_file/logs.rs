//! Logged requests. A response stands beside its request, on the next row, or anywhere with the same `custom_id`, as
//! in OpenAI's batch files.

use std::collections::HashMap;

use super::chat::{conversations, request_parts};
use super::layout::{Layout, first_of, group_columns, has_any, is_filled};
use crate::table::{Column, Table};
use crate::{Invalid, invalid};

const REQUESTS: [&str; 6] = ["request.body", "request", "request_body", "body", "params", "messages"];
const RESPONSES: [&str; 5] = ["response.body", "response", "response_body", "result.message", "choices"];

pub(super) fn layout(table: &Table) -> Result<Option<Layout>, Invalid> {
    let response = first_of(table, &RESPONSES)?;
    let Some(request) = conversations(table, &REQUESTS)? else {
        if response.is_some() && has_any(table, &["custom_id"]) {
            return Err(invalid!(
                "{} has a batch's responses but not its requests; join the two files into one, as with \
                 `cat requests.jsonl responses.jsonl`",
                table.name
            ));
        }
        return Ok(None);
    };
    let is_bare = request.name.eq_ignore_ascii_case("messages");
    if is_bare && response.is_none() {
        return Ok(None);
    }
    let variables = table.find(&format!("{}.variables", request.name))?;
    let variables = variables.iter().flat_map(|variables| table.children(variables));
    let mut layout = Layout {
        name: "logged requests",
        has_requests: true,
        request_parts: if is_bare { request_parts(table)? } else { Vec::new() },
        variables: variables.map(|column| (column.key().to_owned(), column)).collect(),
        has_replies: true,
        groups: group_columns(table, &["metadata", &request.name, &format!("{}.metadata", request.name)])?,
        is_log: true,
        ..Layout::default()
    };
    if let Some(response) = &response {
        pair(table, &request, response, &mut layout)?;
    }
    Ok(Some(Layout { inputs: vec![request], answers: response.into_iter().collect(), ..layout }))
}

/// Gives each response that stands alone to its request.
fn pair(table: &Table, request: &Column, response: &Column, layout: &mut Layout) -> Result<(), Invalid> {
    let ids = table.find("custom_id")?;
    let id_of = |row| ids.as_ref().and_then(|ids| ids.text(row).ok()).filter(|id| !id.is_empty());
    let (requests, others): (Vec<_>, Vec<_>) =
        table.rows.iter().enumerate().partition(|(_, row)| is_filled(request, row));
    let mut by_id = HashMap::new();
    for (index, row) in requests.into_iter().filter(|_| !others.is_empty()) {
        if id_of(row).is_some_and(|id| by_id.insert(id, index).is_some()) {
            return Err(table.error(row, "an earlier request has its custom_id; import each batch by itself"));
        }
    }
    for (index, row) in others {
        let previous = || index.checked_sub(1).filter(|previous| is_filled(request, &table.rows[*previous]));
        let asker = id_of(row).map_or_else(previous, |id| by_id.get(&id).copied());
        if let Some(asker) = asker {
            if is_filled(response, row) && !is_filled(response, &table.rows[asker]) {
                layout.answer_rows.insert(asker, index);
            }
            layout.left_out.insert(index, None);
        }
    }
    Ok(())
}
