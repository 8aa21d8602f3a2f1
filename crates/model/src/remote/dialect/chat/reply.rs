//! A completion, whole or in chunks.

use hivewright_core::chat::Usage;
use serde_json::{Map, Value};

use crate::remote::dialect::call;
use crate::remote::dialect::json::{
    append, as_str, count, elements, field, first, into_elements, lines, list, merge, taken, texts,
};
use crate::remote::dialect::reply::{ReplyCalls, ReplyText, usage};

/// Where DeepSeek and llama.cpp, vLLM, and Ollama put reasoning as text.
const THOUGHTS: [&str; 3] = ["reasoning_content", "reasoning", "thinking"];
/// Where OpenRouter and Gemini put what only they can read.
const SIGNATURES: [&str; 2] = ["reasoning_details", "extra_content"];
/// Among the kept fields, each call's `extra_content`.
pub(super) const OF_CALLS: &str = "extra_content_of_calls";

pub(super) fn read_text(body: &Value) -> Option<ReplyText<'_>> {
    let choice = &body["choices"][0];
    let message = choice.get("message").filter(|message| message.is_object())?;
    ReplyText::refusal(&message["refusal"]).or_else(|| {
        Some(ReplyText {
            text: match &message["content"] {
                // Mistral's reasoning models answer in parts.
                Value::Array(parts) => texts(parts, "text"),
                text => as_str(text).to_owned(),
            },
            reasoning: read_reasoning(message),
            stop: as_str(&choice["finish_reason"]),
            stop_detail: as_str(&choice["error"]["message"]),
            usage: read_usage(&body["usage"]),
            ..ReplyText::default()
        })
    })
}

pub(crate) fn read_usage(counts: &Value) -> Usage {
    let details = &counts["prompt_tokens_details"];
    Usage {
        cached_input_tokens: count(&details["cached_tokens"]).max(count(&counts["prompt_cache_hit_tokens"])),
        cache_write_tokens: count(&details["cache_write_tokens"]),
        ..usage(&counts["prompt_tokens"], count(&counts["completion_tokens"]), &counts["total_tokens"])
    }
}

pub(crate) fn read_reasoning(message: &Value) -> String {
    // Some servers give the same text under two names.
    let own = THOUGHTS.iter().map(|name| &message[name]).find(|text| !as_str(text).is_empty());
    lines(own.into_iter().chain(elements(&message["content"]).iter().map(|part| &part["thinking"])))
}

pub(crate) fn read_calls(message: &Value) -> ReplyCalls {
    let calls = elements(&message["tool_calls"]);
    let mut kept: Map<String, Value> = (THOUGHTS.into_iter().chain(SIGNATURES))
        .filter(|&name| !message[name].is_null() && message[name] != "")
        .map(|name| (name.to_owned(), message[name].clone()))
        .collect();
    if calls.iter().any(|call| call["extra_content"].is_object()) {
        kept.insert(OF_CALLS.into(), calls.iter().map(|call| call["extra_content"].clone()).collect());
    }
    let read =
        |call: &Value| call::read(&call["id"], &call["function"]["name"], &call["function"]["arguments"]);
    ReplyCalls { calls: calls.iter().map(read).collect(), native: (!kept.is_empty()).then(|| kept.into()) }
}

pub(super) fn assemble(whole: &mut Value, mut chunk: Value) {
    merge(field(whole, "usage"), taken(&mut chunk, "usage"));
    let Some(mut update) = into_elements(taken(&mut chunk, "choices")).into_iter().next() else { return };
    let mut delta = taken(&mut update, "delta");
    let choice = first(field(whole, "choices"));
    merge(choice, update);
    let message = field(choice, "message");
    for name in THOUGHTS.into_iter().chain(["content", "refusal"]) {
        append(field(message, name), as_str(&delta[name]));
    }
    append(field(message, "content"), &texts(elements(&delta["content"]), "text"));
    merge(field(message, "extra_content"), taken(&mut delta, "extra_content"));
    for piece in into_elements(taken(&mut delta, "reasoning_details")) {
        add_detail(list(field(message, "reasoning_details")), piece);
    }
    for piece in into_elements(taken(&mut delta, "tool_calls")) {
        add_to_call(list(field(message, "tool_calls")), piece);
    }
}

/// A block of reasoning comes in pieces, and its signature holds only for the whole.
fn add_detail(details: &mut Vec<Value>, mut piece: Value) {
    let goes_on = |last: &&mut Value| {
        last["type"] == piece["type"] && last["index"] == piece["index"] && piece["data"].is_null()
    };
    let Some(last) = details.last_mut().filter(goes_on) else { return details.push(piece) };
    for name in ["text", "summary"] {
        if let Value::String(more) = taken(&mut piece, name) {
            append(field(last, name), &more);
        }
    }
    merge(last, piece);
}

fn add_to_call(calls: &mut Vec<Value>, mut piece: Value) {
    let mut function = taken(&mut piece, "function");
    let id = taken(&mut piece, "id");
    let has_id = !as_str(&id).is_empty();
    // Gemini gives every call the same index, or none, so a new id also starts a new call.
    let is_same = |call: &Value| call["index"] == piece["index"] && (!has_id || call["id"] == id);
    let place = calls.iter().rposition(is_same).unwrap_or_else(|| {
        calls.push(Value::from_iter([("id", id)]));
        calls.len() - 1
    });
    merge(&mut calls[place], piece);
    let known = field(&mut calls[place], "function");
    // Some servers repeat the name with each piece.
    if known["name"] != function["name"] {
        append(field(known, "name"), as_str(&function["name"]));
    }
    match taken(&mut function, "arguments") {
        Value::Null => {}
        Value::String(more) => append(field(known, "arguments"), &more),
        parsed => *field(known, "arguments") = parsed,
    }
}
