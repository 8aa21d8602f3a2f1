//! A reply as Responses has it, whole or as events.

use hivewright_core::chat::ToolCall;
use serde_json::{Value, json};

use crate::server::gateway::protocol::transcript::{Progress, Transcript};
use crate::server::problem::Problem;

const BEGUN: &str = "in_progress";
const DONE: &str = "completed";

fn response(reply: &Transcript, status: &str, output: Vec<Value>) -> Value {
    json!({
        "id": reply.id,
        "object": "response",
        "created_at": reply.created,
        "status": status,
        "error": null,
        "incomplete_details": null,
        "model": reply.model,
        "output": output,
        "parallel_tool_calls": true,
        "tool_choice": "auto",
        "tools": [],
    })
}

fn message_id(reply: &Transcript) -> String {
    format!("msg_{}", reply.id)
}

fn text_part(text: &str) -> Value {
    json!({ "type": "output_text", "text": text, "annotations": [] })
}

fn message(reply: &Transcript, status: &str) -> Value {
    let content = Vec::from_iter((status == DONE).then(|| text_part(&reply.text)));
    json!({ "type": "message", "id": message_id(reply), "status": status, "role": "assistant", "content": content })
}

fn function_call(call: &ToolCall, status: &str) -> Value {
    json!({
        "type": "function_call",
        "id": format!("fc_{}", call.id),
        "call_id": call.id,
        "name": call.name,
        "arguments": if status == DONE { &call.arguments } else { "" },
        "status": status,
    })
}

pub(in crate::server::gateway::protocol) fn whole(reply: &Transcript) -> Value {
    let cut_short = match reply.finish_reason.as_str() {
        "length" => Some("max_output_tokens"),
        "content_filter" => Some("content_filter"),
        _ => None,
    };
    let text = (!reply.text.is_empty()).then(|| message(reply, DONE));
    let output = text.into_iter().chain(reply.calls.values().map(|call| function_call(call, DONE)));
    let mut response =
        response(reply, if cut_short.is_some() { "incomplete" } else { DONE }, output.collect());
    response["incomplete_details"] = json!(cut_short.map(|reason| json!({ "reason": reason })));
    let usage = reply.usage;
    response["usage"] = json!({
        "input_tokens": usage.input_tokens,
        "input_tokens_details": { "cached_tokens": usage.cached_input_tokens, "cache_write_tokens": 0 },
        "output_tokens": usage.output_tokens,
        "output_tokens_details": { "reasoning_tokens": reply.reasoning_tokens },
        "total_tokens": usage.input_tokens.saturating_add(usage.output_tokens),
    });
    response
}

/// An event about the one part of the one message.
fn of_text(reply: &Transcript, kind: &str, field: &str, value: Value) -> Value {
    let mut event = json!({ "type": kind, "item_id": message_id(reply), "output_index": 0, "content_index": 0, field: value });
    if field != "part" {
        event["logprobs"] = json!([]);
    }
    event
}

fn of_item(kind: &str, index: usize, item: Value) -> Value {
    json!({ "type": kind, "output_index": index, "item": item })
}

pub(in crate::server::gateway::protocol) fn progress(reply: &Transcript, progress: &Progress) -> Vec<Value> {
    let mut events = Vec::new();
    if progress.is_first {
        let begun = |kind| json!({ "type": kind, "response": response(reply, BEGUN, Vec::new()) });
        events.extend(["response.created", "response.in_progress"].map(begun));
    }
    if progress.opens_text {
        events.push(of_item("response.output_item.added", 0, message(reply, BEGUN)));
        events.push(of_text(reply, "response.content_part.added", "part", text_part("")));
    }
    if !progress.text.is_empty() {
        events.push(of_text(reply, "response.output_text.delta", "delta", json!(progress.text)));
    }
    events
}

pub(in crate::server::gateway::protocol) fn ending(reply: &Transcript) -> Vec<Value> {
    let mut events = Vec::new();
    if !reply.text.is_empty() {
        events.extend([
            of_text(reply, "response.output_text.done", "text", json!(reply.text)),
            of_text(reply, "response.content_part.done", "part", text_part(&reply.text)),
            of_item("response.output_item.done", 0, message(reply, DONE)),
        ]);
    }
    for (call, index) in reply.calls.values().zip(usize::from(!reply.text.is_empty())..) {
        let item = function_call(call, DONE);
        let of_arguments = |kind: &str, field: &str| json!({ "type": kind, "item_id": item["id"], "output_index": index, "name": call.name, field: call.arguments });
        events.extend([
            of_item("response.output_item.added", index, function_call(call, BEGUN)),
            of_arguments("response.function_call_arguments.delta", "delta"),
            of_arguments("response.function_call_arguments.done", "arguments"),
        ]);
        events.push(of_item("response.output_item.done", index, item));
    }
    let response = whole(reply);
    let kind = if response["status"] == DONE { "response.completed" } else { "response.incomplete" };
    events.push(json!({ "type": kind, "response": response }));
    events
}

/// OpenAI's clients raise an exception for an event that has an `error`, and other readers look for the failed response.
pub(in crate::server::gateway::protocol) fn failure(reply: &Transcript, problem: &Problem) -> Vec<Value> {
    let error = problem.for_openai()["error"].take();
    let mut failed = response(reply, "failed", Vec::new());
    failed["error"] = json!({ "code": "server_error", "message": error["message"] });
    vec![
        json!({ "type": "error", "code": error["code"], "message": error["message"], "param": null, "error": error }),
        json!({ "type": "response.failed", "response": failed }),
    ]
}
