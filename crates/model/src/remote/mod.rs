//! Models that are reached over HTTP.

mod application;
mod cache_mark;
mod cause;
mod dialect;
mod encoder;
mod endpoint;
mod error_body;
mod events;
mod exchange;
mod failure;
mod family;
mod forwarder;
mod media_support;
mod passthrough;
mod relay;
mod route;
mod schema;
mod server;
mod shape;
mod tool_schema;
mod transcriber;
mod translation;
mod wire;

use std::{sync::Arc, time::Instant};

use async_trait::async_trait;
use hivewright_core::{
    Invalid,
    chat::{Reply, Request, Usage},
};

pub use self::application::{Passthrough, Relayed, Remainder, Sink};
pub use self::cache_mark::json_has_long_cache_mark;
pub use self::encoder::connect_encoder;
pub use self::endpoint::Endpoint;
pub use self::forwarder::Forwarder;
pub use self::media_support::usual_media_support;
pub use self::relay::Relay;
pub use self::transcriber::connect_transcriber;
pub use self::translation::beyond_plain_request;
use self::{exchange::Exchange, route::Route, shape::Shape};
use crate::{Model, ModelError, ModelName, size};

/// Checks the endpoint and returns the model behind it. Nothing is sent until the first call.
pub fn connect(name: &ModelName, endpoint: Endpoint) -> Result<Arc<dyn Model>, Invalid> {
    Ok(Arc::new(Remote { route: Route::new(name, &endpoint)? }))
}

struct Remote {
    route: Route,
}

#[async_trait]
impl Model for Remote {
    async fn complete(&self, request: &Request) -> Result<Reply, ModelError> {
        let route = &self.route;
        let started = Instant::now();
        let has_tools = !request.tools.is_empty();
        let dialect = route.dialect(has_tools, None);
        let shape = Shape::new(route, dialect, request.constraint.as_ref(), has_tools);
        match async { Exchange::open(route, dialect, request, shape).await?.finish().await }.await {
            Err(failure) if failure.is_output_limit() => Ok(all_reasoning(request, started)),
            outcome => outcome.map_err(|failure| route.explain(failure, dialect, request)),
        }
    }

    fn address(&self) -> &str {
        self.route.url.as_str()
    }

    fn telemetry_name(&self) -> Option<&'static str> {
        Some(self.route.server.dialect.profile().telemetry_name)
    }

    fn relay(&self) -> Option<Relay<'_>> {
        Some(Relay { route: &self.route })
    }
}

/// What other providers answer when reasoning uses up the limit, where OpenAI answers with an error.
fn all_reasoning(request: &Request, started: Instant) -> Reply {
    let usage = Usage {
        input_tokens: size::likely_input_tokens(request),
        output_tokens: size::output_limit(request).into(),
        ..Usage::default()
    };
    Reply { usage, truncated: true, latency_ms: started.elapsed().as_millis() as u64, ..Reply::default() }
}
