//! A Responses request, as Chat Completions has it.

use hivewright_core::chat::ToolCall;
use hivewright_core::{Invalid, invalid, openai};
use serde_json::{Value, json};

use crate::server::gateway::protocol::fields::{Fields, content, set, untranslatable};

const SAME: [&str; 11] = [
    "model",
    "temperature",
    "top_p",
    "stream",
    "parallel_tool_calls",
    "user",
    "safety_identifier",
    "prompt_cache_key",
    "prompt_cache_retention",
    "service_tier",
    "variables",
];

pub(in crate::server::gateway::protocol) fn translate(body: Value) -> Result<Value, Invalid> {
    let mut fields = Fields::of("", body)?;
    for name in ["previous_response_id", "conversation"] {
        if !fields.take(name).is_null() {
            return Err(invalid!(
                "{name} needs a stored conversation, and none is kept here; send every turn as input"
            ));
        }
    }
    let mut chat = json!({});
    fields.carry(&SAME.map(|name| (name, name)), &mut chat);
    fields.carry(&[("max_output_tokens", "max_completion_tokens")], &mut chat);
    if chat["stream"] == true {
        chat["stream_options"] = json!({ "include_usage": true });
    }

    let mut messages = Vec::new();
    if let Value::String(instructions) = fields.take("instructions") {
        messages.push(json!({ "role": "system", "content": instructions }));
    }
    match fields.take("input") {
        Value::String(text) => messages.push(json!({ "role": "user", "content": text })),
        Value::Array(items) => items.into_iter().try_for_each(|item| add_item(item, &mut messages))?,
        Value::Null => {}
        _ => return Err(invalid!("input must be a string or a list of items")),
    }
    chat["messages"] = messages.into();

    set(&mut chat, "tools", fields.list("tools")?.into_iter().map(tool).collect::<Result<Vec<_>, _>>()?);
    set(&mut chat, "tool_choice", tool_choice(fields.take("tool_choice"))?);
    let mut text = Fields::of("text.", fields.take("text"))?;
    text.carry(&[("verbosity", "verbosity")], &mut chat);
    set(&mut chat, "response_format", response_format(text.take("format"))?);
    text.finish()?;
    let mut reasoning = Fields::of("reasoning.", fields.take("reasoning"))?;
    reasoning.carry(&[("effort", "reasoning_effort")], &mut chat);
    reasoning.finish()?;
    // These are about OpenAI's own records and framing. None changes the answer.
    for name in ["store", "metadata", "stream_options"] {
        fields.take(name);
    }
    fields.allow("include", |wanted| *wanted == json!(["reasoning.encrypted_content"]));
    fields.allow("truncation", |truncation| truncation == "disabled");
    fields.allow("background", |background| background == false);
    fields.finish().map(|()| chat)
}

fn add_item(item: Value, messages: &mut Vec<Value>) -> Result<(), Invalid> {
    let mut item = Fields::of("input[].", item)?;
    match item.take("type").as_str().unwrap_or("message") {
        "message" => {
            messages.push(json!({ "role": item.text("role")?, "content": said(item.take("content"))? }))
        }
        "function_call" => {
            let call = ToolCall {
                id: item.text("call_id")?,
                name: item.text("name")?,
                arguments: item.text("arguments")?,
            };
            // What an assistant says and calls in one turn are separate items here, and one message there.
            let turn = messages.pop_if(|last| last["role"] == "assistant");
            let mut turn = turn.unwrap_or_else(|| json!({ "role": "assistant", "content": null }));
            let mut calls = turn["tool_calls"].as_array_mut().map(std::mem::take).unwrap_or_default();
            calls.push(openai::call(&call));
            turn["tool_calls"] = calls.into();
            messages.push(turn);
        }
        "function_call_output" => {
            let output = Some(said(item.take("output"))?).filter(Value::is_string);
            let output =
                output.ok_or_else(|| untranslatable("an image or a file in a function_call_output"))?;
            messages
                .push(json!({ "role": "tool", "tool_call_id": item.text("call_id")?, "content": output }));
        }
        kind => return Err(untranslatable(format_args!("an input item of the type {kind}"))),
    }
    Ok(())
}

fn said(given: Value) -> Result<Value, Invalid> {
    match given {
        Value::String(_) => Ok(given),
        Value::Array(parts) => Ok(content(parts.into_iter().map(part).collect::<Result<_, _>>()?)),
        _ => Err(invalid!("a message's content must be a string or a list of parts")),
    }
}

fn part(part: Value) -> Result<Value, Invalid> {
    let mut part = Fields::of("content[].", part)?;
    let kind = part.text("type")?;
    let (name, carried): (_, &[_]) = match kind.as_str() {
        "input_text" | "output_text" => return Ok(json!({ "type": "text", "text": part.text("text")? })),
        "refusal" => return Ok(json!({ "type": "text", "text": part.text("refusal")? })),
        "input_audio" => {
            return Ok(json!({ "type": "input_audio", "input_audio": part.take("input_audio") }));
        }
        "input_image" => ("image_url", &[("image_url", "url"), ("detail", "detail")]),
        "input_file" => {
            ("file", &[("file_data", "file_data"), ("file_id", "file_id"), ("filename", "filename")])
        }
        _ => return Err(untranslatable(format_args!("a part of the type {kind}"))),
    };
    let mut media = json!({});
    part.carry(carried, &mut media);
    part.finish().map(|()| json!({ "type": name, name: media }))
}

fn tool(tool: Value) -> Result<Value, Invalid> {
    let mut tool = Fields::of("tools[].", tool)?;
    let kind = tool.text("type")?;
    if kind != "function" {
        return Err(untranslatable(format_args!("OpenAI's own tool {kind}")));
    }
    let mut function = json!({ "name": tool.text("name")? });
    tool.carry(&["description", "parameters", "strict"].map(|name| (name, name)), &mut function);
    tool.allow("defer_loading", |deferred| deferred == false);
    tool.finish().map(|()| json!({ "type": "function", "function": function }))
}

fn tool_choice(choice: Value) -> Result<Value, Invalid> {
    match choice {
        Value::Null | Value::String(_) => Ok(choice),
        _ if choice["type"] == "function" => {
            Ok(json!({ "type": "function", "function": { "name": choice["name"] } }))
        }
        _ => Err(untranslatable(format_args!("a tool_choice of the type {}", choice["type"]))),
    }
}

fn response_format(format: Value) -> Result<Value, Invalid> {
    let mut format = Fields::of("text.format.", format)?;
    match format.take("type").as_str().unwrap_or("text") {
        "text" => Ok(Value::Null),
        "json_object" => Ok(json!({ "type": "json_object" })),
        "json_schema" => {
            let mut schema = json!({});
            format.carry(&["name", "description", "schema", "strict"].map(|name| (name, name)), &mut schema);
            Ok(json!({ "type": "json_schema", "json_schema": schema }))
        }
        kind => Err(untranslatable(format_args!("the text format {kind}"))),
    }
}
