//! The parts of a reply, in the same form for every API.

use hivewright_core::chat::{ToolCall, Usage};
use serde_json::Value;

use super::json::{append, as_str, count};

/// A reply's text, how it ended and what it cost.
#[derive(Default)]
pub(crate) struct ReplyText<'a> {
    pub(crate) text: String,
    /// What the provider shows of the model's reasoning, for a person to read.
    pub(crate) reasoning: String,
    /// Why the model stopped, in the provider's word.
    pub(crate) stop: &'a str,
    /// What the provider adds to that, such as the words of a refusal.
    pub(crate) stop_detail: &'a str,
    /// Its server may call a reply finished even when the limit cut it.
    pub(crate) may_hide_a_cut: bool,
    pub(crate) usage: Usage,
}

impl<'a> ReplyText<'a> {
    /// A refusal that the provider reports apart from the reason for stopping.
    pub(super) fn refusal(stop_detail: &'a Value) -> Option<Self> {
        let stop_detail = stop_detail.as_str().filter(|stop_detail| !stop_detail.is_empty())?;
        Some(Self { stop: "refusal", stop_detail, ..Self::default() })
    }
}

/// What a reply holds besides its text.
pub(crate) struct ReplyCalls {
    pub(crate) calls: Vec<ToolCall>,
    pub(crate) native: Option<Value>,
}

/// What one event of a stream adds to a reply.
pub(crate) enum Delta {
    Text(String),
    Reasoning(String),
    /// The reply has more calls than it had.
    Call,
    /// More of the last call's arguments.
    Arguments(String),
}

/// Adds a piece of text to `target`, and reports it as a `kind` of delta.
pub(super) fn extend(target: &mut Value, piece: &Value, kind: fn(String) -> Delta) -> Vec<Delta> {
    let piece = as_str(piece);
    append(target, piece);
    Vec::from_iter((!piece.is_empty()).then(|| kind(piece.to_owned())))
}

/// Some servers count hidden reasoning only in the total.
pub(super) fn usage(input: &Value, output: u64, total: &Value) -> Usage {
    let input_tokens = count(input);
    let rest_of_total = if input_tokens == 0 { 0 } else { count(total).saturating_sub(input_tokens) };
    Usage { input_tokens, output_tokens: output.max(rest_of_total), ..Usage::default() }
}
