//! The three protocols that applications speak. The other two are translated to and from Chat Completions, so that
//! everything behind this module knows one.

mod fields;
mod messages;
mod responses;
mod transcript;

use std::convert::Infallible;

use axum::response::sse::Event;
use axum::response::{IntoResponse, Response, Sse};
use futures::stream;
use hivewright_core::Invalid;
use serde_json::Value;

use self::transcript::Transcript;
use super::reply::UnsentReply;
use crate::server::problem::Problem;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(in crate::server) enum Protocol {
    Chat,
    Responses,
    Messages,
}

impl Protocol {
    /// The request as Chat Completions has it. What that has no word for is refused by name.
    pub(super) fn request(self, body: Value) -> Result<Value, Invalid> {
        match self {
            Self::Chat => Ok(body),
            Self::Responses => responses::request::translate(body),
            Self::Messages => messages::request::translate(body),
        }
    }

    pub(super) fn whole(self, reply: UnsentReply) -> Value {
        let spell = match self {
            Self::Chat => return reply.completion(),
            Self::Responses => responses::reply::whole,
            Self::Messages => messages::reply::whole,
        };
        let mut transcript = Transcript::default();
        for chunk in reply.chunks(true) {
            transcript.add(&chunk);
        }
        spell(&transcript)
    }

    pub(in crate::server) fn error(self, problem: &Problem) -> Value {
        if self == Self::Messages { messages::reply::error(problem) } else { problem.for_openai() }
    }
}

/// One reply, as a protocol's server-sent events.
pub(super) struct Stream {
    protocol: Protocol,
    wants_usage: bool,
    transcript: Transcript,
    sent: usize,
}

impl Stream {
    /// `request` is in Chat Completions' form.
    pub(super) fn new(protocol: Protocol, request: &Value) -> Self {
        let wants_usage = request["stream_options"]["include_usage"] == true;
        Self { protocol, wants_usage, transcript: Transcript::default(), sent: 0 }
    }

    pub(super) fn chunk(&mut self, chunk: &Value) -> Vec<Event> {
        let spell = match self.protocol {
            Protocol::Chat => return Vec::from_iter(Event::default().json_data(chunk)),
            Protocol::Responses => responses::reply::progress,
            Protocol::Messages => messages::reply::progress,
        };
        let progress = self.transcript.add(chunk);
        self.named(spell(&self.transcript, &progress))
    }

    /// What is left of the reply and its end, or why there is none.
    pub(super) fn end(&mut self, rest: Result<UnsentReply, Problem>) -> Vec<Event> {
        let rest = match (rest, self.protocol) {
            (Ok(rest), _) => rest.chunks(self.wants_usage),
            (Err(problem), Protocol::Chat) => return self.chunk(&problem.for_openai()),
            (Err(problem), Protocol::Messages) => return self.named(vec![messages::reply::error(&problem)]),
            (Err(problem), Protocol::Responses) => {
                return self.named(responses::reply::failure(&self.transcript, &problem));
            }
        };
        let mut events = Vec::from_iter(rest.iter().flat_map(|chunk| self.chunk(chunk)));
        events.extend(match self.protocol {
            Protocol::Chat => vec![Event::default().data("[DONE]")],
            Protocol::Responses => self.named(responses::reply::ending(&self.transcript)),
            Protocol::Messages => self.named(messages::reply::ending(&self.transcript)),
        });
        events
    }

    /// A reply that is already whole.
    pub(super) fn at_once(mut self, reply: UnsentReply) -> Response {
        Sse::new(stream::iter(self.end(Ok(reply)).into_iter().map(Ok::<_, Infallible>))).into_response()
    }

    fn named(&mut self, events: Vec<Value>) -> Vec<Event> {
        let event = |mut data: Value| {
            if self.protocol == Protocol::Responses {
                data["sequence_number"] = self.sent.into();
            }
            self.sent += 1;
            Event::default().event(data["type"].as_str().unwrap_or_default()).data(data.to_string())
        };
        events.into_iter().map(event).collect()
    }
}
