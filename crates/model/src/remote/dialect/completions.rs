//! OpenAI's Chat Completions, and Ollama's chat, which differs from it in a few fields.

use hivewright_core::chat::{Message, Speaker, ToolCall, ToolSpec};
use serde_json::{Map, Value, json};

use super::json::{as_str, count, elements, object, texts};
use super::messages::{answered_call, plain_message};
use super::reply::{ReplyCalls, ReplyText, usage};
use super::{call, native};
use crate::Provider;

/// Where DeepSeek and llama.cpp, OpenRouter, and Ollama put reasoning that they want back.
const REASONING: [&str; 3] = ["reasoning_content", "reasoning_details", "thinking"];

pub(super) fn conversation(provider: Provider, messages: &[Message], tools: &[ToolSpec]) -> Value {
    let spell = |message: &Message| match answered_call(message) {
        Some(call) => result(provider, call, &message.content),
        None if message.role == Speaker::Assistant => assistant(provider, message),
        None => plain_message(message),
    };
    let mut body = object([("messages", messages.iter().map(spell).collect())]);
    if !tools.is_empty() {
        body["tools"] = tools.iter().map(|tool| json!({"type": "function", "function": tool})).collect();
    }
    body
}

fn assistant(provider: Provider, message: &Message) -> Value {
    let spell = |call: &ToolCall| {
        let arguments = match provider {
            Provider::Ollama => call::arguments_as_object(call),
            _ => call::arguments_as_text(call).into(),
        };
        json!({"id": call.id, "type": "function", "function": {"name": call.name, "arguments": arguments}})
    };
    let mut spelled = json!({"role": "assistant", "content": message.content});
    if !message.tool_calls.is_empty() {
        spelled["tool_calls"] = message.tool_calls.iter().map(spell).collect();
        // In thinking mode DeepSeek refuses calls without this field, even those that another model made.
        if provider == Provider::DeepSeek {
            spelled["reasoning_content"] = json!("");
        }
    }
    for (field, value) in native::kept(provider, message).and_then(Value::as_object).into_iter().flatten() {
        spelled[field] = value.clone();
    }
    spelled
}

fn result(provider: Provider, call: &ToolCall, content: &str) -> Value {
    let mut spelled = json!({"role": "tool", "tool_call_id": call.id, "content": content});
    if provider == Provider::Ollama {
        spelled["tool_name"] = json!(call.name);
    }
    spelled
}

pub(super) fn read_text(body: &Value) -> Option<ReplyText<'_>> {
    let choice = &body["choices"][0];
    let counts = &body["usage"];
    let message = choice.get("message").filter(|message| message.is_object())?;
    let cached = count(&counts["prompt_tokens_details"]["cached_tokens"])
        .max(count(&counts["prompt_cache_hit_tokens"]));
    let output = count(&counts["completion_tokens"]);
    ReplyText::refusal(&message["refusal"]).or_else(|| {
        Some(ReplyText {
            text: match &message["content"] {
                // Mistral's reasoning models answer in parts.
                Value::Array(parts) => texts(parts, "text"),
                text => as_str(text).to_owned(),
            },
            stop: as_str(&choice["finish_reason"]),
            stop_detail: as_str(&choice["error"]["message"]),
            usage: usage(&counts["prompt_tokens"], cached, output, &counts["total_tokens"]),
        })
    })
}

pub(super) fn read_ollama_text(body: &Value) -> Option<ReplyText<'_>> {
    let cached = count(&body["prompt_eval_cached_count"]);
    let output = count(&body["eval_count"]);
    (body["done"] == true && body["message"].is_object()).then(|| ReplyText {
        text: as_str(&body["message"]["content"]).to_owned(),
        stop: as_str(&body["done_reason"]),
        stop_detail: "",
        usage: usage(&body["prompt_eval_count"], cached, output, &Value::Null),
    })
}

pub(super) fn read_calls(message: &Value) -> ReplyCalls {
    let read =
        |call: &Value| call::read(&call["id"], &call["function"]["name"], &call["function"]["arguments"]);
    let reasoning: Map<String, Value> = REASONING
        .into_iter()
        .filter(|&field| !message[field].is_null() && message[field] != "")
        .map(|field| (field.to_owned(), message[field].clone()))
        .collect();
    ReplyCalls {
        calls: elements(&message["tool_calls"]).iter().map(read).collect(),
        native: (!reasoning.is_empty()).then(|| reasoning.into()),
    }
}
