//! How each API spells a conversation, its tools and a model's calls.
//!
//! `genai`'s own layout is not used. It holds arguments only as parsed JSON, reorders thinking blocks, drops
//! the ids of reasoning items, and takes a tool named `web_search` for the provider's built-in one.

mod anthropic;
mod call;
mod completions;
mod gemini;
mod native;
mod responses;

use hivewright_core::chat::{Message, Request, Speaker, ToolCall, ToolSpec};
use serde_json::{Value, json};

use crate::{ModelName, Provider};

/// The fields of a request's body that hold the conversation and the tools.
pub(super) fn conversation(name: &ModelName, messages: &[Message], tools: &[ToolSpec]) -> Value {
    match name.provider {
        Provider::OpenAiResponses => responses::conversation(&name.model, messages, tools),
        Provider::Anthropic => anthropic::conversation(messages, tools),
        Provider::Gemini => gemini::conversation(&name.model, messages, tools),
        provider => completions::conversation(provider, messages, tools),
    }
}

/// What a reply holds besides its text.
pub(super) struct Turn {
    pub(super) calls: Vec<ToolCall>,
    pub(super) native: Option<Value>,
}

pub(super) fn read_turn(provider: Provider, request: &Request, body: &Value) -> Turn {
    let Turn { mut calls, native } = match provider {
        Provider::OpenAiResponses => responses::read_turn(body),
        Provider::Anthropic => anthropic::read_turn(body),
        Provider::Gemini => gemini::read_turn(body),
        Provider::Ollama => completions::read_turn(&body["message"]),
        _ => completions::read_turn(&body["choices"][0]["message"]),
    };
    call::give_ids(&mut calls, request.messages.len());
    // Providers insist on their reasoning only where tools are in play, and it is bulky to store.
    let in_play = !request.tools.is_empty() || !calls.is_empty();
    Turn { calls, native: native.filter(|_| in_play).map(|kept| native::mark(provider, kept)) }
}

/// The elements of an array. Anything else has none.
pub(super) fn elements(array: &Value) -> &[Value] {
    array.as_array().map_or(&[], Vec::as_slice)
}

/// The call that a message is the result of. Without one, a tool's message travels as the user's.
fn answered(message: &Message) -> Option<&ToolCall> {
    message.answers.as_ref().filter(|_| message.role == Speaker::Tool)
}

/// A system or user message, as both of OpenAI's APIs spell it.
fn plain(message: &Message) -> Value {
    let role = if message.role == Speaker::System { "system" } else { "user" };
    json!({"role": role, "content": message.content})
}

/// For the APIs that take the system text apart from the conversation.
fn system_text(messages: &[Message]) -> Option<String> {
    let system = messages.iter().filter(|message| message.role == Speaker::System);
    let texts: Vec<&str> = system.map(|message| message.content.as_str()).collect();
    (!texts.is_empty()).then(|| texts.join("\n\n"))
}

/// The messages one at a time, except that the results of parallel calls come together.
fn with_results_together(messages: &[Message]) -> impl Iterator<Item = &[Message]> {
    messages.chunk_by(|one, next| answered(one).is_some() && answered(next).is_some())
}

fn results(messages: &[Message]) -> impl Iterator<Item = (&ToolCall, &str)> {
    messages.iter().filter_map(|message| Some((answered(message)?, message.content.as_str())))
}
