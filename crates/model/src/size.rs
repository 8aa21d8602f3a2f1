//! How many tokens a request may take, before any provider has counted them.

use hivewright_core::{
    chat::{Constraint, Request, Usage},
    text::estimate_tokens,
};

/// OpenAI's Responses API refuses a lower limit.
pub(crate) const LEAST_OUTPUT_LIMIT: u32 = 16;
/// The JSON around a label, which the caller's limit does not allow for. Small models pad it with whitespace:
/// a one-word label has taken 23 tokens.
const LABEL_WRAPPING: u32 = 48;
/// A chat template's role markers.
const PER_MESSAGE: usize = 16;
/// A chat template's default system text.
const PER_REQUEST: usize = 128;
/// The instructions that a provider adds to explain a schema.
const PER_CONSTRAINT: usize = 512;

/// The output limit to send.
pub(crate) fn output_limit(request: &Request) -> u32 {
    match request.constraint {
        Some(Constraint::Labels(_)) => request.max_output_tokens.saturating_add(LABEL_WRAPPING),
        _ => request.max_output_tokens,
    }
}

/// An upper bound on usage. A token covers at least one byte, whatever the tokeniser.
pub(crate) fn most_usage(request: &Request) -> Usage {
    let messages: usize = request.messages.iter().map(|message| message.content.len() + PER_MESSAGE).sum();
    let constraint = match &request.constraint {
        None => 0,
        Some(Constraint::Labels(labels)) => PER_CONSTRAINT + serde_json::json!(labels).to_string().len(),
        // A schema can reach the model twice: natively, and spelled out in the prompt.
        Some(Constraint::Schema(schema)) => PER_CONSTRAINT + 2 * schema.to_string().len(),
    };
    Usage {
        input_tokens: (PER_REQUEST + messages + constraint) as u64,
        cached_input_tokens: 0,
        output_tokens: output_limit(request).max(LEAST_OUTPUT_LIMIT).into(),
    }
}

pub(crate) fn likely_input_tokens(request: &Request) -> u64 {
    request.messages.iter().map(|message| estimate_tokens(&message.content) as u64).sum()
}
