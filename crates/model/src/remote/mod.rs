//! Models that are reached over HTTP.

mod assembly;
mod dialect;
mod failure;
mod hosted;
mod ollama;
mod relay;
mod route;
mod schema;
mod shape;
mod temperature;

use std::{
    fmt,
    sync::Arc,
    time::{Duration, Instant},
};

use async_trait::async_trait;
use hivewright_core::{
    Invalid,
    chat::{Reply, Request, Usage},
    invalid,
    text::estimate_tokens,
};

pub use self::relay::{Passthrough, Relay, Relayed, Remainder};
use self::{dialect::Turn, hosted::Hosted, ollama::Ollama, route::Route, shape::Shape};
use crate::{Model, ModelError, ModelName, Provider, size};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// Where a provider is and how to be let in.
#[derive(Clone)]
pub struct Endpoint {
    /// Spelled as for the provider's own SDK. Without it, the provider's usual address.
    pub base_url: Option<String>,
    pub api_key: Option<String>,
    /// For one attempt, from connecting to the end of the reply.
    pub timeout: Duration,
    /// Ollama's `num_ctx`. Without it, the context grows to fit the requests.
    pub context_tokens: Option<u32>,
}

impl fmt::Debug for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Endpoint")
            .field("base_url", &self.base_url)
            .field("api_key", &self.api_key.as_ref().map(|_| "[key]"))
            .field("timeout", &self.timeout)
            .field("context_tokens", &self.context_tokens)
            .finish()
    }
}

/// Checks the endpoint and returns the model behind it. Nothing is sent until the first call.
pub fn connect(name: &ModelName, endpoint: Endpoint) -> Result<Arc<dyn Model>, Invalid> {
    let route = Route::new(name, &endpoint)?;
    let mut http = reqwest::Client::builder()
        .timeout(endpoint.timeout)
        .connect_timeout(CONNECT_TIMEOUT)
        // A redirect would carry the key's header to whichever host it names.
        .redirect(reqwest::redirect::Policy::none());
    if route.is_on_this_machine() {
        http = http.no_proxy();
    }
    let cannot_start =
        |error: &dyn std::error::Error| invalid!("cannot set up an HTTP client for {name}: {error}");
    let http = http.build().map_err(|error| cannot_start(&error))?;
    let api = match name.provider {
        Provider::Ollama => Api::Ollama(Ollama::new(http.clone(), endpoint.context_tokens)),
        _ => Api::Hosted(Hosted::new(http.clone()).map_err(|error| cannot_start(&error))?),
    };
    Ok(Arc::new(Remote { route, api, http }))
}

struct Remote {
    route: Route,
    api: Api,
    http: reqwest::Client,
}

enum Api {
    Hosted(Hosted),
    Ollama(Ollama),
}

/// A reply as the server gave it. Counts that it left out are zero.
struct Answer {
    text: String,
    turn: Turn,
    usage: Usage,
    truncated: bool,
}

#[async_trait]
impl Model for Remote {
    async fn complete(&self, request: &Request) -> Result<Reply, ModelError> {
        let shape = Shape::new(self.route.name.provider, request.constraint.as_ref());
        let started = Instant::now();
        let answer = match &self.api {
            Api::Hosted(api) => api.ask(&self.route, request, &shape).await,
            Api::Ollama(api) => api.ask(&self.route, request, &shape).await,
        };
        let answer = answer.map_err(|failure| failure.explain(&self.route, request))?;
        Ok(Reply {
            usage: usage_or_estimate(&answer, request),
            text: shape.unwrap_reply(answer.text),
            tool_calls: answer.turn.calls,
            native: answer.turn.native,
            truncated: answer.truncated,
            latency_ms: started.elapsed().as_millis() as u64,
        })
    }

    fn relay(&self) -> Option<Relay<'_>> {
        let speaks_it = matches!(
            self.route.name.provider,
            Provider::OpenAi | Provider::OpenAiCompatible | Provider::DeepSeek
        );
        speaks_it.then_some(Relay { http: &self.http, route: &self.route })
    }
}

/// Without an estimate, calls to a server that counts nothing would never exhaust a budget.
fn usage_or_estimate(answer: &Answer, request: &Request) -> Usage {
    let mut usage = answer.usage;
    if usage.input_tokens == 0 {
        usage.input_tokens = size::likely_input_tokens(request);
    }
    if usage.output_tokens == 0 {
        let Turn { calls, native } = &answer.turn;
        usage.output_tokens = size::of_turn(&answer.text, calls, native.as_ref(), estimate_tokens) as u64;
    }
    usage.cached_input_tokens = usage.cached_input_tokens.min(usage.input_tokens);
    usage
}
