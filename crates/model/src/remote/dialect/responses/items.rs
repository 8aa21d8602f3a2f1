//! The items of which a conversation is made, and the parts of a message.

use hivewright_core::chat::ToolCall;
use serde_json::{Value, json};

use crate::Provider;
use crate::remote::dialect::call;
use crate::remote::dialect::json::set;
use crate::remote::dialect::native::{Parts, bare_id};
use crate::remote::dialect::prompt::{Content, Part, Refusal, Source};

pub(super) const ITEMS: Parts = Parts {
    provider: Provider::OpenAiResponses,
    is_call,
    has_state: is_reasoning,
    is_text: |item| item["type"] == "message",
    arguments: "/arguments",
    words: "/content/0/text",
    text,
    write_call,
};

pub(super) fn is_call(item: &Value) -> bool {
    item["type"] == "function_call"
}

pub(super) fn is_reasoning(item: &Value) -> bool {
    item["type"] == "reasoning"
}

fn text(text: &str) -> Value {
    json!({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]})
}

fn write_call(item: &mut Value, call: &ToolCall) {
    item["type"] = json!("function_call");
    item["call_id"] = json!(bare_id(&call.id));
    item["name"] = json!(call.name);
    item["arguments"] = json!(call::arguments_as_text(call));
    // It was kept as the call began.
    if item["status"] == "in_progress" {
        item["status"] = json!("completed");
    }
}

pub(super) fn of_part(part: &Part<'_>) -> Result<Value, Refusal> {
    let (mut spelled, source, inline_field, url_field) = match &part.content {
        Content::Text(words) => return Ok(json!({"type": "input_text", "text": words})),
        Content::Sound { .. } => return part.content.refused(),
        Content::Image { source, detail } => (
            json!({"type": "input_image", "detail": detail.unwrap_or("auto")}),
            source,
            "image_url",
            "image_url",
        ),
        Content::File { source, name } => {
            let mut file = json!({"type": "input_file"});
            // Data needs a name, and the other sources may not have one.
            let is_inline = matches!(source, Source::Inline { .. });
            set(&mut file, "filename", is_inline.then(|| name.unwrap_or("document.pdf")));
            (file, source, "file_data", "file_url")
        }
    };
    match *source {
        Source::Inline { media_type, data } => {
            spelled[inline_field] = format!("data:{media_type};base64,{data}").into();
        }
        Source::Url(url) => spelled[url_field] = url.into(),
        Source::Id(id) => spelled["file_id"] = id.into(),
    }
    Ok(spelled)
}
