//! Reading what a model wants to do.

use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::chat::{Reply, ToolCall, ToolSpec};
use crate::text::json_in;

pub(super) const FINISH: &str = "finish";

/// A tool call, and its result once there is one.
#[derive(Debug, Clone)]
pub(super) struct Call {
    pub(super) call: ToolCall,
    pub(super) arguments: Value,
    pub(super) result: Option<String>,
}

pub(super) enum ParsedReply {
    Answer(String),
    Calls(Vec<ToolCall>),
    /// It wrote a call among other words, which may only be quoting one. That is never run.
    CallInText,
    /// What to tell the model.
    Unusable(&'static str),
}

/// The schema of a constrained reply. The choice sits under one key, since some providers refuse it at the root.
pub(super) fn schema<'a>(tools: impl Iterator<Item = &'a ToolSpec>) -> Value {
    let object = |properties: Value| {
        let required: Vec<&String> =
            properties.as_object().into_iter().flat_map(|fields| fields.keys()).collect();
        json!({ "type": "object", "properties": properties, "required": required, "additionalProperties": false })
    };
    let choice = |name: &str, mut arguments: Value| {
        if let Some(arguments) = arguments.as_object_mut() {
            arguments.entry("additionalProperties").or_insert(json!(false));
        }
        object(json!({ "tool": { "type": "string", "enum": [name] }, "arguments": arguments }))
    };
    let finish = choice(FINISH, object(json!({ "answer": { "type": "string" } })));
    let choices: Vec<Value> =
        tools.map(|tool| choice(&tool.name, tool.parameters.clone())).chain([finish]).collect();
    object(json!({ "action": { "anyOf": choices } }))
}

/// A call, written as a constrained reply would be.
pub(super) fn write(name: &str, arguments: &Value) -> String {
    format!(r#"{{"action": {{"tool": {}, "arguments": {arguments}}}}}"#, json!(name))
}

pub(super) fn read(reply: &Reply, constrained: bool, tools: &[ToolSpec], turn: usize) -> ParsedReply {
    if !reply.tool_calls.is_empty() {
        return ParsedReply::Calls(reply.tool_calls.clone());
    }
    if reply.truncated {
        return ParsedReply::Unusable("Your reply was cut off, so nothing was done. Do less in one reply.");
    }
    let written = json_in(&reply.text).unwrap_or_default();
    let action = written.get("action").unwrap_or(&written);
    match (constrained, action["tool"].as_str()) {
        (true, Some(FINISH)) => {
            ParsedReply::Answer(action["arguments"]["answer"].as_str().unwrap_or_default().to_owned())
        }
        (true, Some(name)) => {
            let arguments = action.get("arguments").map(Value::to_string).unwrap_or_default();
            ParsedReply::Calls(vec![ToolCall {
                id: format!("action_{turn}"),
                name: name.to_owned(),
                arguments,
            }])
        }
        (true, None) => {
            ParsedReply::Unusable("That was not an action, so nothing was done. Reply with one JSON action.")
        }
        (false, _) if mentions_call(&reply.text, tools) => ParsedReply::CallInText,
        (false, _) if turn == 0 && reply.text.trim().is_empty() => {
            ParsedReply::Unusable("Your reply was empty. Call a tool, or answer.")
        }
        (false, _) => ParsedReply::Answer(reply.text.clone()),
    }
}

/// The call that a reply is, whole, where the provider has handed it back as text.
pub(super) fn bare_call(reply: &Reply, tools: &[ToolSpec], turn: usize) -> Option<ToolCall> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Written {
        name: String,
        #[serde(alias = "parameters")]
        arguments: Map<String, Value>,
    }
    let text = reply.text.trim();
    let text = text.strip_prefix("<tool_call>").unwrap_or(text);
    let text = text.strip_suffix("</tool_call>").unwrap_or(text).trim_start();
    // Serde would also take an array for the struct.
    let Written { name, arguments } = serde_json::from_str(text).ok().filter(|_| text.starts_with('{'))?;
    let arguments = Value::Object(arguments).to_string();
    tools.iter().any(|tool| tool.name == name).then(|| ToolCall {
        id: format!("action_{turn}"),
        name,
        arguments,
    })
}

fn mentions_call(text: &str, tools: &[ToolSpec]) -> bool {
    let names_tool = tools.iter().any(|tool| text.contains(&format!("\"{}\"", tool.name)));
    let has_arguments = ["\"arguments\"", "\"parameters\""].iter().any(|key| text.contains(key));
    text.contains("<tool_call>") || text.contains("<function=") || (names_tool && has_arguments)
}

/// A call that may not run comes with its result: the reason.
pub(super) fn validate_call(call: ToolCall, tools: &[ToolSpec], cut_off: bool) -> Call {
    let arguments = match call.arguments.trim() {
        // Some providers hand back what they could parse of a cut-off call, as if it were whole.
        _ if cut_off => None,
        "" => Some(json!({})),
        text => serde_json::from_str(text).ok().filter(Value::is_object),
    };
    let result = if !tools.iter().any(|tool| tool.name == call.name) {
        let names: Vec<&str> = tools.iter().map(|tool| tool.name.as_str()).collect();
        Some(format!("Not run: this step may not use {:?}. Its tools are: {}.", call.name, names.join(", ")))
    } else {
        arguments.is_none().then(|| {
            "Not run: the arguments were cut off or are not a JSON object. Send them again, shorter."
                .to_owned()
        })
    };
    Call { call, arguments: arguments.unwrap_or_else(|| json!({})), result }
}
