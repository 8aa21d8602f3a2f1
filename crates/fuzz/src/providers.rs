//! A line with a provider's name and a status, and then the body that the provider answers with. It is served on
//! loopback to a task, and to an application that wants a stream.

use std::convert::Infallible;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use async_trait::async_trait;
use axum::Router;
use axum::body::Body;
use axum::http::StatusCode;
use axum::serve::ListenerExt;
use hivewright_core::budget::Spend;
use hivewright_core::chat::{Reply, Request};
use hivewright_core::openai;
use hivewright_core::skill::Skill;
use hivewright_model::{
    CallError, Client, ClientOptions, Endpoint, Ledger, Model, ModelError, Passthrough, Price, Remainder,
    connect,
};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::net::TcpListener;

use crate::runtime::RUNTIME;

const PROVIDERS: [&str; 5] = ["anthropic", "gemini", "ollama", "openai-compatible", "openai-responses"];
const KEY: &str = "sk-test-0123456789";

/// The status, and the body in the pieces in which it is sent.
static RESPONSE: Mutex<(StatusCode, Vec<Vec<u8>>)> = Mutex::new((StatusCode::OK, Vec::new()));

/// In the order of [`PROVIDERS`].
static MODELS: LazyLock<[Arc<dyn Model>; 5]> = LazyLock::new(|| {
    let answer = async || {
        let (status, pieces) = RESPONSE.lock().clone();
        let is_events = matches!(pieces.concat()[..], [b'd' | b'e' | b':', ..]);
        let kind = if is_events { "text/event-stream" } else { "application/json" };
        let pieces = futures::stream::iter(pieces.into_iter().map(Ok::<_, Infallible>));
        (status, [("content-type", kind)], Body::from_stream(pieces))
    };
    let listener = RUNTIME.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
    let endpoint = Endpoint {
        base_url: Some(format!("http://{}", listener.local_addr().unwrap())),
        api_key: Some(KEY.into()),
        timeout: Duration::from_secs(600),
        ..Endpoint::default()
    };
    let listener = listener.tap_io(|socket| socket.set_nodelay(true).unwrap());
    RUNTIME.spawn(axum::serve(listener, Router::new().fallback(answer)).into_future());
    PROVIDERS.map(|provider| connect(&format!("{provider}/m").parse().unwrap(), endpoint.clone()).unwrap())
});

struct Unlimited;

#[async_trait]
impl Ledger for Unlimited {
    async fn reserve(&self, _: Spend) -> Result<(), CallError> {
        Ok(())
    }

    async fn settle(&self, _: Spend, _: Spend, _: Option<&Reply>) -> Result<(), CallError> {
        Ok(())
    }
}

/// What does not depend on the clock or on chance, as a call's made-up id does.
fn gist(outcome: Result<Reply, ModelError>) -> Option<(String, bool)> {
    let reply = outcome.inspect_err(|error| assert!(!error.to_string().contains(KEY), "{error}")).ok()?;
    Some((reply.transcript(), reply.truncated))
}

/// The text that an application pieces together must be the reply that is recorded, with its reasoning in place.
async fn check_relay(provider: &str, model: &Arc<dyn Model>, body: &Value, request: &Request) {
    let options = ClientOptions { price: Price::default(), concurrency: 1, retries: 0 };
    let client = Client::new(format!("{provider}/m").parse().unwrap(), model.clone(), options);
    let (sink, mut passed_on) = tokio::sync::mpsc::channel(1 << 16);
    let call = Passthrough {
        id: "task",
        body,
        request,
        is_limited: false,
        sink: Some(&sink),
        has_begun: false.into(),
    };
    let Ok(relayed) = client.relay(&call, &Unlimited).await.unwrap() else { return };
    let Remainder::Chunks(held) = relayed.remainder else { return };
    let chunks = std::iter::from_fn(|| passed_on.try_recv().ok()).map(|chunk| *chunk).chain(held);
    let mut said = String::new();
    for chunk in chunks {
        let choices = chunk["choices"].as_array().into_iter().flatten();
        let first = choices.filter(|choice| choice["index"].as_u64().unwrap_or_default() == 0);
        said.extend(first.filter_map(|choice| choice["delta"]["content"].as_str()));
    }
    assert_eq!(said, relayed.reply.as_written.unwrap_or(relayed.reply.text));
}

pub(crate) fn check(input: &[u8]) -> bool {
    let Some((words, response)) = crate::heading::split(input) else { return false };
    let [provider, status] = words[..] else { return false };
    let Some(model) = PROVIDERS.iter().position(|known| *known == provider).map(|place| &MODELS[place])
    else {
        return false;
    };
    let Ok(status @ (200 | 400..600)) = status.parse() else { return false };
    let serve_in_pieces = |size: usize| {
        let pieces = response.chunks(size).map(Vec::from).collect();
        *RESPONSE.lock() = (StatusCode::from_u16(status).unwrap(), pieces);
    };
    let tools = json!([{ "type": "function", "function": { "name": "look" } }]);
    let body = json!({ "messages": [{ "role": "user", "content": "lime" }], "tools": tools, "stream": true });
    let request = Skill::default().lay_out(&[], &openai::input(&body), "", 100).unwrap();
    RUNTIME.block_on(async {
        serve_in_pieces(1 + response.len() / 11);
        let divided = gist(model.complete(&request).await);
        serve_in_pieces(usize::MAX);
        let whole = gist(model.complete(&request).await);
        assert_eq!(divided, whole, "the reply depends on where the network divided it");
        // OpenAI gives a 400 where reasoning has used up the limit on a reply.
        let is_cut_short = status == 400 && whole == Some((String::new(), true));
        assert!(status == 200 || whole.is_none() || is_cut_short, "an error was taken for a reply");
        if status == 200 {
            check_relay(provider, model, &body, &request).await;
        }
        whole.is_some()
    })
}
