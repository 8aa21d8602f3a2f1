//! Keeping the parts of a reply that only its provider understands, and putting the message together again.
//!
//! A task keeps them with the message. An application would lose them, as its protocol has no place for them and its
//! client drops unknown fields. The one thing that every client sends back is a call's id, so they travel in that.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use hivewright_core::chat::{Message, ToolCall};
use serde_json::{Value, json};

use super::json::{elements, into_elements, taken};
use crate::Provider;

/// Stands between a call's own id and the parts that it carries.
const CARRIES: &str = "__hw_";

pub(crate) fn mark(provider: Provider, kept: Value) -> Value {
    json!({"provider": provider, "kept": kept})
}

/// What `provider` gave with this message. Another provider's signatures would be refused.
pub(super) fn kept(provider: Provider, message: &Message) -> Option<&Value> {
    let native = message.native.as_ref()?;
    native.get("kept").filter(|_| native["provider"] == <&str>::from(provider))
}

/// A call's id as its provider gave it.
pub(super) fn bare_id(id: &str) -> &str {
    id.split_once(CARRIES).map_or(id, |(bare, _)| bare)
}

/// An API whose assistant message is a list of parts, the order of which matters.
pub(crate) struct Parts {
    pub(super) provider: Provider,
    pub(super) is_call: fn(&Value) -> bool,
    /// Whether a part has something that the provider wants back.
    pub(super) has_state: fn(&Value) -> bool,
    /// Whether a part is text that the model said aloud.
    pub(super) is_text: fn(&Value) -> bool,
    /// Where a call's part has its arguments, as a JSON pointer.
    pub(super) arguments: &'static str,
    /// Where a part has its text.
    pub(super) words: &'static str,
    pub(super) text: fn(&str) -> Value,
    /// Writes a call into a part, which is either null or the one that the call came in.
    pub(super) write_call: fn(&mut Value, &ToolCall),
}

fn overwrite(part: &mut Value, pointer: &str, value: Value) {
    if let Some(place) = part.pointer_mut(pointer) {
        *place = value;
    }
}

impl Parts {
    /// The parts without the arguments, which can be large and which the calls already hold. `None` if the provider
    /// wants none of them back.
    pub(super) fn keep<'a>(&self, parts: impl Iterator<Item = &'a Value> + Clone) -> Option<Value> {
        let emptied = |part: &Value| {
            let mut part = part.clone();
            overwrite(&mut part, self.arguments, Value::Null);
            part
        };
        parts.clone().any(self.has_state).then(|| parts.map(emptied).collect())
    }

    /// Puts into each call's id the `kept` parts that lead up to it, without their text.
    pub(crate) fn carry(&self, kept: &Value, calls: &mut [ToolCall]) {
        let stretches = elements(kept).split_inclusive(self.is_call).zip(calls);
        for (stretch, call) in stretches.filter(|(stretch, _)| stretch.iter().any(self.has_state)) {
            let mut stretch = stretch.to_vec();
            for part in stretch.iter_mut().filter(|part| (self.is_text)(part)) {
                overwrite(part, self.words, "".into());
            }
            call.id += CARRIES;
            BASE64_URL_SAFE_NO_PAD
                .encode_string(mark(self.provider, stretch.into()).to_string(), &mut call.id);
        }
    }

    fn carried_by(&self, call: &ToolCall) -> Option<Vec<Value>> {
        let bytes = BASE64_URL_SAFE_NO_PAD.decode(call.id.split_once(CARRIES)?.1).ok()?;
        let mut marked: Value = serde_json::from_slice(&bytes).ok()?;
        let parts = into_elements(taken(&mut marked, "kept"));
        (marked["provider"] == <&str>::from(self.provider) && parts.iter().all(Value::is_object))
            .then_some(parts)
    }

    /// What the message's calls carry, around its text.
    fn carried(&self, message: &Message) -> Vec<Value> {
        let stretch = |call: &ToolCall| {
            self.carried_by(call).unwrap_or_else(|| {
                let mut part = Value::Null;
                (self.write_call)(&mut part, call);
                vec![part]
            })
        };
        let mut parts = Vec::from_iter(message.tool_calls.iter().flat_map(stretch));
        let mut text = Some(&message.content).filter(|text| !text.trim().is_empty());
        parts.retain_mut(|part| match text.take_if(|_| (self.is_text)(part)) {
            Some(text) => {
                overwrite(part, self.words, text.as_str().into());
                true
            }
            None => !(self.is_text)(part) || (self.has_state)(part),
        });
        if let Some(text) = text {
            let place = parts.iter().position(self.is_call).unwrap_or(parts.len());
            parts.insert(place, (self.text)(text));
        }
        parts
    }

    /// The kept parts in their order, or else the text. Calls come from the message, as its results name those.
    pub(super) fn restore(&self, message: &Message) -> Vec<Value> {
        let mut parts = match kept(self.provider, message) {
            Some(parts) => elements(parts).to_vec(),
            None => self.carried(message),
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
