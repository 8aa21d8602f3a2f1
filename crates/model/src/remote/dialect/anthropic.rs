//! Anthropic's Messages.

use hivewright_core::chat::{Message, Speaker, ToolCall, ToolSpec, Usage};
use serde_json::{Value, json};

use super::json::{as_str, count, elements, object, texts};
use super::messages::{answered_call, results, system_text, with_results_together};
use super::reply::{ReplyCalls, ReplyText};
use super::{call, native::Parts};
use crate::Provider;

const BLOCKS: Parts = Parts { provider: Provider::Anthropic, is_call, arguments: "/input", text, write_call };

pub(super) fn conversation(messages: &[Message], tools: &[ToolSpec]) -> Value {
    let spell = |group: &[Message]| {
        let first = group.first()?;
        match first.role {
            Speaker::System => None,
            Speaker::Assistant => assistant(first),
            _ if answered_call(first).is_some() => {
                Some(json!({"role": "user", "content": results(group).map(result).collect::<Value>()}))
            }
            _ => Some(json!({"role": "user", "content": first.content})),
        }
    };
    let mut body = object([("messages", with_results_together(messages).filter_map(spell).collect())]);
    if let Some(system) = system_text(messages) {
        body["system"] = json!(system);
    }
    if !tools.is_empty() {
        body["tools"] = tools.iter().map(tool).collect();
    }
    body
}

fn tool(tool: &ToolSpec) -> Value {
    json!({"name": tool.name, "description": tool.description, "input_schema": tool.parameters})
}

/// Anthropic refuses blank text, and a message that has nothing but thinking, though it can write both.
fn assistant(message: &Message) -> Option<Value> {
    let mut blocks = BLOCKS.restore(message);
    blocks.retain(|block| block["text"].as_str().is_none_or(|text| !text.trim().is_empty()));
    (!blocks.iter().all(is_thinking)).then(|| json!({"role": "assistant", "content": blocks}))
}

fn result((call, content): (&ToolCall, &str)) -> Value {
    json!({"type": "tool_result", "tool_use_id": id(call), "content": content})
}

/// Other providers' ids can have characters that Anthropic refuses.
fn id(call: &ToolCall) -> String {
    call.id.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_")
}

fn is_call(block: &Value) -> bool {
    block["type"] == "tool_use"
}

fn is_thinking(block: &Value) -> bool {
    block["type"] == "thinking" || block["type"] == "redacted_thinking"
}

fn text(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

fn write_call(block: &mut Value, call: &ToolCall) {
    block["type"] = json!("tool_use");
    block["id"] = json!(id(call));
    block["name"] = json!(call.name);
    block["input"] = call::arguments_as_object(call);
}

pub(super) fn read_text(body: &Value) -> Option<ReplyText<'_>> {
    let tokens = |kind: &str| count(&body["usage"][kind]);
    let cached_input_tokens = tokens("cache_read_input_tokens");
    // Anthropic's input count leaves out what was read from a cache or written to one.
    let uncached = tokens("input_tokens").saturating_add(tokens("cache_creation_input_tokens"));
    let input_tokens = uncached.saturating_add(cached_input_tokens);
    Some(ReplyText {
        text: texts(body["content"].as_array()?, "text"),
        stop: as_str(&body["stop_reason"]),
        stop_detail: as_str(&body["stop_details"]["explanation"]),
        usage: Usage {
            input_tokens,
            cached_input_tokens,
            output_tokens: tokens("output_tokens"),
            ..Usage::default()
        },
    })
}

pub(super) fn read_calls(body: &Value) -> ReplyCalls {
    let blocks = elements(&body["content"]);
    let read = |block: &Value| call::read(&block["id"], &block["name"], &block["input"]);
    ReplyCalls {
        calls: blocks.iter().filter(|block| is_call(block)).map(read).collect(),
        native: blocks.iter().any(is_thinking).then(|| BLOCKS.keep(blocks)),
    }
}
