//! Mending what one server would refuse in a body that is good Chat Completions to another. An application's request
//! may have been written for any model, or in another protocol. Nothing else in it is touched.

use serde_json::{Value, json};

use crate::Provider;
use crate::remote::dialect::native::bare_id;
use crate::remote::{family, tool_schema};

pub(crate) fn limit_field(model: &str) -> &'static str {
    if family::is_openai_reasoner(model) { "max_completion_tokens" } else { "max_tokens" }
}

pub(crate) fn fit(kind: Provider, model: &str, body: &mut Value) {
    // A compatible server may be a gateway in front of Claude, which wants the marks.
    let is_vendors = kind != Provider::OpenAiCompatible;
    for message in each(body, "messages") {
        restore_id(message.get_mut("tool_call_id"));
        each(message, "tool_calls").for_each(|call| restore_id(call.get_mut("id")));
        if message["tool_calls"][0].is_object() {
            vouch_for_calls(kind, model, message);
        }
        if is_vendors {
            each(message, "content").for_each(unmark);
            each(message, "tool_calls").for_each(unmark);
            unmark(message);
        }
    }
    if is_vendors {
        for tool in each(body, "tools") {
            if let Some(parameters) = tool.pointer_mut("/function/parameters") {
                tool_schema::flatten_root(parameters);
            }
            unmark(tool);
        }
        unmark(body);
    }
    // OpenAI's reasoning models refuse the older name, and DeepSeek ignores the newer.
    match kind {
        Provider::OpenAi if family::is_openai_reasoner(model) => {
            rename(body, "max_tokens", "max_completion_tokens");
        }
        Provider::DeepSeek => rename(body, "max_completion_tokens", "max_tokens"),
        _ => {}
    }
}

fn each<'a>(holder: &'a mut Value, field: &str) -> impl Iterator<Item = &'a mut Value> + use<'a> {
    holder.get_mut(field).and_then(Value::as_array_mut).into_iter().flatten()
}

/// Another kind of provider made the call, and its reasoning would take the id over this one's limit.
fn restore_id(id: Option<&mut Value>) {
    if let Some(Value::String(id)) = id {
        id.truncate(bare_id(id).len());
    }
}

/// Two providers refuse calls that come without their reasoning, even those that another model made.
fn vouch_for_calls(kind: Provider, model: &str, message: &mut Value) {
    if kind == Provider::DeepSeek && message["reasoning_content"].is_null() {
        message["reasoning_content"] = "".into();
    }
    let is_unsigned =
        message["tool_calls"][0]["extra_content"].is_null() && message["reasoning_details"].is_null();
    if is_unsigned && family::gemini(model) >= Some((3, 0)) {
        message["tool_calls"][0]["extra_content"] =
            json!({"google": {"thought_signature": family::GEMINI_NO_SIGNATURE}});
    }
}

/// Takes off Anthropic's mark for its cache.
fn unmark(holder: &mut Value) {
    if let Some(fields) = holder.as_object_mut() {
        fields.shift_remove("cache_control");
    }
}

fn rename(body: &mut Value, from: &str, to: &str) {
    if let Some(value) = body.as_object_mut().and_then(|fields| fields.shift_remove(from))
        && body[to].is_null()
    {
        body[to] = value;
    }
}
