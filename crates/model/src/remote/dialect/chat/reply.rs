//! A completion, whole or in chunks.

use hivewright_core::chat::{Reply, Usage};
use serde_json::{Map, Value};

use crate::remote::dialect::call;
use crate::remote::dialect::json::{
    append, as_str, count, elements, field, first, lines, list, merge, taken, texts,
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
            text: read_content(message),
            reasoning: read_reasoning(message),
            stop: as_str(&choice["finish_reason"]),
            stop_detail: as_str(&choice["error"]["message"]),
            usage: read_usage(&body["usage"]),
            ..ReplyText::default()
        })
    })
}

fn read_content(message: &Value) -> String {
    match &message["content"] {
        // Mistral's reasoning models answer in parts.
        Value::Array(parts) => texts(parts, "text"),
        text => as_str(text).to_owned(),
    }
}

/// What is recorded of a reply that was passed through. The application has had it, so a refusal is its text.
pub(crate) fn read_relayed(choice: &Value, counts: &Value) -> Reply {
    let message = &choice["message"];
    Reply {
        text: read_content(message) + as_str(&message["refusal"]),
        tool_calls: read_calls(message).calls,
        truncated: choice["finish_reason"] == "length",
        usage: read_usage(counts),
        ..Reply::default()
    }
}

fn read_usage(counts: &Value) -> Usage {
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

/// Adds to `whole` what one chunk has for one choice, and the chunk's `counts`.
pub(crate) fn assemble(whole: &mut Value, update: &Value, counts: &Value) {
    if counts.is_object() {
        merge(field(whole, "usage"), counts.clone());
    }
    let Some(fields) = update.as_object() else { return };
    let choice = first(field(whole, "choices"));
    let delta = &update["delta"];
    // This runs for each token, so it goes through the few fields that are there, and looks up none that may be.
    for (name, value) in fields.iter().filter(|(_, value)| !value.is_null()) {
        // Some servers send a whole message in place of a delta.
        if name == "finish_reason" || name == "error" || (name == "message" && delta.is_null()) {
            *field(choice, name) = value.clone();
        }
    }
    let message = field(choice, "message");
    append(field(message, "content"), &read_content(delta));
    for (name, value) in delta.as_object().into_iter().flatten() {
        match (name.as_str(), value) {
            (name, Value::String(more)) if name == "refusal" || THOUGHTS.contains(&name) => {
                append(field(message, name), more);
            }
            ("extra_content", Value::Object(_)) => merge(field(message, name), value.clone()),
            ("reasoning_details", Value::Array(pieces)) => {
                pieces.iter().for_each(|piece| add_detail(list(field(message, name)), piece.clone()));
            }
            ("tool_calls", Value::Array(pieces)) => {
                pieces.iter().for_each(|piece| add_to_call(list(field(message, name)), piece.clone()));
            }
            _ => {}
        }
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
