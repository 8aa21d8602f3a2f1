//! The blocks of which a message's content is made.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use hivewright_core::chat::ToolCall;
use serde_json::{Value, json};

use crate::Provider;
use crate::remote::dialect::call;
use crate::remote::dialect::json::{object, set};
use crate::remote::dialect::native::{Parts, bare_id};
use crate::remote::dialect::prompt::{Content, Part, Refusal, Source};

pub(super) const BLOCKS: Parts = Parts {
    provider: Provider::Anthropic,
    is_call,
    has_state: is_thinking,
    is_text: |block| block["type"] == "text",
    arguments: "/input",
    words: "/text",
    text,
    write_call,
};

pub(super) fn is_call(block: &Value) -> bool {
    block["type"] == "tool_use"
}

pub(super) fn is_thinking(block: &Value) -> bool {
    block["type"] == "thinking" || block["type"] == "redacted_thinking"
}

pub(super) fn text(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

/// Other providers' ids can have characters that Anthropic refuses.
pub(super) fn id(call: &ToolCall) -> String {
    bare_id(&call.id).replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_")
}

fn write_call(block: &mut Value, call: &ToolCall) {
    block["type"] = json!("tool_use");
    block["id"] = json!(id(call));
    block["name"] = json!(call.name);
    block["input"] = call::arguments_as_object(call);
}

pub(super) fn of_part(part: &Part<'_>) -> Result<Value, Refusal> {
    let holding = |kind: &str, source: Value| object([("type", kind.into()), ("source", source)]);
    let encoded = |media_type, data| json!({"type": "base64", "media_type": media_type, "data": data});
    let linked = |url| json!({"type": "url", "url": url});
    let mut block = match part.content {
        Content::Text(words) => text(words),
        Content::Image { source: Source::Inline { media_type, data }, .. } => {
            holding("image", encoded(media_type, data))
        }
        Content::Image { source: Source::Url(url), .. } => holding("image", linked(url)),
        Content::File { source: Source::Url(url), .. } => holding("document", linked(url)),
        Content::File { source: Source::Inline { media_type: pdf @ "application/pdf", data }, .. } => {
            holding("document", encoded(pdf, data))
        }
        Content::File { source: Source::Inline { media_type, data }, .. }
            if media_type.starts_with("text/") =>
        {
            let words = BASE64_STANDARD.decode(data).ok().and_then(|bytes| String::from_utf8(bytes).ok());
            let Some(words) = words else { return part.content.refused() };
            holding("document", json!({"type": "text", "media_type": "text/plain", "data": words}))
        }
        _ => return part.content.refused(),
    };
    if let Content::File { name, .. } = part.content {
        set(&mut block, "title", name);
    }
    set(&mut block, "cache_control", part.cache.cloned());
    Ok(block)
}
