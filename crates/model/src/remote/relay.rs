//! Passing an application's own Chat Completions request on, with a skill's prompt put into it.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use futures::StreamExt;
use hivewright_core::chat::{Message, Original, Reply, Request, Usage};
use serde_json::{Map, Value, json};
use sse_stream::SseStream;
use tokio::sync::mpsc::Sender;

use super::collector::ChunkCollector;
use super::dialect::{self, elements};
use super::failure::Failure;
use super::route::Route;
use super::shape::Shape;
use super::{temperature, wire};
use crate::{ModelError, size};

/// What an inline image or sound is reserved as, whatever its size in bytes.
const MEDIA_TOKENS: u64 = 8000;
const BYTES_A_TOKEN: u64 = 4;
/// It is more than for a whole reply, since each chunk repeats its envelope.
const MOST_STREAMED_BYTES: usize = 4 * wire::MOST_BYTES;
/// An application that takes no chunk for this long has gone.
const READER_PATIENCE: Duration = Duration::from_secs(60);

/// An application's request, and what is to be added to it.
pub struct Passthrough<'a> {
    /// The reply's `id`.
    pub id: &'a str,
    pub body: &'a Value,
    /// The version's request for the input that `body` holds.
    pub request: &'a Request,
    /// The skill has a limit on its replies, which is sent if the application sets none.
    pub is_limited: bool,
    /// Where chunks go as they come, if they can be passed on.
    pub sink: Option<&'a Sender<Value>>,
    /// A chunk has been passed on, so no other model can take over.
    pub has_begun: AtomicBool,
}

pub struct Relayed {
    pub reply: Reply,
    pub remainder: Remainder,
}

/// What the application has not been given yet. The end is held back until the task is stored, so that feedback on a
/// reply always finds it.
pub enum Remainder {
    Completion(Value),
    Chunks(Vec<Value>),
    /// It stopped listening.
    Abandoned,
}

pub struct Relay<'a> {
    pub(super) route: &'a Route,
}

/// The most tokens that this JSON can come to.
fn most_tokens(value: &Value) -> u64 {
    match value {
        Value::String(text) => text.len() as u64,
        Value::Array(items) => items.iter().map(most_tokens).sum(),
        Value::Object(_) if value["type"] == "image_url" || value["type"] == "input_audio" => MEDIA_TOKENS,
        Value::Object(fields) => {
            fields.iter().map(|(key, value)| key.len() as u64 + most_tokens(value)).sum()
        }
        _ => 1,
    }
}

fn is_system(message: &Value) -> bool {
    message["role"] == "system" || message["role"] == "developer"
}

fn followed_by(mut message: Value, addition: &str) -> Value {
    match message.get_mut("content").filter(|_| !addition.is_empty()) {
        Some(Value::String(text)) => text.push_str(addition),
        Some(Value::Array(parts)) => parts.push(json!({ "type": "text", "text": addition })),
        _ => {}
    }
    message
}

impl Passthrough<'_> {
    fn own_limit(&self) -> Option<u64> {
        self.body["max_completion_tokens"].as_u64().or(self.body["max_tokens"].as_u64())
    }

    pub(crate) fn most_usage(&self) -> Usage {
        let usual = size::most_usage(self.request);
        let choices = self.body["n"].as_u64().unwrap_or(1).max(1);
        // The request repeats the text of the body's messages.
        let system =
            elements(&self.body["messages"]).iter().filter(|message| is_system(message)).map(most_tokens);
        let turns = self.request.messages.iter().filter_map(|message| Some(message.original?.length as u64));
        Usage {
            input_tokens: usual.input_tokens
                + most_tokens(self.body).saturating_sub(system.chain(turns).sum()),
            output_tokens: self.own_limit().unwrap_or(usual.output_tokens).saturating_mul(choices),
            ..usual
        }
    }

    /// The skill's constraint gives way to the application's own tools or format.
    fn shape(&self, route: &Route) -> Shape {
        let has_own = ["tools", "functions"].iter().any(|field| !elements(&self.body[field]).is_empty())
            || self.body["response_format"].is_object();
        Shape::new(route, self.request.constraint.as_ref().filter(|_| !has_own))
    }

    /// The request's messages, with the application's own JSON in place of each that came from it.
    fn messages(&self, route: &Route, shape: &Shape) -> Vec<Value> {
        let messages = shape.messages(&self.request.messages);
        let added = Vec::from_iter(messages.iter().filter(|message| message.original.is_none()).cloned());
        let mut added = dialect::conversation(route.server.kind, &route.name.model, &added, &[]);
        let mut added = added["messages"].as_array_mut().map(std::mem::take).unwrap_or_default().into_iter();
        let sent =
            Vec::from_iter(elements(&self.body["messages"]).iter().filter(|message| !is_system(message)));
        let spell = |message: &Message| match message.original {
            Some(Original { position, length }) => {
                Some(followed_by((*sent.get(position)?).clone(), &message.content[length..]))
            }
            None => added.next(),
        };
        messages.iter().filter_map(spell).collect()
    }

    fn request_body(&self, route: &Route, shape: &Shape, streams: bool) -> Value {
        let field = |(name, value): (&String, &Value)| {
            (
                name.clone(),
                if name == "messages" { self.messages(route, shape).into() } else { value.clone() },
            )
        };
        let mut body: Map<String, Value> = self.body.as_object().into_iter().flatten().map(field).collect();
        body.insert("model".into(), json!(route.name.model));
        // Only a repair asks for a temperature. Otherwise the application's stands.
        if self.request.temperature > 0.0 {
            let temperature = temperature::for_model(&route.name.model, self.request.temperature);
            body.extend(temperature.map(|temperature| ("temperature".into(), temperature.into())));
        }
        body.extend(shape.fields.clone());
        if self.is_limited && self.own_limit().is_none() {
            let field = if temperature::is_openai_reasoner(&route.name.model) {
                "max_completion_tokens"
            } else {
                "max_tokens"
            };
            body.insert(field.into(), json!(size::output_limit(self.request)));
        }
        if streams {
            let mut options = self.body["stream_options"].as_object().cloned().unwrap_or_default();
            options.insert("include_usage".into(), json!(true));
            body.insert("stream_options".into(), options.into());
        } else if self.body["stream"] == true {
            body.retain(|field, _| field != "stream" && field != "stream_options");
        }
        body.into()
    }
}

impl Relay<'_> {
    pub(crate) async fn send(&self, call: &Passthrough<'_>) -> Result<Relayed, ModelError> {
        let started = Instant::now();
        let mut collector = ChunkCollector::default();
        let remainder = self
            .exchange(call, &mut collector)
            .await
            .map_err(|failure| failure.explain(&self.route.attempt(call.request)))?;
        let input_tokens =
            size::likely_input_tokens(call.request).max(most_tokens(&call.body["messages"]) / BYTES_A_TOKEN);
        Ok(Relayed { reply: collector.finish(input_tokens, started.elapsed().as_millis() as u64), remainder })
    }

    async fn exchange(
        &self,
        call: &Passthrough<'_>,
        collector: &mut ChunkCollector,
    ) -> Result<Remainder, Failure> {
        let mut shape = call.shape(self.route);
        let sink = call.sink.filter(|_| !shape.wraps());
        let post = |shape: &mut Shape| {
            Ok(wire::request(self.route, &call.request_body(self.route, shape, sink.is_some())))
        };
        let response = shape.send(self.route, post).await?;
        let kind = response.headers().get("content-type");
        let is_stream = kind.is_some_and(|kind| kind.as_bytes().starts_with(b"text/event-stream"));
        if let Some(sink) = sink.filter(|_| is_stream) {
            return Box::pin(stream(response, call, sink, collector)).await;
        }
        let mut completion = wire::json(response).await?;
        if elements(&completion["choices"]).is_empty() || has_failed(&completion) {
            return Err(Failure::NotAReply(completion.to_string()));
        }
        for choice in completion["choices"].as_array_mut().into_iter().flatten() {
            if let Some(Value::String(content)) = choice.pointer_mut("/message/content") {
                *content = shape.unwrap_reply(std::mem::take(content));
            }
        }
        completion["id"] = json!(call.id);
        collector.add(&completion);
        Ok(Remainder::Completion(completion))
    }
}

/// Some servers report a failure inside a reply whose status is a success.
fn has_failed(piece: &Value) -> bool {
    let broke_off = |choice: &Value| {
        matches!(choice["finish_reason"].as_str(), Some("error" | "insufficient_system_resource"))
    };
    !piece["error"].is_null() || elements(&piece["choices"]).iter().any(broke_off)
}

#[derive(Debug, thiserror::Error)]
enum StreamError {
    #[error(transparent)]
    Transport(reqwest::Error),
    #[error("it is larger than {} MiB", MOST_STREAMED_BYTES >> 20)]
    TooLarge,
}

async fn stream(
    response: reqwest::Response,
    call: &Passthrough<'_>,
    sink: &Sender<Value>,
    collector: &mut ChunkCollector,
) -> Result<Remainder, Failure> {
    let mut room = MOST_STREAMED_BYTES;
    let bytes = response.bytes_stream().map(move |piece| {
        let piece = piece.map_err(StreamError::Transport)?;
        room = room.checked_sub(piece.len()).ok_or(StreamError::TooLarge)?;
        Ok::<_, StreamError>(piece)
    });
    let mut events = SseStream::from_bytes_stream(bytes);
    let mut held = Vec::new();
    let choices = call.body["n"].as_u64().unwrap_or(1).max(1);
    let wants_usage = call.body["stream_options"]["include_usage"] == true;
    while let Some(event) = events.next().await {
        let event = event.map_err(|error| match error {
            sse_stream::Error::Body(cause) => match cause.downcast().map(|error: Box<StreamError>| *error) {
                Ok(StreamError::Transport(cause)) => Failure::Transport(cause),
                Ok(large) => Failure::NotAReply(large.to_string()),
                Err(other) => Failure::NotAReply(other.to_string()),
            },
            other => Failure::NotAReply(other.to_string()),
        })?;
        let Some(data) = event.data.filter(|data| !data.is_empty()) else { continue };
        if data == "[DONE]" {
            return Ok(Remainder::Chunks(held));
        }
        let mut chunk: Value = serde_json::from_str(&data).unwrap_or_default();
        if !chunk.is_object() || has_failed(&chunk) {
            return Err(Failure::NotAReply(data));
        }
        chunk["id"] = json!(call.id);
        collector.add(&chunk);
        if !wants_usage && elements(&chunk["choices"]).is_empty() && chunk["usage"].is_object() {
            continue;
        }
        if collector.finished >= choices {
            held.push(chunk);
        } else if sink.send_timeout(chunk, READER_PATIENCE).await.is_ok() {
            call.has_begun.store(true, Ordering::Relaxed);
        } else {
            return Ok(Remainder::Abandoned);
        }
    }
    (collector.finished >= choices)
        .then_some(Remainder::Chunks(held))
        .ok_or_else(|| Failure::NotAReply("the stream was cut off".into()))
}
