//! Keeping the parts of a reply that only its provider understands, and putting the message together again.

use hivewright_core::chat::{Message, ToolCall};
use serde_json::{Value, json};

use super::json::elements;
use crate::Provider;

pub(super) fn mark(provider: Provider, kept: Value) -> Value {
    json!({"provider": provider, "kept": kept})
}

/// What `provider` gave with this message. Another provider's signatures would be refused.
pub(super) fn kept(provider: Provider, message: &Message) -> Option<&Value> {
    let native = message.native.as_ref()?;
    native.get("kept").filter(|_| native["provider"] == <&str>::from(provider))
}

/// An API whose assistant message is a list of parts, the order of which matters.
pub(super) struct Parts {
    pub(super) provider: Provider,
    pub(super) is_call: fn(&Value) -> bool,
    /// Where a call's part has its arguments, as a JSON pointer.
    pub(super) arguments: &'static str,
    pub(super) text: fn(&str) -> Value,
    /// Writes a call into a part, which is either null or the one that the call came in.
    pub(super) write_call: fn(&mut Value, &ToolCall),
}

impl Parts {
    /// The parts without the arguments, which can be large and which the calls already hold.
    pub(super) fn keep<'a>(&self, parts: impl IntoIterator<Item = &'a Value>) -> Value {
        let emptied = |part: &Value| {
            let mut part = part.clone();
            if let Some(arguments) = part.pointer_mut(self.arguments) {
                *arguments = Value::Null;
            }
            part
        };
        parts.into_iter().map(emptied).collect()
    }

    /// The kept parts in their order, or else the text. Calls come from the message, as its results name those.
    pub(super) fn restore(&self, message: &Message) -> Vec<Value> {
        let mut parts = match kept(self.provider, message) {
            Some(parts) => elements(parts).to_vec(),
            None if message.content.trim().is_empty() => vec![],
            None => vec![(self.text)(&message.content)],
        };
        let mut calls = message.tool_calls.iter();
        parts.retain_mut(|part| {
            !(self.is_call)(part) || calls.next().map(|call| (self.write_call)(part, call)).is_some()
        });
        for call in calls {
            let mut part = Value::Null;
            (self.write_call)(&mut part, call);
            parts.push(part);
        }
        parts
    }
}
