//! The body of a request to any provider but Ollama.

use hivewright_core::chat::Request;
use serde_json::Value;

use super::{shape::Shape, temperature};
use crate::{ModelName, Provider, size};

pub(super) fn body(name: &ModelName, request: &Request, shape: &mut Shape) -> Value {
    let mut body = shape.body(name, request);
    let limit = size::output_limit(request);
    let (limit_key, limit) = match name.provider {
        Provider::Gemini => ("maxOutputTokens", limit),
        Provider::OpenAiResponses => {
            body["store"] = false.into();
            ("max_output_tokens", limit.max(size::LEAST_OUTPUT_LIMIT))
        }
        Provider::OpenAi | Provider::OpenAiCompatible if temperature::is_openai_reasoner(&name.model) => {
            ("max_completion_tokens", limit)
        }
        _ => ("max_tokens", limit),
    };
    let sampling = if name.provider == Provider::Gemini { &mut body["generationConfig"] } else { &mut body };
    sampling[limit_key] = limit.into();
    if let Some(temperature) = temperature::for_model(&name.model, request.temperature) {
        let highest = if name.provider == Provider::Anthropic { 1.0 } else { 2.0 };
        sampling["temperature"] = temperature.min(highest).into();
    }
    body
}
