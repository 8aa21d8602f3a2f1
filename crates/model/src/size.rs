//! How many tokens a request may take, before any provider has counted them.

use hivewright_core::{
    chat::{Constraint, Message, Request, ToolCall, ToolSpec, Usage},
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

fn most_for_message(message: &Message) -> usize {
    let parts = message.tool_calls.len() + usize::from(message.answers.is_some());
    // Arguments can grow on their way back: templates space them out, and invalid ones are escaped.
    let growth: usize = message.tool_calls.iter().map(|call| call.arguments.len()).sum();
    PER_MESSAGE + parts * PER_TOOL_PART + of_message(message, str::len) + growth
}

pub(crate) fn likely_input_tokens(request: &Request) -> u64 {
    let messages = request.messages.iter().map(|message| of_message(message, estimate_tokens));
    let tools = request.tools.iter().map(|tool| of_tool(tool, estimate_tokens));
    messages.chain(tools).sum::<usize>() as u64
}

type Measure = fn(&str) -> usize;

/// The size of what a model said in one turn.
pub(crate) fn of_turn(text: &str, calls: &[ToolCall], native: Option<&Value>, measure: Measure) -> usize {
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
