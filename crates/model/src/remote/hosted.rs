//! The body of a request to any provider but Ollama.

use hivewright_core::chat::Request;
use serde_json::Value;

use super::{shape::Shape, temperature};
use crate::{Provider, size};

pub(super) fn body(kind: Provider, model: &str, request: &Request, shape: &mut Shape) -> Value {
    let mut body = shape.body(kind, model, request);
    let limit = size::output_limit(request);
    let (limit_key, limit) = match kind {
        Provider::Gemini => ("maxOutputTokens", limit),
        Provider::OpenAiResponses => {
            body["store"] = false.into();
            ("max_output_tokens", limit.max(size::LEAST_OUTPUT_LIMIT))
        }
        Provider::OpenAi | Provider::OpenAiCompatible if temperature::is_openai_reasoner(model) => {
            ("max_completion_tokens", limit)
        }
        _ => ("max_tokens", limit),
    };
    let sampling = if kind == Provider::Gemini { &mut body["generationConfig"] } else { &mut body };
    sampling[limit_key] = limit.into();
    if let Some(temperature) = temperature::for_model(model, request.temperature) {
        let highest = if kind == Provider::Anthropic { 1.0 } else { 2.0 };
        sampling["temperature"] = temperature.min(highest).into();
    }
    body
}
