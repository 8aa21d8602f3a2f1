//! A Messages request, as Chat Completions has it.

use hivewright_core::chat::ToolCall;
use hivewright_core::{Invalid, invalid, openai};
use serde_json::{Value, json};

use crate::server::gateway::protocol::fields::{Fields, content, set, untranslatable};

pub(in crate::server::gateway::protocol) fn translate(body: Value) -> Result<Value, Invalid> {
    let mut fields = Fields::of("", body)?;
    let mut chat = json!({});
    let same = ["model", "max_tokens", "temperature", "top_p", "top_k", "stream", "variables"];
    fields.carry(&same.map(|name| (name, name)), &mut chat);
    fields.carry(&[("stop_sequences", "stop")], &mut chat);
    if chat["stream"] == true {
        chat["stream_options"] = json!({ "include_usage": true });
    }
    let mut metadata = Fields::of("metadata.", fields.take("metadata"))?;
    metadata.carry(&[("user_id", "user")], &mut chat);
    metadata.finish()?;

    let mut messages = Vec::new();
    if let system @ (Value::String(_) | Value::Array(_)) = fields.take("system") {
        add_turn("system", system, &mut messages)?;
    }
    for message in fields.list("messages")? {
        let mut message = Fields::of("messages[].", message)?;
        add_turn(&message.text("role")?, message.take("content"), &mut messages)?;
    }
    chat["messages"] = messages.into();

    set(&mut chat, "tools", fields.list("tools")?.into_iter().map(tool).collect::<Result<Vec<_>, _>>()?);
    add_tool_choice(&fields.take("tool_choice"), &mut chat)?;
    let mut output = Fields::of("output_config.", fields.take("output_config"))?;
    output.carry(&[("effort", "reasoning_effort")], &mut chat);
    for format in [output.take("format"), fields.take("output_format")].into_iter().filter(|it| !it.is_null())
    {
        let schema = json!({ "name": "output", "schema": format["schema"], "strict": true });
        chat["response_format"] = json!({ "type": "json_schema", "json_schema": schema });
    }
    output.finish()?;
    // Where to cache is a hint about the prompt as it was sent, and a skill lays out another.
    fields.take("cache_control");
    fields.allow("thinking", |thinking| thinking["type"] == "disabled");
    fields.allow("service_tier", |tier| tier == "auto");
    fields.finish().map(|()| chat)
}

fn blocks(content: Value) -> Result<Vec<Value>, Invalid> {
    match content {
        Value::String(text) => Ok(vec![json!({ "type": "text", "text": text })]),
        Value::Array(blocks) => Ok(blocks),
        Value::Null => Ok(Vec::new()),
        _ => Err(invalid!("a message's content must be a string or a list of blocks")),
    }
}

/// Each result of a tool becomes a message of its own, before whatever else the user says.
fn add_turn(role: &str, said: Value, messages: &mut Vec<Value>) -> Result<(), Invalid> {
    let mut parts = Vec::new();
    let mut calls = Vec::new();
    let mut has_results = false;
    for block in blocks(said)? {
        let mut block = Fields::of("content[].", block)?;
        match block.text("type")?.as_str() {
            "tool_use" => calls.push(openai::call(&ToolCall {
                id: block.text("id")?,
                name: block.text("name")?,
                arguments: block.take("input").to_string(),
            })),
            "tool_result" => {
                messages.push(tool_result(block)?);
                has_results = true;
            }
            kind => parts.push(part(kind, block)?),
        }
    }
    if !has_results || !parts.is_empty() {
        let mut message = json!({ "role": role, "content": content(parts) });
        set(&mut message, "tool_calls", calls);
        messages.push(message);
    }
    Ok(())
}

fn tool_result(mut block: Fields) -> Result<Value, Invalid> {
    let mut texts = Vec::new();
    for each in blocks(block.take("content"))? {
        let kind = &each["type"];
        let text = each["text"]
            .as_str()
            .ok_or_else(|| untranslatable(format_args!("a {kind} block in a tool_result")));
        texts.push(text?.to_owned());
    }
    // Chat Completions has no flag for a failed call.
    let mark = if block.take("is_error") == true { "Error: " } else { "" };
    let content = format!("{mark}{}", texts.join("\n"));
    Ok(json!({ "role": "tool", "tool_call_id": block.text("tool_use_id")?, "content": content }))
}

fn part(kind: &str, mut block: Fields) -> Result<Value, Invalid> {
    if kind == "text" {
        return Ok(json!({ "type": "text", "text": block.text("text")? }));
    }
    let mut source = Fields::of("source.", block.take("source"))?;
    let inline = |source: &mut Fields| {
        Ok::<_, Invalid>(format!("data:{};base64,{}", source.text("media_type")?, source.text("data")?))
    };
    if block.take("citations")["enabled"] == true {
        return Err(untranslatable("a document's citations"));
    }
    let from = source.take("type");
    Ok(match (kind, from.as_str().unwrap_or_default()) {
        ("image", "base64") => json!({ "type": "image_url", "image_url": { "url": inline(&mut source)? } }),
        ("image", "url") => json!({ "type": "image_url", "image_url": { "url": source.text("url")? } }),
        ("document", "text") => json!({ "type": "text", "text": source.text("data")? }),
        ("document", "base64") => {
            let name = block.text("title").unwrap_or_else(|_| "document.pdf".to_owned());
            json!({ "type": "file", "file": { "filename": name, "file_data": inline(&mut source)? } })
        }
        (_, "") => return Err(untranslatable(format_args!("a {kind} block"))),
        (_, from) => return Err(untranslatable(format_args!("a {kind} block whose source is {from}"))),
    })
}

fn tool(tool: Value) -> Result<Value, Invalid> {
    let mut tool = Fields::of("tools[].", tool)?;
    match tool.take("type") {
        kind if kind.is_null() || kind == "custom" => {}
        kind => return Err(untranslatable(format_args!("Anthropic's own tool {kind}"))),
    }
    let mut function = json!({ "name": tool.text("name")? });
    tool.carry(
        &[("description", "description"), ("input_schema", "parameters"), ("strict", "strict")],
        &mut function,
    );
    tool.take("cache_control");
    tool.finish().map(|()| json!({ "type": "function", "function": function }))
}

fn add_tool_choice(choice: &Value, chat: &mut Value) -> Result<(), Invalid> {
    chat["tool_choice"] = match choice["type"].as_str() {
        _ if choice.is_null() => return Ok(()),
        Some(same @ ("auto" | "none")) => same.into(),
        Some("any") => "required".into(),
        Some("tool") => json!({ "type": "function", "function": { "name": choice["name"] } }),
        _ => return Err(untranslatable(format_args!("the tool_choice {choice}"))),
    };
    if choice["disable_parallel_tool_use"] == true {
        chat["parallel_tool_calls"] = false.into();
    }
    Ok(())
}
