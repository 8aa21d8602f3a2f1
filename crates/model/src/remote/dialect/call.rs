//! A call's id and arguments, on their way from a model and back to it.

use hivewright_core::chat::ToolCall;
use serde_json::{Value, json};

const MADE_UP: &str = "call_at_";

/// Arguments that came as text are not parsed, so that the caller sees what the model got wrong.
pub(super) fn read(id: &Value, name: &Value, arguments: &Value) -> ToolCall {
    let text = |value: &Value| match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    };
    ToolCall { id: text(id), name: text(name), arguments: text(arguments) }
}

/// Replaces missing and repeated ids. The reply's place in the conversation keeps them apart across turns.
pub(crate) fn give_ids(calls: &mut [ToolCall], place: usize) {
    let mut seen = std::collections::HashSet::new();
    for (index, call) in calls.iter_mut().enumerate() {
        if call.id.is_empty() || !seen.insert(call.id.clone()) {
            call.id = format!("{MADE_UP}{place}_{index}");
        }
    }
}

pub(super) fn has_made_up_id(call: &ToolCall) -> bool {
    call.id.starts_with(MADE_UP)
}

/// Servers refuse a history whose arguments are not an object. Other text goes inside one, where the model
/// can still see its mistake.
pub(super) fn arguments_as_object(call: &ToolCall) -> Value {
    match serde_json::from_str(&call.arguments) {
        Ok(object @ Value::Object(_)) => object,
        _ if call.arguments.trim().is_empty() => json!({}),
        _ => json!({"invalid_arguments": call.arguments}),
    }
}

/// Sound arguments keep their spelling, so that prefix caches still match.
pub(super) fn arguments_as_text(call: &ToolCall) -> String {
    match serde_json::from_str(&call.arguments) {
        Ok(Value::Object(_)) => call.arguments.clone(),
        _ => arguments_as_object(call).to_string(),
    }
}
