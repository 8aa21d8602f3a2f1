//! The body of a request.

use hivewright_core::chat::{Message, Speaker};
use serde_json::{Value, json};

use super::items::{self, ITEMS, is_reasoning};
use crate::remote::dialect::json::{object, set};
use crate::remote::dialect::native::bare_id;
use crate::remote::dialect::prompt::{Prompt, Refusal, Tool, ToolChoice, Turn};
use crate::remote::{family, tool_schema};
use crate::size::LEAST_OUTPUT_LIMIT;

/// Settings that OpenAI takes here as it does in Chat Completions.
const SAME: [&str; 5] =
    ["top_p", "service_tier", "safety_identifier", "prompt_cache_key", "prompt_cache_retention"];

pub(super) fn body(prompt: &mut Prompt<'_>) -> Result<Value, Refusal> {
    let mut input = Vec::new();
    for turn in &prompt.turns {
        match turn.message.role {
            Speaker::Assistant => input.extend(assistant(&turn.message)),
            _ => input.push(item(turn)?),
        }
    }
    let mut body = prompt.body("input", input);
    if !prompt.tools.is_empty() {
        add_tools(prompt, &mut body);
    }
    body["model"] = prompt.model.into();
    body["stream"] = prompt.streams.into();
    body["store"] = false.into();
    set(&mut body, "max_output_tokens", prompt.limit.map(|limit| limit.max(LEAST_OUTPUT_LIMIT.into())));
    // Reasoning models refuse even the default.
    let is_usual = prompt.temperature == Some(1.0);
    set(&mut body, "temperature", prompt.temperature.filter(|_| !is_usual).map(|given| given.min(2.0)));
    set(&mut body, "user", prompt.user);
    prompt.settings.carry(&SAME.map(|name| (name, name)), &mut body);
    if let Some(effort) = prompt.settings.take("reasoning_effort") {
        body["reasoning"] = json!({"effort": effort});
    }
    if let Some(verbosity) = prompt.settings.take("verbosity") {
        body["text"]["verbosity"] = verbosity.clone();
    }
    Ok(body)
}

fn item(turn: &Turn<'_>) -> Result<Value, Refusal> {
    let content = turn.content(items::of_part)?;
    let role = if turn.message.role == Speaker::System { "system" } else { "user" };
    Ok(match turn.answered_call() {
        Some(call) => object([
            ("type", "function_call_output".into()),
            ("call_id", bare_id(&call.id).into()),
            ("output", content),
        ]),
        None => object([("role", role.into()), ("content", content)]),
    })
}

fn assistant(message: &Message) -> Vec<Value> {
    let mut items = ITEMS.restore(message);
    // Reasoning that was cut off before it led to anything is refused.
    while items.last().is_some_and(is_reasoning) {
        items.pop();
    }
    items
}

fn add_tools(prompt: &Prompt<'_>, body: &mut Value) {
    body["tools"] = prompt.tools.iter().map(tool).collect();
    let choice = match prompt.tool_choice {
        ToolChoice::Auto => None,
        ToolChoice::None => Some(json!("none")),
        ToolChoice::Required => Some(json!("required")),
        ToolChoice::Named(name) => Some(json!({"type": "function", "name": name})),
    };
    set(body, "tool_choice", choice);
    set(body, "parallel_tool_calls", (!prompt.is_parallel).then_some(false));
    // With `store` off, this is the only way to carry reasoning on. Other models refuse the setting.
    if family::is_openai_reasoner(prompt.model) {
        body["include"] = json!(["reasoning.encrypted_content"]);
    }
}

/// Strict mode, which is the default here, would make optional parameters required.
fn tool(Tool { spec, is_strict, .. }: &Tool<'_>) -> Value {
    let mut spelled = json!({
        "type": "function", "name": spec.name, "description": spec.description, "parameters": spec.parameters,
        "strict": is_strict,
    });
    tool_schema::flatten_root(&mut spelled["parameters"]);
    spelled
}
