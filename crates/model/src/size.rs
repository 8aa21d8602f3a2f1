//! How many tokens a request may take, before any provider has counted them.

use hivewright_core::{
    chat::{Constraint, Message, Reply, Request, ToolCall, ToolSpec, Usage},
    media::Kind,
    text::estimate_tokens,
};
use serde_json::Value;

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
/// The instructions that a provider adds to explain tools.
const TOOL_INSTRUCTIONS: usize = 1024;
/// The markup around a tool, a call or a result.
const PER_TOOL_PART: usize = 96;
/// What an image is reserved as, and the least for a sound or a file.
const MEDIA_TOKENS: u64 = 8000;
/// A provider counts a file by its pages, which its size hardly tells, but no context holds much more than this.
const MOST_FILE_TOKENS: u64 = 1_000_000;
/// Of compressed speech in base64, with room to spare.
const SOUND_BYTES_A_TOKEN: u64 = 100;
/// Of an MP3 at 128 kbit/s, in base64.
const SOUND_BYTES_A_SECOND: u64 = 21_333;
/// Of ordinary text.
pub const BYTES_A_TOKEN: u64 = 4;
/// So much of a prompt is reserved at a token a byte, even in a budget of tokens.
const RESERVED_IN_FULL: u64 = 64 << 10;

/// The output limit to send.
pub(crate) fn output_limit(request: &Request) -> u32 {
    match request.constraint {
        Some(Constraint::Labels(_)) => request.max_output_tokens.saturating_add(LABEL_WRAPPING),
        _ => request.max_output_tokens,
    }
}

/// An upper bound on usage. A token covers at least one byte, whatever the tokeniser.
pub(crate) fn most_usage(request: &Request) -> Usage {
    let messages: usize = request.messages.iter().map(most_for_message).sum();
    // Some chat templates indent a schema.
    let tools: usize = request.tools.iter().map(|tool| PER_TOOL_PART + 2 * of_tool(tool, str::len)).sum();
    let instructions = if request.tools.is_empty() { 0 } else { TOOL_INSTRUCTIONS };
    let constraint = match &request.constraint {
        None => 0,
        Some(Constraint::Labels(labels)) => {
            PER_CONSTRAINT + serde_json::to_string(labels).map_or(0, |list| list.len())
        }
        // A schema can reach the model twice: natively, and spelled out in the prompt.
        Some(Constraint::Schema(schema)) => PER_CONSTRAINT + 2 * schema.to_string().len(),
    };
    Usage {
        input_tokens: (PER_REQUEST + messages + tools + instructions + constraint) as u64,
        output_tokens: output_limit(request).max(LEAST_OUTPUT_LIMIT).into(),
        ..Usage::default()
    }
}

/// The most tokens that an application's JSON can come to. For media that is an allowance, and no bound.
pub(crate) fn most_tokens(value: &Value) -> u64 {
    let length = |data: &Value| data.as_str().map_or(0, str::len) as u64;
    match value {
        Value::String(text) => text.len() as u64,
        Value::Array(items) => items.iter().map(most_tokens).sum(),
        Value::Object(fields) => match value["type"].as_str() {
            Some("image_url") => allowance(Kind::Image, 0),
            Some("input_audio") => allowance(Kind::Sound, length(&value["input_audio"]["data"])),
            Some("file") if value["file"].is_object() => {
                allowance(Kind::Pdf, length(&value["file"]["file_data"]))
            }
            _ => fields.iter().map(|(key, value)| key.len() as u64 + most_tokens(value)).sum(),
        },
        _ => 1,
    }
}

/// For a file of this `length` in base64.
fn allowance(kind: Kind, length: u64) -> u64 {
    match kind {
        Kind::Image => MEDIA_TOKENS,
        Kind::Sound => (length / SOUND_BYTES_A_TOKEN).max(MEDIA_TOKENS),
        Kind::Pdf => (length / BYTES_A_TOKEN).clamp(MEDIA_TOKENS, MOST_FILE_TOKENS),
    }
}

/// Of a request's sound, for a transcriber that counts nothing.
pub(crate) fn likely_seconds(request: &Request) -> u64 {
    let sounds = request.messages.iter().flat_map(|message| &message.media);
    sounds.map(|sound| (sound.base64.len() as u64).div_ceil(SOUND_BYTES_A_SECOND)).sum()
}

/// What is set aside in a budget of tokens. The bound on a long prompt is about four times its size, and would turn
/// away requests that fit, so most of it is taken at its likely size.
pub(crate) fn reserved_tokens(most: Usage) -> u64 {
    let rest = most.input_tokens.saturating_sub(RESERVED_IN_FULL);
    (most.input_tokens - rest + rest / BYTES_A_TOKEN).saturating_add(most.output_tokens)
}

/// Without an estimate, calls to a server that counts nothing would never exhaust a budget.
pub(crate) fn estimate_missing_usage(reply: &mut Reply, likely_input: impl FnOnce() -> u64) {
    let Reply { text, tool_calls, native, usage, .. } = reply;
    if usage.input_tokens == 0 {
        usage.input_tokens = likely_input();
    }
    if usage.output_tokens == 0 {
        usage.output_tokens = of_turn(text, tool_calls, native.as_ref(), estimate_tokens) as u64;
    }
    usage.cached_input_tokens = usage.cached_input_tokens.min(usage.input_tokens);
    usage.cache_write_tokens = usage.cache_write_tokens.min(usage.input_tokens - usage.cached_input_tokens);
}

fn most_for_message(message: &Message) -> usize {
    let parts = message.tool_calls.len() + usize::from(message.answers.is_some());
    // Arguments can grow on their way back: templates space them out, and invalid ones are escaped.
    let growth: usize = message.tool_calls.iter().map(|call| call.arguments.len()).sum();
    let media: u64 = message.media.iter().map(|it| allowance(it.format.kind, it.base64.len() as u64)).sum();
    PER_MESSAGE + parts * PER_TOOL_PART + of_message(message, str::len) + growth + media as usize
}

/// Of a request's text, without a chat template's markers.
pub fn likely_input_tokens(request: &Request) -> u64 {
    let messages = request.messages.iter().map(|message| of_message(message, estimate_tokens));
    let tools = request.tools.iter().map(|tool| of_tool(tool, estimate_tokens));
    messages.chain(tools).sum::<usize>() as u64
}

type Measure = fn(&str) -> usize;

/// The size of what a model said in one turn.
fn of_turn(text: &str, calls: &[ToolCall], native: Option<&Value>, measure: Measure) -> usize {
    let calls: usize = calls.iter().map(|call| of_label(call, measure) + measure(&call.arguments)).sum();
    measure(text) + calls + native.map_or(0, |native| measure(&native.to_string()))
}

fn of_message(message: &Message, measure: Measure) -> usize {
    of_turn(&message.content, &message.tool_calls, message.native.as_ref(), measure)
        + message.answers.as_ref().map_or(0, |call| of_label(call, measure))
}

fn of_label(call: &ToolCall, measure: Measure) -> usize {
    measure(&call.id) + measure(&call.name)
}

fn of_tool(tool: &ToolSpec, measure: Measure) -> usize {
    measure(&tool.name) + measure(&tool.description) + measure(&tool.parameters.to_string())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn tools_calls_and_native_parts_count_towards_the_bound_and_the_estimate() {
        let long = "x".repeat(40_000);
        let tool = ToolSpec { name: "t".into(), description: "d".into(), parameters: json!({"title": long}) };
        let call = ToolCall { id: "a".into(), name: "t".into(), arguments: long.clone() };
        for (tools, message) in [
            (vec![tool], Message::default()),
            (vec![], Message { tool_calls: vec![call], ..Message::default() }),
            (vec![], Message { native: Some(json!([long])), ..Message::default() }),
        ] {
            let request = Request { tools, messages: vec![message], ..Request::default() };
            assert!(most_usage(&request).input_tokens > 40_000);
            assert!((10_000..10_100).contains(&likely_input_tokens(&request)));
        }
    }
}
