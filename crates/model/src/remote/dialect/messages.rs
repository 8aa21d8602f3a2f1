//! What several APIs share in how they take a conversation's messages.

use hivewright_core::chat::{Message, Speaker, ToolCall};
use serde_json::{Value, json};

/// The call that a message is the result of. Without one, a tool's message travels as the user's.
pub(super) fn answered_call(message: &Message) -> Option<&ToolCall> {
    message.answers.as_ref().filter(|_| message.role == Speaker::Tool)
}

/// A system or user message, as both of OpenAI's APIs spell it.
pub(super) fn plain_message(message: &Message) -> Value {
    let role = if message.role == Speaker::System { "system" } else { "user" };
    json!({"role": role, "content": message.content})
}

/// For the APIs that take the system text apart from the conversation.
pub(super) fn system_text(messages: &[Message]) -> Option<String> {
    let system = messages.iter().filter(|message| message.role == Speaker::System);
    let texts: Vec<&str> = system.map(|message| message.content.as_str()).collect();
    (!texts.is_empty()).then(|| texts.join("\n\n"))
}

/// The messages one at a time, except that the results of parallel calls come together.
pub(super) fn with_results_together(messages: &[Message]) -> impl Iterator<Item = &[Message]> {
    messages.chunk_by(|one, next| answered_call(one).is_some() && answered_call(next).is_some())
}

pub(super) fn results(messages: &[Message]) -> impl Iterator<Item = (&ToolCall, &str)> {
    messages.iter().filter_map(|message| Some((answered_call(message)?, message.content.as_str())))
}
