//! What stands between the processes and the scripted model: it notes who calls, holds calls up, and breaks some.

use std::collections::{BTreeMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use axum::body::Body;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use futures::{StreamExt, stream};
use tokio::time::sleep;

use crate::RUNTIME;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Mishap {
    TooMany,
    ServerError,
    Cut,
    Hang,
}

pub(crate) const MISHAPS: [Mishap; 4] = [Mishap::TooMany, Mishap::ServerError, Mishap::Cut, Mishap::Hang];

#[derive(Debug, Clone)]
pub(crate) struct Call {
    /// The process's name, which is its API key.
    pub(crate) from: String,
    /// The goal, if the call is for a queued task.
    pub(crate) job: Option<String>,
    pub(crate) was_held: bool,
    pub(crate) at: Instant,
}

#[derive(Default)]
pub(crate) struct Books {
    pub(crate) calls: Vec<Call>,
    /// The processes whose calls for queued tasks get no answer for now.
    pub(crate) held: HashSet<String>,
    pub(crate) latency: Duration,
    /// With these dice, each kind of mishap befalls one call in 64.
    pub(crate) dice: Option<fastrand::Rng>,
    pub(crate) mishaps: BTreeMap<Mishap, usize>,
}

#[derive(Clone)]
pub(crate) struct Provider {
    pub(crate) url: String,
    model: String,
    http: reqwest::Client,
    books: Arc<Mutex<Books>>,
}

/// The first word in `text` of the form `job-N`.
pub(crate) fn job_in(text: &str) -> Option<String> {
    let number: String = text.split_once("job-")?.1.chars().take_while(char::is_ascii_digit).collect();
    Some(format!("job-{number}"))
}

impl Provider {
    pub(crate) fn before(model: &str) -> Self {
        let listener = RUNTIME.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let provider = Self {
            url: format!("http://{}/v1", listener.local_addr().unwrap()),
            model: format!("{model}/chat/completions"),
            http: reqwest::Client::builder().no_proxy().build().unwrap(),
            books: Arc::default(),
        };
        let routes = axum::Router::new().fallback(answer).with_state(provider.clone());
        RUNTIME.spawn(axum::serve(listener, routes).into_future());
        provider
    }

    pub(crate) fn books(&self) -> MutexGuard<'_, Books> {
        self.books.lock().unwrap()
    }
}

impl Books {
    fn note(&mut self, from: &str, job: Option<String>) -> (bool, Duration, Option<Mishap>) {
        let was_held = job.is_some() && self.held.contains(from);
        self.calls.push(Call { from: from.to_owned(), job, was_held, at: Instant::now() });
        let mishap = self.dice.as_mut().and_then(|dice| MISHAPS.get(dice.usize(..64)).copied());
        mishap.inspect(|&mishap| *self.mishaps.entry(mishap).or_default() += 1);
        (was_held, self.latency, mishap)
    }
}

async fn answer(State(provider): State<Provider>, headers: HeaderMap, body: String) -> Response {
    let from = headers[header::AUTHORIZATION].to_str().unwrap().trim_start_matches("Bearer key-of-");
    let (was_held, latency, mishap) = provider.books().note(from, job_in(&body));
    while was_held && provider.books().held.contains(from) {
        sleep(Duration::from_millis(20)).await;
    }
    sleep(latency).await;
    match mishap {
        Some(Mishap::TooMany) => {
            return (StatusCode::TOO_MANY_REQUESTS, [("retry-after-ms", "200")]).into_response();
        }
        Some(Mishap::ServerError) => return StatusCode::INTERNAL_SERVER_ERROR.into_response(),
        Some(Mishap::Hang) => return std::future::pending().await,
        Some(Mishap::Cut) | None => {}
    }
    let request = provider.http.post(&provider.model).header(header::CONTENT_TYPE, "application/json");
    let Ok(reply) = request.body(body).send().await else { return StatusCode::BAD_GATEWAY.into_response() };
    let kind = [(header::CONTENT_TYPE, reply.headers()[header::CONTENT_TYPE].clone())];
    let bytes = reply.bytes().await.unwrap_or_default();
    if mishap.is_none() {
        return (kind, bytes).into_response();
    }
    // The pause lets the first part leave before the connection drops.
    let cut = stream::once(sleep(Duration::from_millis(20))).map(|()| Err(std::io::Error::other("cut")));
    (kind, Body::from_stream(stream::iter([Ok(bytes.slice(..bytes.len() / 3))]).chain(cut))).into_response()
}
