//! Reading an application's request: what is recorded of it, and what a provider of another kind can be given.

use axum::http::StatusCode;
use hivewright_colony::Chat;
use hivewright_core::chat::{Message, Speaker, ToolCall, ToolSpec};
use hivewright_core::input::{Conversation, Input};
use hivewright_core::text::{checked, clip};
use serde::Deserialize;
use serde_json::{Value, json};
use utoipa::ToSchema;

use crate::server::body::unreadable;
use crate::server::caller::Caller;
use crate::server::problem::Problem;

/// The fields that Hivewright reads. Every other goes to an OpenAI-compatible upstream as it is.
#[derive(Deserialize, ToSchema)]
pub(super) struct ChatRequest {
    /// `skill/NAME`
    #[schema(example = "skill/general")]
    model: String,
    #[schema(min_items = 1)]
    messages: Vec<ChatMessage>,
    #[schema(max_length = 256)]
    user: Option<String>,
    #[schema(max_length = 256)]
    safety_identifier: Option<String>,
    #[serde(rename = "stream")]
    _stream: Option<bool>,
    temperature: Option<f32>,
    max_tokens: Option<f64>,
    max_completion_tokens: Option<f64>,
}

#[derive(Deserialize, ToSchema)]
struct ChatMessage {
    role: String,
    #[serde(default)]
    content: Value,
    #[serde(default)]
    tool_calls: Value,
    #[serde(default)]
    tool_call_id: Value,
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

fn is_media(part: &Value) -> bool {
    part["type"] != "text" && part["type"] != "refusal"
}

fn messages(sent: &[ChatMessage]) -> Vec<Message> {
    let mut calls = std::collections::HashMap::new();
    let convert = |message: &ChatMessage| {
        let parts = list(&message.content)
            .iter()
            .map(|part| if is_media(part) { "[media]".to_owned() } else { text(&part["text"]) });
        let content =
            message.content.as_str().map_or_else(|| parts.collect::<Vec<_>>().join("\n"), str::to_owned);
        let call = |call: &Value| {
            let function = &call["function"];
            ToolCall {
                id: text(&call["id"]),
                name: text(&function["name"]),
                arguments: text(&function["arguments"]),
            }
        };
        let tool_calls: Vec<ToolCall> = list(&message.tool_calls).iter().map(call).collect();
        // A result needs only the id and name of its call.
        calls.extend(tool_calls.iter().map(|call| (call.id.clone(), clip(&call.name, 200))));
        let id = text(&message.tool_call_id);
        let answers = calls.get(&id).filter(|_| message.role == "tool").map(|name| ToolCall {
            id,
            name: name.clone(),
            arguments: String::new(),
        });
        let role = match message.role.as_str() {
            "system" | "developer" => Speaker::System,
            "assistant" => Speaker::Assistant,
            "tool" | "function" => Speaker::Tool,
            _ => Speaker::User,
        };
        Message { role, content, tool_calls, answers, ..Message::default() }
    };
    sent.iter().map(convert).collect()
}

fn tool(tool: &Value) -> ToolSpec {
    let function = &tool["function"];
    let parameters =
        function.get("parameters").cloned().unwrap_or_else(|| json!({ "type": "object", "properties": {} }));
    ToolSpec { name: text(&function["name"]), description: text(&function["description"]), parameters }
}

/// The last user message, and the rest around it.
fn input(sent: &[ChatMessage], body: &Value, has_media: bool) -> Input {
    let mut before = messages(sent);
    let last = before.iter().rposition(|message| message.role == Speaker::User);
    let mut after = before.split_off(last.unwrap_or(before.len()));
    let said = last.map(|_| after.remove(0).content).unwrap_or_default();
    let goal = checked("", &said).ok().flatten();
    let tools = if body["tool_choice"] == "none" { &[] } else { list(&body["tools"]) };
    let format = &body["response_format"];
    let any_object = (format["type"] == "json_object").then(|| json!({ "type": "object" }));
    let conversation = Conversation {
        before,
        after,
        tools: tools.iter().map(tool).collect(),
        partial: has_media || goal.is_none(),
        schema: format["json_schema"].get("schema").cloned().or(any_object),
    };
    Input {
        text: goal.unwrap_or_else(|| format!("[not kept whole] {}", clip(&said, 2000).replace('\0', ""))),
        conversation: Some(Box::new(conversation))
            .filter(|conversation| **conversation != Conversation::default()),
        ..Input::default()
    }
}

pub(super) fn read(body: Value, caller: &Caller) -> Result<Chat, Problem> {
    let refused = |why: String| Problem::new(StatusCode::BAD_REQUEST, why);
    let request: ChatRequest = serde_path_to_error::deserialize(&body).map_err(unreadable)?;
    let origin = |user| caller.origin(user).map_err(|why| refused(why.0));
    let named = origin(request.user)?;
    let identified = origin(request.safety_identifier)?;
    if request.messages.is_empty() {
        return Err(refused("messages is empty".to_owned()));
    }
    let skill =
        request.model.strip_prefix("skill/").filter(|name| !name.contains('\0')).ok_or_else(|| {
            let model = clip(&request.model, 80);
            Problem::new(
                StatusCode::NOT_FOUND,
                format!("there is no model {model:?} here; name a skill as skill/NAME, from /v1/models"),
            )
        })?;
    let has_media = request.messages.iter().flat_map(|message| list(&message.content)).any(is_media);
    let input = input(&request.messages, &body, has_media);
    let untranslatable = [
        (has_media, "an image, sound or file"),
        (input.is_partial(), "an empty or very long message"),
        (body["n"].as_u64().is_some_and(|n| n > 1), "a request for several choices"),
        (body["tool_choice"].is_object() || body["tool_choice"] == "required", "a forced tool choice"),
    ];
    Ok(Chat {
        skill: skill.to_owned(),
        origin: if named.user.is_some() { named } else { identified },
        input,
        untranslatable: untranslatable
            .into_iter()
            .find_map(|(applies, part)| applies.then(|| part.to_owned())),
        temperature: request.temperature,
        max_output_tokens: request.max_completion_tokens.or(request.max_tokens).map(|limit| limit as u32),
        sink: None,
        body,
    })
}
