//! Gemini's `generateContent`.

use hivewright_core::chat::{Message, Speaker, ToolCall, ToolSpec};
use serde_json::{Value, json};

use super::json::{as_str, count, elements, object};
use super::messages::{answered_call, results, system_text, with_results_together};
use super::reply::{ReplyCalls, ReplyText, usage};
use super::{call, native::Parts};
use crate::Provider;

const PARTS: Parts =
    Parts { provider: Provider::Gemini, is_call, arguments: "/functionCall/args", text, write_call };
const SIGNATURE: &str = "thoughtSignature";
/// Google's stand-in for the signature of a call that Gemini did not make.
const NO_SIGNATURE: &str = "skip_thought_signature_validator";

pub(super) fn conversation(model: &str, messages: &[Message], tools: &[ToolSpec]) -> Value {
    let spell = |group: &[Message]| {
        let first = group.first()?;
        let (role, parts) = match first.role {
            Speaker::System => return None,
            Speaker::Assistant => ("model", assistant(model, first)),
            _ if answered_call(first).is_some() => ("user", results(group).map(result).collect()),
            _ => ("user", vec![text(&first.content)]),
        };
        (!parts.is_empty()).then(|| json!({"role": role, "parts": parts}))
    };
    let mut body = object([("contents", with_results_together(messages).filter_map(spell).collect())]);
    if let Some(system) = system_text(messages) {
        body["systemInstruction"] = json!({"parts": [text(&system)]});
    }
    if !tools.is_empty() {
        body["tools"] = json!([{"functionDeclarations": tools.iter().map(tool).collect::<Value>()}]);
    }
    body
}

/// The older `parameters` field takes only a subset of OpenAPI, and refuses keywords such as `$ref`.
fn tool(tool: &ToolSpec) -> Value {
    json!({"name": tool.name, "description": tool.description, "parametersJsonSchema": tool.parameters})
}

/// From Gemini 3 on, a message's first call must be signed.
fn assistant(model: &str, message: &Message) -> Vec<Value> {
    let mut parts = PARTS.restore(message);
    let must_sign = !["gemini-1.", "gemini-2."].iter().any(|older| model.contains(older));
    if let Some(first) = parts.iter_mut().find(|part| is_call(part))
        && must_sign
        && !is_signed(first)
    {
        first[SIGNATURE] = json!(NO_SIGNATURE);
    }
    parts
}

fn result((call, content): (&ToolCall, &str)) -> Value {
    json!({"functionResponse": about(call, "response", json!({"output": content}))})
}

/// Gemini often gives no id, and then pairs results with calls by their order.
fn about(call: &ToolCall, field: &str, value: Value) -> Value {
    let mut spelled = json!({"name": call.name, field: value});
    if !call::has_made_up_id(call) {
        spelled["id"] = json!(call.id);
    }
    spelled
}

fn is_call(part: &Value) -> bool {
    part["functionCall"].is_object()
}

fn is_signed(part: &Value) -> bool {
    part[SIGNATURE].is_string()
}

fn text(text: &str) -> Value {
    json!({"text": text})
}

fn write_call(part: &mut Value, call: &ToolCall) {
    part["functionCall"] = about(call, "args", call::arguments_as_object(call));
}

pub(super) fn read_text(body: &Value) -> Option<ReplyText<'_>> {
    let candidate = &body["candidates"][0];
    let counts = &body["usageMetadata"];
    let spoken = elements(&candidate["content"]["parts"]).iter().filter(|part| part["thought"] != true);
    let cached = count(&counts["cachedContentTokenCount"]);
    let output = count(&counts["candidatesTokenCount"]).saturating_add(count(&counts["thoughtsTokenCount"]));
    ReplyText::refusal(&body["promptFeedback"]["blockReason"]).or_else(|| {
        candidate.is_object().then(|| ReplyText {
            text: spoken.map(|part| as_str(&part["text"])).collect(),
            stop: as_str(&candidate["finishReason"]),
            stop_detail: as_str(&candidate["finishMessage"]),
            usage: usage(&counts["promptTokenCount"], cached, output, &counts["totalTokenCount"]),
        })
    })
}

pub(super) fn read_calls(body: &Value) -> ReplyCalls {
    let parts = elements(&body["candidates"][0]["content"]["parts"]);
    let calls = parts.iter().filter(|part| is_call(part)).map(|part| &part["functionCall"]);
    ReplyCalls {
        calls: calls.map(|call| call::read(&call["id"], &call["name"], &call["args"])).collect(),
        native: parts.iter().any(is_signed).then(|| PARTS.keep(parts)),
    }
}
