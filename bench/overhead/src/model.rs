//! A scripted server of Chat Completions, on a thread of its own.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use anyhow::Result;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::sync::oneshot;

use crate::http::Connection;

#[derive(Deserialize)]
pub(crate) struct Request {
    pub(crate) messages: Vec<Message>,
    #[serde(default)]
    pub(crate) stream: bool,
}

#[derive(Deserialize)]
pub(crate) struct Message {
    role: String,
    content: Option<String>,
}

impl Request {
    pub(crate) fn said_by<'a>(&'a self, role: &'a str) -> impl Iterator<Item = &'a str> {
        let messages = self.messages.iter().filter(move |message| message.role == role);
        messages.map(|message| message.content.as_deref().unwrap_or_default())
    }
}

/// A whole HTTP response.
pub(crate) type Reply = Arc<[u8]>;

fn completion(object: &str, choices: Value, has_usage: bool) -> Value {
    let mut body = json!({
        "id": "chatcmpl-1", "object": object, "created": 1_700_000_000, "model": "scripted", "choices": choices,
    });
    if has_usage {
        body["usage"] = json!({"prompt_tokens": 80, "completion_tokens": 20, "total_tokens": 100});
    }
    body
}

fn whole(message: Value, finish: &str) -> Reply {
    let choices = json!([{"index": 0, "message": message, "finish_reason": finish}]);
    let body = completion("chat.completion", choices, true).to_string();
    let head = "HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length";
    format!("{head}: {}\r\n\r\n{body}", body.len()).into_bytes().into()
}

pub(crate) fn text(content: &str) -> Reply {
    whole(json!({"role": "assistant", "content": content}), "stop")
}

pub(crate) fn tool_call(name: &str, arguments: Value) -> Reply {
    let function = json!({"name": name, "arguments": arguments.to_string()});
    let call = json!({"id": format!("call_{name}"), "type": "function", "function": function});
    whole(json!({"role": "assistant", "content": null, "tool_calls": [call]}), "tool_calls")
}

/// Each word is an event, and each event an HTTP chunk.
pub(crate) fn stream(content: &str) -> Reply {
    let chunk = |choices, has_usage| completion("chat.completion.chunk", choices, has_usage).to_string();
    let delta = |delta: Value, finish: Option<&str>| {
        chunk(json!([{"index": 0, "delta": delta, "finish_reason": finish}]), false)
    };
    let mut events = vec![delta(json!({"role": "assistant", "content": ""}), None)];
    events.extend(content.split_inclusive(' ').map(|word| delta(json!({"content": word}), None)));
    events.extend([delta(json!({}), Some("stop")), chunk(json!([]), true), "[DONE]".into()]);
    let chunks = events.iter().map(|event| format!("{:x}\r\ndata: {event}\n\n\r\n", event.len() + 8));
    let head = "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked";
    format!("{head}\r\n\r\n{}0\r\n\r\n", String::from_iter(chunks)).into_bytes().into()
}

pub(crate) struct Model {
    pub(crate) address: SocketAddr,
    calls: Arc<AtomicU32>,
    _running: oneshot::Sender<()>,
}

impl Model {
    pub(crate) fn start<F>(script: impl Fn(Request) -> F + Send + Sync + 'static) -> Result<Self>
    where
        F: Future<Output = Reply> + Send + 'static,
    {
        let listener = std::net::TcpListener::bind("127.0.0.1:0")?;
        listener.set_nonblocking(true)?;
        let calls = Arc::new(AtomicU32::new(0));
        let (running, dropped) = oneshot::channel();
        let model = Self { address: listener.local_addr()?, calls: calls.clone(), _running: running };
        let script = Arc::new(move |request| {
            calls.fetch_add(1, Ordering::Relaxed);
            script(request)
        });
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        runtime.spawn(async move {
            let listener = TcpListener::from_std(listener)?;
            while let Ok((stream, _)) = listener.accept().await {
                tokio::spawn(answer(Connection::new(stream)?, script.clone()));
            }
            anyhow::Ok(())
        });
        std::thread::spawn(move || runtime.block_on(dropped));
        Ok(model)
    }

    pub(crate) fn url(&self) -> String {
        format!("http://{}/v1", self.address)
    }

    /// How many requests have arrived.
    pub(crate) fn calls(&self) -> u32 {
        self.calls.load(Ordering::Relaxed)
    }
}

async fn answer<F>(mut connection: Connection, script: Arc<impl Fn(Request) -> F>) -> Result<()>
where
    F: Future<Output = Reply>,
{
    loop {
        let request = serde_json::from_str(&connection.receive().await?.1)?;
        connection.send(&script(request).await).await?;
    }
}
