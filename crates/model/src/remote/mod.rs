//! Models that are reached over HTTP.

mod collector;
mod dialect;
mod ending;
mod endpoint;
mod failure;
mod forwarder;
mod hosted;
mod ollama;
mod relay;
mod route;
mod schema;
mod server;
mod shape;
mod temperature;
mod wire;

use std::{sync::Arc, time::Instant};

use async_trait::async_trait;
use hivewright_core::{
    Invalid,
    chat::{Reply, Request},
    text::estimate_tokens,
};
use serde_json::Value;

pub use self::endpoint::Endpoint;
pub use self::forwarder::Forwarder;
pub use self::relay::{Passthrough, Relay, Relayed, Remainder};
use self::{failure::Failure, ollama::Ollama, route::Route, shape::Shape};
use crate::{Model, ModelError, ModelName, Provider, size};

/// Checks the endpoint and returns the model behind it. Nothing is sent until the first call.
pub fn connect(name: &ModelName, endpoint: Endpoint) -> Result<Arc<dyn Model>, Invalid> {
    let route = Route::new(name, &endpoint)?;
    let ollama = (route.server.kind == Provider::Ollama).then(|| Ollama::new(endpoint.context_tokens));
    Ok(Arc::new(Remote { route, ollama }))
}

struct Remote {
    route: Route,
    ollama: Option<Ollama>,
}

impl Remote {
    async fn call(&self, request: &Request) -> Result<Reply, Failure> {
        let kind = self.route.server.kind;
        let model = &self.route.name.model;
        let started = Instant::now();
        let mut shape = Shape::new(&self.route, request.constraint.as_ref());
        let post = |shape: &mut Shape| -> Result<_, Failure> {
            let body = match &self.ollama {
                Some(ollama) => ollama.body(model, request, shape)?,
                None => hosted::body(kind, model, request, shape),
            };
            Ok(wire::request(&self.route, &body))
        };
        let body = wire::json(shape.send(&self.route, post).await?).await?;
        let mut reply = read(kind, request, &body)?;
        estimate_missing_usage(&mut reply, request);
        if shape.wraps() {
            // The wrapper was ours, so no caller is given the text as it was written.
            reply.set_reasoning_apart();
            reply.as_written = None;
            reply.text = shape.unwrap_reply(reply.text);
        }
        reply.latency_ms = started.elapsed().as_millis() as u64;
        Ok(reply)
    }
}

#[async_trait]
impl Model for Remote {
    async fn complete(&self, request: &Request) -> Result<Reply, ModelError> {
        self.call(request).await.map_err(|failure| failure.explain(&self.route.attempt(request)))
    }

    fn address(&self) -> &str {
        self.route.url.as_str()
    }

    fn relay(&self) -> Option<Relay<'_>> {
        let speaks_it = matches!(
            self.route.server.kind,
            Provider::OpenAi | Provider::OpenAiCompatible | Provider::DeepSeek
        );
        speaks_it.then_some(Relay { route: &self.route })
    }
}

/// A reply as the server gave it. Counts that it left out are zero.
fn read(provider: Provider, request: &Request, body: &Value) -> Result<Reply, Failure> {
    let reply_text = dialect::read_text(provider, body).filter(|_| body["error"].is_null());
    let reply_text = reply_text.ok_or_else(|| Failure::NotAReply(body.to_string()))?;
    let reply_calls = dialect::read_calls(provider, request, body);
    // llama.cpp's Responses endpoint calls a reply "completed" even when the limit cut it.
    let used_the_limit = provider == Provider::OpenAiResponses
        && reply_text.usage.output_tokens >= size::output_limit(request).max(size::LEAST_OUTPUT_LIMIT).into();
    Ok(Reply {
        truncated: ending::is_truncated(&reply_text, !reply_calls.calls.is_empty())? || used_the_limit,
        text: reply_text.text,
        tool_calls: reply_calls.calls,
        native: reply_calls.native,
        usage: reply_text.usage,
        reasoning: dialect::read_reasoning(body),
        ..Reply::default()
    })
}

/// Without an estimate, calls to a server that counts nothing would never exhaust a budget.
fn estimate_missing_usage(reply: &mut Reply, request: &Request) {
    let Reply { text, tool_calls, native, usage, .. } = reply;
    if usage.input_tokens == 0 {
        usage.input_tokens = size::likely_input_tokens(request);
    }
    if usage.output_tokens == 0 {
        usage.output_tokens = size::of_turn(text, tool_calls, native.as_ref(), estimate_tokens) as u64;
    }
    usage.cached_input_tokens = usage.cached_input_tokens.min(usage.input_tokens);
}
