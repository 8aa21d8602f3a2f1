//! Passing a request that is for no skill to a provider, and its reply back as it comes. No task is kept of it.

use std::convert::Infallible;
use std::io;

use axum::body::{Body, Bytes};
use axum::extract::Request;
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use futures::stream;
use hivewright_colony::{Error, Reservation};
use hivewright_core::budget::Spend;
use hivewright_core::chat::Usage;
use hivewright_core::skill::check_name;
use hivewright_core::text::clip;
use hivewright_model::{BYTES_A_TOKEN, Price, json_has_long_cache_mark};
use serde::Deserialize;
use tokio::sync::OwnedSemaphorePermit;
use tokio_util::sync::CancellationToken;

use super::address;
use super::protocol::Protocol;
use super::reported_usage::ReportedUsage;
use crate::server::admission::Room;
use crate::server::app::App;
use crate::server::body::{self, Kind, unreadable};
use crate::server::passthrough::Verbatim;
use crate::server::problem::Problem;

/// Only these go to the provider, so that no token, cookie or episode can.
const REQUEST_HEADERS: [&str; 5] =
    ["content-type", "accept", "anthropic-version", "anthropic-beta", "openai-beta"];
/// Only headers that begin so come back.
const REPLY_HEADERS: [&str; 8] = [
    "content-type",
    "content-disposition",
    "retry-after",
    "x-should-retry",
    "x-request-id",
    "request-id",
    "x-ratelimit-",
    "anthropic-ratelimit-",
];
/// What is reserved for the reply to a conversation that sets no limit.
const USUAL_OUTPUT_TOKENS: u64 = 4096;
const MAX_MODEL_BYTES: u64 = 1024;

/// All that is read of a request. Other fields are skipped, and take no memory.
#[derive(Default, Deserialize)]
struct Outline {
    model: String,
    max_tokens: Option<f64>,
    max_completion_tokens: Option<f64>,
    max_output_tokens: Option<f64>,
}

/// Whether a conversation names a model that is no skill. One that cannot be read is left to be refused as usual.
pub(super) async fn is_for_provider(app: &App, json: &[u8]) -> bool {
    let Ok(Outline { model, .. }) = serde_json::from_slice(json) else { return false };
    !model.starts_with("skill/")
        && (check_name(&model).is_err() || !app.colony.gateway().is_skill(&model).await)
}

async fn model_of_form(form: Bytes, boundary: String) -> multer::Result<String> {
    let limit = multer::SizeLimit::new().for_field("model", MAX_MODEL_BYTES);
    let form = stream::iter([Ok::<_, Infallible>(form)]);
    let mut form =
        multer::Multipart::with_constraints(form, boundary, multer::Constraints::new().size_limit(limit));
    while let Some(field) = form.next_field().await? {
        if field.name() == Some("model") {
            return field.text().await;
        }
    }
    Ok(String::new())
}

/// The model that a request names, and about what it will use. The size of a sound file says nothing of its tokens.
async fn estimate(request: &Parts, body: &Bytes) -> Result<(String, Usage), Problem> {
    let kind = request.headers.get(header::CONTENT_TYPE).and_then(|kind| kind.to_str().ok());
    if let Some(boundary) = kind.and_then(|kind| multer::parse_boundary(kind).ok()) {
        return Ok((model_of_form(body.clone(), boundary).await.map_err(unreadable)?, Usage::default()));
    }
    let outline: Outline = serde_json::from_slice(body).map_err(unreadable)?;
    let limit = outline.max_completion_tokens.or(outline.max_output_tokens).or(outline.max_tokens);
    let output_tokens = match address::endpoint(request.uri.path()) {
        "chat/completions" | "responses" | "messages" => {
            limit.map_or(USUAL_OUTPUT_TOKENS, |limit| limit as u64)
        }
        _ => 0,
    };
    let input_tokens = (body.len() as u64).div_ceil(BYTES_A_TOKEN);
    Ok((outline.model, Usage { input_tokens, output_tokens, ..Usage::default() }))
}

fn spend(price: &Price, usage: Usage) -> Spend {
    Spend { calls: 1, tokens: usage.input_tokens.saturating_add(usage.output_tokens), usd: price.cost(usage) }
}

fn only(headers: &HeaderMap, is_wanted: impl Fn(&str) -> bool) -> HeaderMap {
    let wanted = headers.iter().filter(|(name, _)| is_wanted(name.as_str()));
    wanted.map(|(name, value)| (name.clone(), value.clone())).collect()
}

/// For a route that has nothing to do with skills.
pub(super) async fn whole_request(app: &App, request: Request) -> Result<Response, Problem> {
    let (parts, sent) = request.into_parts();
    let (bytes, room) = body::receive(app, &parts.headers, sent, Kind::FILE).await?;
    send(app, &parts, bytes, room).await
}

pub(super) async fn send(app: &App, request: &Parts, body: Bytes, room: Room) -> Result<Response, Problem> {
    let endpoint = address::endpoint(request.uri.path());
    let Some(passthrough) = &app.passthrough else {
        let detail = format!(
            "no skill answers /v1/{}; to pass it to a provider, set [gateway] passthrough in hivewright.toml",
            clip(endpoint, 80)
        );
        return Err(Problem::new(StatusCode::NOT_FOUND, detail));
    };
    let slot = app.reserve_slot()?;
    let (model, likely) = estimate(request, &body).await?;
    let price = passthrough.price(&app.config, &clip(&model, 200));
    let price = price.map_err(|why| Problem::at_gateway(why.into()))?;
    let price = if json_has_long_cache_mark(&body) { price.with_long_cache() } else { price };
    let most = spend(&price, likely);
    let reservation =
        Reservation::make(&app.store, &app.config.budgets, most).await.map_err(Problem::at_gateway)?;

    let mut headers = only(&request.headers, |name| REQUEST_HEADERS.contains(&name));
    headers.entry(header::CONTENT_TYPE).or_insert(header::HeaderValue::from_static("application/json"));
    let sent =
        app.pool.cut_off.run_until_cancelled(passthrough.forwarder.send(endpoint, headers, body)).await;
    // The provider has the body now, and this process no longer does.
    drop(room);
    let only_a_call = Spend { calls: 1, ..Spend::default() };
    let reply = match sent.ok_or(Error::Stopped)? {
        Ok(reply) => reply,
        Err(error) => {
            reservation.settle(if error.maybe_billed { most } else { only_a_call }).await;
            return Err(Problem::at_gateway(error.into()));
        }
    };
    let status = reply.status();
    let mut reservation = Some(reservation);
    if let Some(reservation) =
        reservation.take_if(|_| !status.is_success() || endpoint.ends_with("count_tokens"))
    {
        reservation.settle(only_a_call).await;
    }
    // Passed on, it would tell the application that its own token is wrong.
    if status == StatusCode::UNAUTHORIZED {
        let detail =
            format!("{} refused this server's key: check the provider's settings", passthrough.provider);
        let mut refusal = Problem::new(StatusCode::BAD_GATEWAY, detail);
        refusal.is_final = true;
        return Err(refusal);
    }
    let headers = only(reply.headers(), |name| REPLY_HEADERS.iter().any(|start| name.starts_with(start)));
    let is_events = headers
        .get(header::CONTENT_TYPE)
        .is_some_and(|kind| kind.as_bytes().starts_with(b"text/event-stream"));
    let relay = Relay {
        reply,
        events: Protocol::of_request(request.uri.path(), &request.headers).filter(|_| is_events),
        usage: ReportedUsage::default(),
        price,
        reservation,
        cut_off: app.pool.cut_off.clone(),
        _slot: slot,
    };
    let pieces = stream::unfold(Some(relay), async |relay| relay?.next().await);
    Ok((status, headers, axum::Extension(Verbatim), Body::from_stream(pieces)).into_response())
}

/// A provider's reply on its way to the application.
struct Relay {
    reply: reqwest::Response,
    /// The protocol, if the reply is a stream of its events.
    events: Option<Protocol>,
    usage: ReportedUsage,
    price: Price,
    /// It stands if the reply breaks off or reports no usage.
    reservation: Option<Reservation>,
    cut_off: CancellationToken,
    _slot: OwnedSemaphorePermit,
}

impl Relay {
    /// The next piece, and the relay itself unless that is the last.
    async fn next(mut self) -> Option<(io::Result<Bytes>, Option<Self>)> {
        let problem = match self.cut_off.run_until_cancelled(self.reply.chunk()).await {
            Some(Ok(Some(piece))) => {
                self.usage.add(&piece);
                return Some((Ok(piece), Some(self)));
            }
            Some(Ok(None)) => {
                let (reservation, usage) = self.reservation.zip(self.usage.total())?;
                reservation.settle(spend(&self.price, usage)).await;
                return None;
            }
            Some(Err(error)) if error.is_timeout() => Problem::new(
                StatusCode::GATEWAY_TIMEOUT,
                "the provider fell silent in the middle of its reply",
            ),
            Some(Err(_)) => Problem::new(StatusCode::BAD_GATEWAY, "the provider's reply was cut off"),
            None => Error::Stopped.into(),
        };
        // Any other reply can say that it is not whole only by a connection that breaks.
        let last = match self.events {
            Some(protocol) => Ok(protocol.interruption(&problem).into()),
            None => Err(io::Error::other(problem.detail)),
        };
        Some((last, None))
    }
}
