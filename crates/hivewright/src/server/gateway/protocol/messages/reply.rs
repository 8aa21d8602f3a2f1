//! A reply as Messages has it, whole or as events.

use hivewright_core::chat::ToolCall;
use serde_json::{Value, json};

use crate::server::gateway::protocol::transcript::{Progress, Transcript};
use crate::server::problem::Problem;

fn usage(reply: &Transcript) -> Value {
    let usage = reply.usage;
    json!({
        "input_tokens": usage.input_tokens.saturating_sub(usage.cached_input_tokens),
        "cache_read_input_tokens": usage.cached_input_tokens,
        "output_tokens": usage.output_tokens,
    })
}

fn stop_reason(reply: &Transcript) -> &'static str {
    match reply.finish_reason.as_str() {
        "length" => "max_tokens",
        "content_filter" => "refusal",
        _ if !reply.calls.is_empty() => "tool_use",
        _ => "end_turn",
    }
}

fn message(reply: &Transcript, content: Vec<Value>, stop_reason: Option<&str>) -> Value {
    json!({
        "id": reply.id,
        "type": "message",
        "role": "assistant",
        "model": reply.model,
        "content": content,
        "stop_reason": stop_reason,
        "stop_sequence": null,
        "usage": usage(reply),
    })
}

/// Messages has no way to pass on arguments that are not a JSON object.
fn arguments(call: &ToolCall) -> Value {
    serde_json::from_str(&call.arguments).ok().filter(Value::is_object).unwrap_or_else(|| json!({}))
}

fn tool_use(call: &ToolCall, input: Value) -> Value {
    json!({ "type": "tool_use", "id": call.id, "name": call.name, "input": input })
}

pub(in crate::server::gateway::protocol) fn whole(reply: &Transcript) -> Value {
    let text = (!reply.text.is_empty()).then(|| json!({ "type": "text", "text": reply.text }));
    let calls = reply.calls.values().map(|call| tool_use(call, arguments(call)));
    message(reply, text.into_iter().chain(calls).collect(), Some(stop_reason(reply)))
}

pub(in crate::server::gateway::protocol) fn progress(reply: &Transcript, progress: &Progress) -> Vec<Value> {
    let mut events = Vec::new();
    if progress.is_first {
        events.push(json!({ "type": "message_start", "message": message(reply, Vec::new(), None) }));
    }
    if progress.opens_text {
        let block = json!({ "type": "text", "text": "" });
        events.push(json!({ "type": "content_block_start", "index": 0, "content_block": block }));
    }
    if !progress.text.is_empty() {
        let delta = json!({ "type": "text_delta", "text": progress.text });
        events.push(json!({ "type": "content_block_delta", "index": 0, "delta": delta }));
    }
    events
}

pub(in crate::server::gateway::protocol) fn ending(reply: &Transcript) -> Vec<Value> {
    let stop = |index: usize| json!({ "type": "content_block_stop", "index": index });
    let mut events = Vec::from_iter((!reply.text.is_empty()).then(|| stop(0)));
    for (call, index) in reply.calls.values().zip(events.len()..) {
        let delta = json!({ "type": "input_json_delta", "partial_json": arguments(call).to_string() });
        events.extend([
            json!({ "type": "content_block_start", "index": index, "content_block": tool_use(call, json!({})) }),
            json!({ "type": "content_block_delta", "index": index, "delta": delta }),
            stop(index),
        ]);
    }
    let delta = json!({ "stop_reason": stop_reason(reply), "stop_sequence": null });
    events.push(json!({ "type": "message_delta", "delta": delta, "usage": usage(reply) }));
    events.push(json!({ "type": "message_stop" }));
    events
}

pub(in crate::server::gateway::protocol) fn error(problem: &Problem) -> Value {
    let kind = match problem.status {
        401 => "authentication_error",
        403 => "permission_error",
        404 => "not_found_error",
        413 => "request_too_large",
        429 => "rate_limit_error",
        503 => "overloaded_error",
        504 => "timeout_error",
        ..500 => "invalid_request_error",
        _ => "api_error",
    };
    json!({ "type": "error", "error": { "type": kind, "message": problem.detail } })
}
