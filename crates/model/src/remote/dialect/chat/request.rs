//! Our own messages and tools, as Chat Completions has them.

use hivewright_core::chat::{Message, Piece, Speaker, ToolCall, ToolSpec};
use hivewright_core::openai_media;
use serde_json::{Value, json};

use super::reply::OF_CALLS;
use crate::Provider;
use crate::remote::dialect::prompt::Turn;
use crate::remote::dialect::{call, native};

pub(crate) fn message(kind: Provider, turn: &Turn<'_>) -> Value {
    let content = &turn.message.content;
    match (turn.answered_call(), turn.message.role) {
        (Some(call), _) => json!({"role": "tool", "tool_call_id": call.id, "content": content}),
        (None, Speaker::Assistant) => assistant(kind, &turn.message),
        (None, Speaker::System) => json!({"role": "system", "content": content}),
        (None, _) => json!({"role": "user", "content": content}),
    }
}

/// Ollama has a field of its own for images.
pub(super) fn with_media(kind: Provider, turn: &Turn<'_>) -> Value {
    let mut spelled = message(kind, turn);
    if !turn.message.media.is_empty() {
        let spell = |piece| match piece {
            Piece::Text(text) => json!({"type": "text", "text": text}),
            Piece::Media(media) => openai_media::part(media),
        };
        spelled["content"] = turn.message.pieces().map(spell).collect();
    }
    spelled
}

pub(crate) fn tool(spec: &ToolSpec) -> Value {
    json!({"type": "function", "function": spec})
}

fn assistant(kind: Provider, message: &Message) -> Value {
    let kept = native::kept(kind, message).unwrap_or(&Value::Null);
    let spell = |(place, call): (usize, &ToolCall)| {
        let function = json!({"name": call.name, "arguments": call::arguments_as_text(call)});
        let mut spelled = json!({"id": call.id, "type": "function", "function": function});
        if let extra @ Value::Object(_) = &kept[OF_CALLS][place] {
            spelled["extra_content"] = extra.clone();
        }
        spelled
    };
    let mut spelled = json!({"role": "assistant", "content": message.content});
    if !message.tool_calls.is_empty() {
        spelled["tool_calls"] = message.tool_calls.iter().enumerate().map(spell).collect();
    }
    for (field, value) in kept.as_object().into_iter().flatten().filter(|(field, _)| *field != OF_CALLS) {
        spelled[field] = value.clone();
    }
    spelled
}
