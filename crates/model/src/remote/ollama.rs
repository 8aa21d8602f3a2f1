//! The body of a request to Ollama's native chat API, which alone can set the size of the context.

use std::sync::atomic::{AtomicU64, Ordering};

use hivewright_core::chat::Request;
use serde_json::{Value, json};

use super::{failure::Failure, shape::Shape, temperature};
use crate::{Provider, size};

const SMALLEST_CONTEXT: u64 = 8192;

pub(super) struct Ollama {
    fixed_context: Option<u32>,
    grown_context: AtomicU64,
}

impl Ollama {
    pub(super) fn new(fixed_context: Option<u32>) -> Self {
        Self { fixed_context, grown_context: AtomicU64::new(SMALLEST_CONTEXT) }
    }

    pub(super) fn body(&self, model: &str, request: &Request, shape: &mut Shape) -> Result<Value, Failure> {
        let mut options =
            json!({"num_ctx": self.context_for(request)?, "num_predict": size::output_limit(request)});
        if let Some(temperature) = temperature::for_model(model, request.temperature) {
            options["temperature"] = temperature.into();
        }
        let mut body = shape.body(Provider::Ollama, model, request);
        body["options"] = options;
        // Left on, these two make room in a full context by dropping text without a word.
        body["truncate"] = false.into();
        body["shift"] = false.into();
        Ok(body)
    }

    fn context_for(&self, request: &Request) -> Result<u64, Failure> {
        if let Some(context) = self.fixed_context.map(u64::from) {
            // Older servers ignore `truncate`, so a prompt that plainly cannot fit is not sent.
            let prompt = size::likely_input_tokens(request);
            return if prompt < context { Ok(context) } else { Err(Failure::TooLong { prompt, context }) };
        }
        // Each change of `num_ctx` reloads the model, so it moves in large steps and never shrinks.
        let most = size::most_usage(request);
        let needed = (most.input_tokens + most.output_tokens).next_power_of_two();
        Ok(self.grown_context.fetch_max(needed, Ordering::Relaxed).max(needed))
    }
}
