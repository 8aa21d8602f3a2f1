//! A reply as far as its chunks have come. Text is passed on at once. Calls wait for the end, since Chat Completions
//! may interleave the pieces of several, and the other protocols may not.

use std::collections::BTreeMap;

use hivewright_core::chat::{ToolCall, Usage};
use serde_json::Value;

#[derive(Default)]
pub(super) struct Transcript {
    pub(super) id: String,
    pub(super) model: String,
    pub(super) created: u64,
    pub(super) text: String,
    pub(super) calls: BTreeMap<u64, ToolCall>,
    pub(super) finish_reason: String,
    pub(super) usage: Usage,
    pub(super) reasoning_tokens: u64,
    has_begun: bool,
}

/// What one chunk added.
pub(super) struct Progress {
    pub(super) is_first: bool,
    pub(super) opens_text: bool,
    pub(super) text: String,
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

impl Transcript {
    pub(super) fn add(&mut self, chunk: &Value) -> Progress {
        let is_first = !std::mem::replace(&mut self.has_begun, true);
        if is_first {
            text(&chunk["id"]).clone_into(&mut self.id);
            text(&chunk["model"]).clone_into(&mut self.model);
            self.created = chunk["created"].as_u64().unwrap_or_default();
        }
        if let Some(usage) = chunk.get("usage").filter(|usage| usage.is_object()) {
            let count = |pointer| usage.pointer(pointer).and_then(Value::as_u64).unwrap_or_default();
            self.usage = Usage {
                input_tokens: count("/prompt_tokens"),
                cached_input_tokens: count("/prompt_tokens_details/cached_tokens"),
                cache_write_tokens: count("/prompt_tokens_details/cache_write_tokens"),
                output_tokens: count("/completion_tokens"),
            };
            self.reasoning_tokens = count("/completion_tokens_details/reasoning_tokens");
        }
        let choice = &chunk["choices"][0];
        if let Some(reason) = choice["finish_reason"].as_str() {
            reason.clone_into(&mut self.finish_reason);
        }
        let delta = &choice["delta"];
        for (piece, place) in delta["tool_calls"].as_array().into_iter().flatten().zip(0..) {
            let call = self.calls.entry(piece["index"].as_u64().unwrap_or(place)).or_default();
            for (known, given) in [(&mut call.id, &piece["id"]), (&mut call.name, &piece["function"]["name"])]
            {
                if known.is_empty() {
                    known.push_str(text(given));
                }
            }
            call.arguments += text(&piece["function"]["arguments"]);
        }
        let added = [text(&delta["content"]), text(&delta["refusal"])].concat();
        let opens_text = self.text.is_empty() && !added.is_empty();
        self.text += &added;
        Progress { is_first, opens_text, text: added }
    }
}
