//! OpenAI's Responses, where a conversation is a flat list of items.

use hivewright_core::chat::{Message, Speaker, ToolCall, ToolSpec};
use serde_json::{Value, json};

use super::json::{as_str, count, elements, object, texts};
use super::messages::{answered_call, plain_message};
use super::reply::{ReplyCalls, ReplyText, usage};
use super::{call, native::Parts};
use crate::{Provider, remote::temperature::is_openai_reasoner};

const ITEMS: Parts =
    Parts { provider: Provider::OpenAiResponses, is_call, arguments: "/arguments", text, write_call };

pub(super) fn conversation(model: &str, messages: &[Message], tools: &[ToolSpec]) -> Value {
    let spell = |message: &Message| match answered_call(message) {
        Some(call) => {
            vec![json!({"type": "function_call_output", "call_id": call.id, "output": message.content})]
        }
        None if message.role == Speaker::Assistant => assistant(message),
        None => vec![plain_message(message)],
    };
    let mut body = object([("input", messages.iter().flat_map(spell).collect())]);
    if !tools.is_empty() {
        body["tools"] = tools.iter().map(tool).collect();
        // With `store` off, this is the only way to carry reasoning on. Other models refuse the setting.
        if is_openai_reasoner(model) {
            body["include"] = json!(["reasoning.encrypted_content"]);
        }
    }
    body
}

/// Strict mode, which is the default here, would make optional parameters required.
fn tool(tool: &ToolSpec) -> Value {
    let ToolSpec { name, description, parameters } = tool;
    json!({"type": "function", "name": name, "description": description, "parameters": parameters, "strict": false})
}

fn assistant(message: &Message) -> Vec<Value> {
    let mut items = ITEMS.restore(message);
    // Reasoning that was cut off before it led to anything is refused.
    while items.last().is_some_and(is_reasoning) {
        items.pop();
    }
    items
}

fn is_call(item: &Value) -> bool {
    item["type"] == "function_call"
}

fn is_reasoning(item: &Value) -> bool {
    item["type"] == "reasoning"
}

fn text(text: &str) -> Value {
    json!({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]})
}

fn write_call(item: &mut Value, call: &ToolCall) {
    item["type"] = json!("function_call");
    item["call_id"] = json!(call.id);
    item["name"] = json!(call.name);
    item["arguments"] = json!(call::arguments_as_text(call));
}

pub(super) fn read_text(body: &Value) -> Option<ReplyText<'_>> {
    let items = body["output"].as_array()?;
    let counts = &body["usage"];
    // What a model says of its progress is no part of its answer, once there is one.
    let has_answer = items.iter().any(|item| item["phase"] == "final_answer");
    let is_spoken =
        |item: &&Value| item["type"] == "message" && !(has_answer && item["phase"] == "commentary");
    let parts = || items.iter().filter(is_spoken).flat_map(|message| elements(&message["content"]));
    let is_filtered = body["incomplete_details"]["reason"] == "content_filter";
    let cached = count(&counts["input_tokens_details"]["cached_tokens"]);
    let output = count(&counts["output_tokens"]);
    parts().find_map(|part| ReplyText::refusal(&part["refusal"])).or_else(|| {
        Some(ReplyText {
            text: texts(parts(), "output_text"),
            stop: if is_filtered { "content_filter" } else { as_str(&body["status"]) },
            stop_detail: "",
            usage: usage(&counts["input_tokens"], cached, output, &counts["total_tokens"]),
        })
    })
}

pub(super) fn read_calls(body: &Value) -> ReplyCalls {
    let items = elements(&body["output"]);
    let read = |item: &Value| call::read(&item["call_id"], &item["name"], &item["arguments"]);
    // A reasoning item with nothing in it is a reference to the store, which is off.
    let stands_alone = |item: &&Value| {
        !is_reasoning(item)
            || item["encrypted_content"].as_str().is_some_and(|content| !content.is_empty())
            || !elements(&item["content"]).is_empty()
    };
    let usable = || items.iter().filter(stands_alone);
    ReplyCalls {
        calls: items.iter().filter(|item| is_call(item)).map(read).collect(),
        native: usable().any(is_reasoning).then(|| ITEMS.keep(usable())),
    }
}
