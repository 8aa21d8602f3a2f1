//! The body of a request. The model, and whether to stream, are in the URL.

use hivewright_core::chat::{Message, Speaker};
use serde_json::{Value, json};

use super::parts::{self, PARTS, SIGNATURE, is_call, is_signed};
use crate::remote::dialect::json::{as_str, object, set};
use crate::remote::dialect::prompt::{Prompt, Refusal, Tool, ToolChoice, Turn, unsendable};
use crate::remote::family;

const SETTINGS: [(&str, &str); 6] = [
    ("stop", "stopSequences"),
    ("top_p", "topP"),
    ("top_k", "topK"),
    ("seed", "seed"),
    ("presence_penalty", "presencePenalty"),
    ("frequency_penalty", "frequencyPenalty"),
];

/// A name without a version, such as `gemini-flash-latest`, is taken for a recent model.
pub(super) fn is_before_3(model: &str) -> bool {
    family::gemini(model).is_some_and(|version| version < (3, 0))
}

pub(super) fn body(prompt: &mut Prompt<'_>) -> Result<Value, Refusal> {
    let mut contents = Vec::new();
    for group in prompt.groups() {
        let first = &group[0];
        let (role, parts) = match first.message.role {
            Speaker::System => continue,
            Speaker::Assistant => ("model", assistant(prompt.model, &first.message)),
            _ if first.answered_call().is_some() => ("user", results(group)?),
            _ if first.parts.is_empty() => ("user", vec![parts::text(&first.message.content)]),
            _ => (
                "user",
                first.parts.iter().map(|part| parts::of_content(&part.content)).collect::<Result<_, _>>()?,
            ),
        };
        if !parts.is_empty() {
            contents.push(object([("role", role.into()), ("parts", parts.into())]));
        }
    }
    let mut body = prompt.body("contents", contents);
    set(
        &mut body,
        "systemInstruction",
        prompt.system_text().map(|text| json!({"parts": [parts::text(&text)]})),
    );
    if !prompt.tools.is_empty() {
        body["tools"] = json!([{"functionDeclarations": prompt.tools.iter().map(tool).collect::<Value>()}]);
        set(&mut body, "toolConfig", calling(prompt).map(|config| json!({"functionCallingConfig": config})));
    }
    let mut config = body["generationConfig"].take();
    set(&mut config, "maxOutputTokens", prompt.limit);
    set(&mut config, "temperature", prompt.temperature.map(|temperature| temperature.min(2.0)));
    prompt.settings.carry(&SETTINGS, &mut config);
    if let Some(effort) = prompt.settings.take("reasoning_effort") {
        config["thinkingConfig"] = thinking(prompt.model, as_str(effort))?;
    }
    body["generationConfig"] = if config.is_null() { json!({}) } else { config };
    Ok(body)
}

/// From Gemini 3 on, a message's first call must be signed.
fn assistant(model: &str, message: &Message) -> Vec<Value> {
    let mut parts = PARTS.restore(message);
    if let Some(first) = parts.iter_mut().find(|part| is_call(part))
        && !is_before_3(model)
        && !is_signed(first)
    {
        first[SIGNATURE] = json!(family::GEMINI_NO_SIGNATURE);
    }
    parts
}

/// A result holds only JSON, so its media follow it.
fn results(group: &[Turn<'_>]) -> Result<Vec<Value>, Refusal> {
    let results =
        group.iter().filter_map(|turn| Some(parts::result(turn.answered_call()?, &turn.message.content)));
    results.map(Ok).chain(group.iter().flat_map(Turn::media).map(parts::of_content)).collect()
}

/// The older `parameters` field takes only a subset of OpenAPI, and refuses keywords such as `$ref`.
fn tool(Tool { spec, .. }: &Tool<'_>) -> Value {
    json!({"name": spec.name, "description": spec.description, "parametersJsonSchema": spec.parameters})
}

fn calling(prompt: &Prompt<'_>) -> Option<Value> {
    let is_strict = prompt.tools.iter().any(|tool| tool.is_strict)
        && family::gemini(prompt.model).is_none_or(|version| version >= (2, 5));
    match prompt.tool_choice {
        ToolChoice::Auto => is_strict.then(|| json!({"mode": "VALIDATED"})),
        ToolChoice::None => Some(json!({"mode": "NONE"})),
        ToolChoice::Required => Some(json!({"mode": "ANY"})),
        ToolChoice::Named(name) => Some(json!({"mode": "ANY", "allowedFunctionNames": [name]})),
    }
}

/// From Gemini 3 on it is a level, and thinking cannot be turned off. Earlier models take a number of tokens.
fn thinking(model: &str, effort: &str) -> Result<Value, Refusal> {
    let least = if model.contains("pro") { "low" } else { "minimal" };
    let (level, budget) = match effort {
        "none" => (least, 0),
        "minimal" => (least, 512),
        "low" => ("low", 1024),
        "medium" => ("medium", 8192),
        "high" | "xhigh" | "max" => ("high", 24_576),
        other => return unsendable(format!("the reasoning_effort {other:?}")),
    };
    Ok(if is_before_3(model) { json!({"thinkingBudget": budget}) } else { json!({"thinkingLevel": level}) })
}
