//! The reasoning that a provider gives in fields of its own, as text for a person to read.

use serde_json::Value;

use super::json::elements;

/// No two APIs use a place for different things, so one reader serves all.
pub(crate) fn read_reasoning(body: &Value) -> String {
    let message = body.get("message").unwrap_or(&body["choices"][0]["message"]);
    let fields = ["reasoning_content", "reasoning", "thinking"].map(|field| &message[field]);
    let blocks = elements(&body["content"])
        .iter()
        .chain(elements(&message["content"]))
        .map(|block| &block["thinking"]);
    let parts =
        elements(&body["candidates"][0]["content"]["parts"]).iter().filter(|part| part["thought"] == true);
    let summaries = elements(&body["output"]).iter().flat_map(|item| elements(&item["summary"]));
    // Some servers give the same text under two names.
    let field = fields.into_iter().find(|field| field.as_str().is_some_and(|text| !text.is_empty()));
    let texts = field.into_iter().chain(blocks).chain(parts.chain(summaries).map(|part| &part["text"]));
    Vec::from_iter(texts.filter_map(Value::as_str)).join("\n")
}
