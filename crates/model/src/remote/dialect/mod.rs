//! How each API spells a conversation, its tools and a model's reply.
//!
//! No client library is used. `genai`, which covers these providers, reads a reply of any size, holds arguments
//! only as parsed JSON, and loses the order and the ids of reasoning that must be sent back unchanged.

mod anthropic;
mod call;
mod completions;
mod gemini;
mod native;
mod responses;

use hivewright_core::chat::{Message, Request, Speaker, ToolCall, ToolSpec, Usage};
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

/// A reply's text, how it ended and what it cost.
#[derive(Default)]
pub(super) struct Said<'a> {
    pub(super) text: String,
    /// Why the model stopped, in the provider's word.
    pub(super) stop: &'a str,
    /// What the provider adds to that, such as the words of a refusal.
    pub(super) remark: &'a str,
    pub(super) usage: Usage,
}

impl<'a> Said<'a> {
    /// A refusal that the provider reports apart from the reason for stopping.
    fn refusing(remark: &'a Value) -> Option<Self> {
        let remark = remark.as_str().filter(|remark| !remark.is_empty())?;
        Some(Self { stop: "refusal", remark, ..Self::default() })
    }
}

/// `None` if the body is not this API's reply.
pub(super) fn read_said(provider: Provider, body: &Value) -> Option<Said<'_>> {
    match provider {
        Provider::OpenAiResponses => responses::read_said(body),
        Provider::Anthropic => anthropic::read_said(body),
        Provider::Gemini => gemini::read_said(body),
        Provider::Ollama => completions::read_ollamas(body),
        _ => completions::read_said(body),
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

/// An object made of its values, which `json!` would copy.
pub(super) fn object<const N: usize>(fields: [(&str, Value); N]) -> Value {
    fields.into_iter().collect()
}

fn word(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn count(value: &Value) -> u64 {
    value.as_u64().unwrap_or(0)
}

/// The text of those parts that are of this type.
fn texts<'a>(parts: impl IntoIterator<Item = &'a Value>, kind: &str) -> String {
    parts.into_iter().filter(|part| part["type"] == kind).map(|part| word(&part["text"])).collect()
}

/// Some servers count hidden reasoning only in the total.
fn usage(input: &Value, cached: u64, output: u64, total: &Value) -> Usage {
    let input_tokens = count(input);
    let rest_of_total = if input_tokens == 0 { 0 } else { count(total).saturating_sub(input_tokens) };
    Usage { input_tokens, cached_input_tokens: cached, output_tokens: output.max(rest_of_total) }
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
