//! The parts of which a message is made.

use hivewright_core::chat::ToolCall;
use serde_json::{Value, json};

use crate::Provider;
use crate::remote::dialect::call;
use crate::remote::dialect::json::{object, set};
use crate::remote::dialect::native::{Parts, bare_id};
use crate::remote::dialect::prompt::{Content, Refusal, Source};

pub(super) const SIGNATURE: &str = "thoughtSignature";
pub(super) const PARTS: Parts = Parts {
    provider: Provider::Gemini,
    is_call,
    has_state: is_signed,
    is_text: |part| part["text"].is_string() && !is_thought(part),
    arguments: "/functionCall/args",
    words: "/text",
    text,
    write_call,
};

pub(super) fn is_call(part: &Value) -> bool {
    part["functionCall"].is_object()
}

pub(super) fn is_signed(part: &Value) -> bool {
    part[SIGNATURE].is_string()
}

pub(super) fn is_thought(part: &Value) -> bool {
    part["thought"] == true
}

pub(super) fn text(text: &str) -> Value {
    json!({"text": text})
}

fn write_call(part: &mut Value, call: &ToolCall) {
    part["functionCall"] = about(call, "args", call::arguments_as_object(call));
}

pub(super) fn result(call: &ToolCall, content: &str) -> Value {
    json!({"functionResponse": about(call, "response", json!({"output": content}))})
}

/// Gemini often gives no id, and then pairs results with calls by their order.
fn about(call: &ToolCall, field: &str, value: Value) -> Value {
    let mut spelled = json!({"name": call.name, field: value});
    set(&mut spelled, "id", (!call::has_made_up_id(call)).then(|| bare_id(&call.id)));
    spelled
}

pub(super) fn of_content(content: &Content<'_>) -> Result<Value, Refusal> {
    let inline = |media_type: &str, data: &str| {
        object([("inlineData", json!({"mimeType": media_type, "data": data}))])
    };
    match content {
        Content::Text(words) => Ok(text(words)),
        Content::Sound { format, data } => Ok(inline(&format!("audio/{format}"), data)),
        Content::Image { source, .. } | Content::File { source, .. } => match source {
            Source::Inline { media_type, data } => Ok(inline(media_type, data)),
            Source::Url(url) => {
                let mut file = json!({"fileUri": url});
                set(&mut file, "mimeType", media_type(url));
                Ok(object([("fileData", file)]))
            }
            Source::Id(_) => content.refused(),
        },
    }
}

fn media_type(url: &str) -> Option<&'static str> {
    let (_, extension) = url.split(['?', '#']).next()?.rsplit_once('.')?;
    match extension.to_ascii_lowercase().as_str() {
        "jpg" | "jpeg" => Some("image/jpeg"),
        "png" => Some("image/png"),
        "webp" => Some("image/webp"),
        "pdf" => Some("application/pdf"),
        _ => None,
    }
}
