//! Piecing together a relayed reply, whole or in chunks, for the record and the budget.

use std::collections::BTreeMap;

use hivewright_core::chat::{Reply, ToolCall};
use serde_json::Value;

use super::dialect::{chat, json::elements};

#[derive(Default)]
pub(super) struct ChunkCollector {
    reply: Reply,
    calls: BTreeMap<u64, ToolCall>,
    /// How many choices have given their reason for ending.
    pub(super) finished: u64,
}

impl ChunkCollector {
    /// Takes in a completion, or one chunk of it. Only the first choice is kept.
    pub(super) fn add(&mut self, piece: &Value) {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let choices = elements(&piece["choices"]);
        self.finished += choices.iter().filter(|choice| choice["finish_reason"].is_string()).count() as u64;
        for choice in choices.iter().filter(|choice| choice["index"].as_u64().unwrap_or(0) == 0) {
            let message = choice.get("delta").unwrap_or(&choice["message"]);
            let parts = elements(&message["content"])
                .iter()
                .filter(|part| part["type"] != "reasoning" && part["type"] != "thinking")
                .map(|part| &part["text"]);
            self.reply
                .text
                .extend(parts.chain([&message["content"], &message["refusal"]]).filter_map(Value::as_str));
            for (place, part) in (0..).zip(elements(&message["tool_calls"])) {
                let new =
                    || ToolCall { id: text(&part["id"]), name: String::new(), arguments: String::new() };
                let call = self.calls.entry(part["index"].as_u64().unwrap_or(place)).or_insert_with(new);
                call.name += &text(&part["function"]["name"]);
                call.arguments += &text(&part["function"]["arguments"]);
            }
            self.reply.truncated |= choice["finish_reason"] == "length";
        }
        if let Some(usage) = piece.get("usage").filter(|usage| usage.is_object()) {
            self.reply.usage = chat::read_usage(usage);
        }
    }

    pub(super) fn finish(self, latency_ms: u64) -> Reply {
        Reply { tool_calls: self.calls.into_values().collect(), latency_ms, ..self.reply }
    }
}
