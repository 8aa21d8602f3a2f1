//! A provider whose every byte a test decides, where a scripted model's text is not enough.

use std::convert::Infallible;
use std::sync::{Arc, Mutex};

use axum::Json;
use axum::body::{Body, Bytes};
use axum::extract::Request;
use axum::http::HeaderMap;
use axum::response::{IntoResponse, Response};
use futures::{StreamExt, stream};
use serde_json::{Value, json};

use crate::harness::Server;
use crate::support::loopback::Loopback;
use crate::support::user::User;

#[derive(Clone)]
pub(crate) struct Received {
    pub(crate) path: String,
    pub(crate) headers: HeaderMap,
    pub(crate) body: Bytes,
}

impl Received {
    pub(crate) fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap()
    }
}

pub(crate) struct Provider {
    pub(crate) url: String,
    received: Arc<Mutex<Vec<Received>>>,
    _server: Loopback,
}

impl Provider {
    pub(crate) fn new(answer: impl Fn(&Received) -> Response + Clone + Send + Sync + 'static) -> Self {
        let received = Arc::<Mutex<Vec<Received>>>::default();
        let seen = received.clone();
        let handle = async move |request: Request| {
            let (parts, body) = request.into_parts();
            let body = axum::body::to_bytes(body, usize::MAX).await.unwrap();
            let request = Received { path: parts.uri.to_string(), headers: parts.headers, body };
            seen.lock().unwrap().push(request.clone());
            answer(&request)
        };
        let server = Loopback::serve(axum::Router::new().fallback(handle));
        Self { url: format!("{}/v1", server.url), received, _server: server }
    }

    pub(crate) fn received(&self) -> Vec<Received> {
        self.received.lock().unwrap().clone()
    }

    pub(crate) fn last(&self) -> Value {
        self.received().last().unwrap().json()
    }

    /// A server whose skills this provider answers.
    pub(crate) fn serve<'a>(&self, user: &'a User) -> Server<'a> {
        user.serve(&[("HIVEWRIGHT_BASE_URL", &self.url)])
    }
}

/// A user who has the skill `colour` and these settings, and whose model is a [`Provider`].
pub(crate) fn user_with(settings: &str) -> User {
    let user = User::new(|_| panic!("the wrong provider was asked"));
    user.ok(&["skill", "new", "colour", "--instructions", "Name the colour."]);
    user.write("hivewright.toml", settings);
    user
}

pub(crate) fn chunk(delta: &Value) -> String {
    format!(
        "data: {}\n\n",
        json!({ "model": "m", "created": 1, "choices": [{ "index": 0, "delta": delta }] })
    )
}

pub(crate) fn events(body: impl Into<Body>) -> Response {
    ([("content-type", "text/event-stream")], body.into()).into_response()
}

/// A body that begins so, and never ends.
pub(crate) fn unfinished(start: String) -> Body {
    Body::from_stream(stream::iter([Ok::<_, Infallible>(start)]).chain(stream::pending()))
}

/// The assistant's `message`, whole or a field to a chunk. `end` is the rest of its choice.
pub(crate) fn completion(request: &Received, message: Value, mut end: Value) -> Response {
    let details = json!({ "cached_tokens": 60, "cache_write_tokens": 30 });
    let usage = json!({ "prompt_tokens": 100, "completion_tokens": 7, "prompt_tokens_details": details });
    end["index"] = json!(0);
    if request.json()["stream"] != true {
        end["message"] = message;
        return Json(json!({ "model": "m", "created": 1, "choices": [end], "usage": usage })).into_response();
    }
    end["delta"] = json!({});
    let fields = message.as_object().unwrap().iter().map(|(name, value)| chunk(&json!({ name: value })));
    let last = json!({ "choices": [end], "usage": usage });
    events(format!("{}data: {last}\n\ndata: [DONE]\n\n", String::from_iter(fields)))
}

pub(crate) fn says_green(request: &Received) -> Response {
    completion(request, json!({ "content": "green" }), json!({ "finish_reason": "stop" }))
}
