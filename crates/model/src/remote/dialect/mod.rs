//! How each API spells a conversation, its tools and a model's reply.
//!
//! No client library is used. `genai`, which covers these providers, reads a reply of any size, holds arguments
//! only as parsed JSON, and loses the order and the ids of reasoning that must be sent back unchanged.

mod anthropic;
mod call;
mod completions;
mod gemini;
mod json;
mod messages;
mod native;
mod reply;
mod responses;
mod thoughts;

use hivewright_core::chat::{Message, Request, ToolSpec};
use serde_json::Value;

pub(super) use self::json::{elements, object};
use self::reply::ReplyCalls;
pub(super) use self::reply::ReplyText;
pub(super) use self::thoughts::read_reasoning;
use crate::Provider;

/// The fields of a request's body that hold the conversation and the tools.
pub(super) fn conversation(kind: Provider, model: &str, messages: &[Message], tools: &[ToolSpec]) -> Value {
    match kind {
        Provider::OpenAiResponses => responses::conversation(model, messages, tools),
        Provider::Anthropic => anthropic::conversation(messages, tools),
        Provider::Gemini => gemini::conversation(model, messages, tools),
        provider => completions::conversation(provider, messages, tools),
    }
}

/// `None` if the body is not this API's reply.
pub(super) fn read_text(provider: Provider, body: &Value) -> Option<ReplyText<'_>> {
    match provider {
        Provider::OpenAiResponses => responses::read_text(body),
        Provider::Anthropic => anthropic::read_text(body),
        Provider::Gemini => gemini::read_text(body),
        Provider::Ollama => completions::read_ollama_text(body),
        _ => completions::read_text(body),
    }
}

pub(super) fn read_calls(provider: Provider, request: &Request, body: &Value) -> ReplyCalls {
    let ReplyCalls { mut calls, native } = match provider {
        Provider::OpenAiResponses => responses::read_calls(body),
        Provider::Anthropic => anthropic::read_calls(body),
        Provider::Gemini => gemini::read_calls(body),
        Provider::Ollama => completions::read_calls(&body["message"]),
        _ => completions::read_calls(&body["choices"][0]["message"]),
    };
    call::give_ids(&mut calls, request.messages.len());
    // Providers insist on their reasoning only where tools are in play, and it is bulky to store.
    let in_play = !request.tools.is_empty() || !calls.is_empty();
    ReplyCalls { calls, native: native.filter(|_| in_play).map(|kept| native::mark(provider, kept)) }
}
