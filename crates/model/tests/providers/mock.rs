//! A server that gives one canned response and remembers what it was sent.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use axum::{
    Json, Router,
    http::{HeaderMap, HeaderValue, StatusCode, Uri},
};
use hivewright_core::chat::{Constraint, Message, Reply, Request, Speaker};
use hivewright_model::{Endpoint, ModelError, connect};
use serde_json::{Value, json};
use tokio::net::TcpListener;

pub(crate) const KEY: &str = "sk-test/0123456789";
pub(crate) const SYSTEM: &str = " Sort tickets.\n";
pub(crate) const USER: &str = "  我被扣了两次款\n";
pub(crate) const MODELS: [&str; 7] = [
    "openai/m",
    "openai-responses/m",
    "anthropic/m",
    "gemini/m",
    "deepseek/m",
    "ollama/m",
    "openai-compatible/m",
];

#[derive(Clone)]
pub(crate) struct Sent {
    pub(crate) path: String,
    pub(crate) headers: HeaderMap,
    pub(crate) body: Value,
}

pub(crate) struct Exchange {
    pub(crate) sent: Vec<Sent>,
    pub(crate) outcome: Result<Reply, ModelError>,
}

/// One call to a model, and the response that it will get.
pub(crate) struct Call {
    pub(crate) model: &'static str,
    pub(crate) endpoint: Endpoint,
    pub(crate) request: Request,
    pub(crate) status: u16,
    pub(crate) headers: Vec<(&'static str, String)>,
    pub(crate) body: String,
}

impl Call {
    pub(crate) fn to(model: &'static str) -> Self {
        let messages = vec![Message::new(Speaker::System, SYSTEM), Message::new(Speaker::User, USER)];
        Self {
            model,
            endpoint: endpoint(None),
            request: Request { messages, max_output_tokens: 100, temperature: 0.7, ..Request::default() },
            status: 200,
            headers: vec![],
            body: saying(model, "ok").to_string(),
        }
    }

    pub(crate) fn constrained(mut self, constraint: Constraint) -> Self {
        self.request.constraint = Some(constraint);
        self
    }

    pub(crate) fn answered(self, status: u16, body: impl ToString) -> Self {
        Self { status, body: body.to_string(), ..self }
    }

    pub(crate) async fn run(self) -> Exchange {
        let Self { model, endpoint, request, status, headers, body } = self;
        let (url, sent) = canned(status, headers, body).await;
        let model = connect(&model.parse().unwrap(), Endpoint { base_url: Some(url), ..endpoint });
        let outcome = model.unwrap().complete(&request).await;
        let sent = sent.lock().unwrap().clone();
        Exchange { sent, outcome }
    }

    pub(crate) async fn sent(self) -> Sent {
        let mut exchange = self.run().await;
        exchange.outcome.unwrap();
        exchange.sent.remove(0)
    }

    pub(crate) async fn reply(self) -> Reply {
        self.run().await.outcome.unwrap()
    }

    pub(crate) async fn error(self) -> ModelError {
        let exchange = self.run().await;
        assert_eq!(exchange.sent.len(), 1, "a model makes one attempt");
        exchange.outcome.unwrap_err()
    }
}

pub(crate) fn endpoint(base_url: Option<String>) -> Endpoint {
    Endpoint { base_url, api_key: Some(KEY.into()), timeout: Duration::from_secs(600), ..Endpoint::default() }
}

/// The server's address, and what it has been sent.
pub(crate) async fn canned(
    status: u16,
    headers: Vec<(&'static str, String)>,
    body: String,
) -> (String, Arc<Mutex<Vec<Sent>>>) {
    let mut response_headers = HeaderMap::new();
    response_headers.insert("content-type", HeaderValue::from_static("application/json"));
    for (name, value) in headers {
        response_headers.insert(name, value.parse().unwrap());
    }
    let response = (StatusCode::from_u16(status).unwrap(), response_headers, body);
    let sent = Arc::new(Mutex::new(vec![]));
    let log = sent.clone();
    let app =
        Router::new().fallback(move |uri: Uri, headers: HeaderMap, Json(body): Json<Value>| async move {
            log.lock().unwrap().push(Sent { path: uri.to_string(), headers, body });
            response
        });
    (serve(app).await, sent)
}

pub(crate) async fn serve(app: Router) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(async { axum::serve(listener, app).await });
    url
}

/// A finished reply in the provider's format, without usage.
pub(crate) fn saying(model: &str, text: &str) -> Value {
    match model.split_once('/').unwrap().0 {
        "openai-responses" => json!({"id": "r", "model": "m", "status": "completed", "output": [
            {"type": "reasoning", "summary": [{"type": "summary_text", "text": "hmm"}]},
            {"type": "message", "content": [{"type": "output_text", "text": text}]},
        ]}),
        "anthropic" => json!({"stop_reason": "end_turn", "content": [
            {"type": "thinking", "thinking": "hmm", "signature": "s"},
            {"type": "text", "text": text},
        ]}),
        "gemini" => json!({"candidates": [
            {"finishReason": "STOP", "content": {"parts": [{"text": "hmm", "thought": true}, {"text": text}]}},
        ]}),
        "ollama" => {
            json!({"done": true, "done_reason": "stop", "message": {"content": text, "thinking": "hmm"}})
        }
        _ => json!({"choices": [
            {"finish_reason": "stop", "message": {"content": text, "reasoning_content": "hmm", "refusal": null}},
        ]}),
    }
}

/// [`saying`] "ok", with some top-level fields replaced.
pub(crate) fn reply_with(model: &str, fields: Value) -> Value {
    let mut reply = saying(model, "ok");
    reply.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    reply
}

pub(crate) fn complaint(message: &str) -> Value {
    json!({"error": {"message": message}})
}

/// The body that is sent for a request that is held to `schema`.
pub(crate) async fn body_for(model: &'static str, schema: &Value) -> Value {
    Call::to(model).constrained(Constraint::Schema(schema.clone())).sent().await.body
}

/// The JSON pointer of every value inside this one, however deep.
pub(crate) fn pointers(value: &Value) -> Vec<String> {
    let children: Vec<_> = match value {
        Value::Object(fields) => fields.iter().map(|(name, child)| (format!("/{name}"), child)).collect(),
        Value::Array(items) => items.iter().enumerate().map(|(n, child)| (format!("/{n}"), child)).collect(),
        _ => Vec::new(),
    };
    let mut all = Vec::new();
    for (pointer, child) in children {
        all.extend(pointers(child).iter().map(|below| format!("{pointer}{below}")));
        all.push(pointer);
    }
    all
}
