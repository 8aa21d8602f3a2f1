//! Ollama's native chat API. It is called directly because `genai` can send it neither `num_ctx` nor a schema.

use std::sync::atomic::{AtomicU64, Ordering};

use hivewright_core::chat::{Request, Usage};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Answer, dialect, failure::Failure, route::Route, shape::Shape, temperature};
use crate::size;

const SMALLEST_CONTEXT: u64 = 8192;

pub(super) struct Ollama {
    http: reqwest::Client,
    fixed_context: Option<u32>,
    grown_context: AtomicU64,
}

#[derive(Deserialize)]
struct Response {
    message: Said,
    done: bool,
    done_reason: Option<String>,
    #[serde(default)]
    prompt_eval_count: u64,
    #[serde(default)]
    prompt_eval_cached_count: u64,
    #[serde(default)]
    eval_count: u64,
}

#[derive(Deserialize)]
struct Said {
    #[serde(default)]
    content: String,
}

impl Ollama {
    pub(super) fn new(http: reqwest::Client, fixed_context: Option<u32>) -> Self {
        Self { http, fixed_context, grown_context: AtomicU64::new(SMALLEST_CONTEXT) }
    }

    pub(super) async fn ask(
        &self,
        route: &Route,
        request: &Request,
        shape: &Shape,
    ) -> Result<Answer, Failure> {
        let mut body = json!({
            "model": route.name.model,
            "stream": false,
            // Left on, these two make room in a full context by dropping text without a word.
            "truncate": false,
            "shift": false,
            "options": {"num_ctx": self.context_for(request)?, "num_predict": size::output_limit(request)},
        });
        if let Some(temperature) = temperature::for_model(&route.name.model, request.temperature) {
            body["options"]["temperature"] = Value::from(temperature);
        }
        let conversation =
            dialect::conversation(&route.name, &shape.messages(&request.messages), &request.tools);
        for (name, value) in conversation.as_object().into_iter().flatten().chain(&shape.fields) {
            body[name] = value.clone();
        }
        let response =
            self.http.post(route.url.clone()).json(&body).send().await.map_err(Failure::Transport)?;
        let (status, headers) = (response.status(), response.headers().clone());
        let body = response.text().await.map_err(Failure::Transport)?;
        if !status.is_success() {
            return Err(Failure::status(status, &headers, body));
        }
        let json: Value = serde_json::from_str(&body).unwrap_or_default();
        match Response::deserialize(&json) {
            Ok(response) if response.done => Ok(Answer {
                text: response.message.content,
                turn: dialect::read_turn(route.name.provider, request, &json),
                usage: Usage {
                    input_tokens: response.prompt_eval_count,
                    cached_input_tokens: response.prompt_eval_cached_count,
                    output_tokens: response.eval_count,
                },
                truncated: response.done_reason.as_deref() == Some("length"),
            }),
            _ => Err(Failure::NotAReply(body)),
        }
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
