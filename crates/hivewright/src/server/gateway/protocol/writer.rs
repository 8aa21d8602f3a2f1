//! Putting one reply into the protocol that it was asked for in, whole or as server-sent events.

use std::convert::Infallible;

use axum::Json;
use axum::response::sse::Event;
use axum::response::{IntoResponse, Response, Sse};
use futures::stream;
use hivewright_core::Invalid;
use serde_json::Value;

use super::kind::Protocol;
use super::transcript::{Step, Transcript};
use super::{messages, responses};
use crate::server::gateway::reply::UnsentReply;
use crate::server::problem::Problem;

pub(in crate::server) enum ReplyWriter {
    /// Chunks are passed on as they are.
    Chat {
        wants_usage: bool,
    },
    Translated(Box<Translation>),
}

pub(in crate::server) struct Translation {
    protocol: Protocol,
    transcript: Transcript,
    /// The request's settings, which a response of Responses repeats.
    settings: Value,
    sent: usize,
}

impl Translation {
    fn events(&mut self, steps: &[Step]) -> Vec<Event> {
        let spell = |step| match self.protocol {
            Protocol::Messages => messages::reply::events(&self.transcript, step),
            _ => responses::reply::events(&self.transcript, &self.settings, step),
        };
        let events = steps.iter().flat_map(spell).collect();
        self.named(events)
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

    fn finish(&mut self, rest: UnsentReply) -> Result<Vec<Step>, Problem> {
        let mut steps = Vec::from_iter(rest.chunks(true).iter().flat_map(|chunk| self.transcript.add(chunk)));
        steps.extend(self.transcript.finish());
        if self.protocol == Protocol::Messages {
            messages::reply::check(&self.transcript)?;
        }
        Ok(steps)
    }

    fn failure(&mut self, problem: &Problem) -> Vec<Event> {
        let mut events = vec![self.protocol.error_event(problem)];
        if self.protocol == Protocol::Responses {
            events.push(responses::reply::failed(&self.transcript, &self.settings, problem));
        }
        self.named(events)
    }
}

impl ReplyWriter {
    /// The request as Chat Completions has it, and the writer of its reply. What that protocol has no word for is
    /// refused by name.
    pub(in crate::server::gateway) fn for_request(
        protocol: Protocol,
        body: Value,
    ) -> Result<(Value, Self), Invalid> {
        let translation = |shows_reasoning, settings| {
            let transcript = Transcript::new(shows_reasoning);
            Self::Translated(Box::new(Translation { protocol, transcript, settings, sent: 0 }))
        };
        Ok(match protocol {
            Protocol::Chat => {
                let wants_usage = body["stream_options"]["include_usage"] == true;
                (body, Self::Chat { wants_usage })
            }
            Protocol::Responses => {
                let writer = translation(true, responses::reply::settings(&body));
                (responses::request::translate(body)?, writer)
            }
            Protocol::Messages => {
                let writer = translation(messages::request::wants_thinking(&body), Value::Null);
                (messages::request::translate(body)?, writer)
            }
        })
    }

    pub(in crate::server::gateway) fn whole(self, reply: UnsentReply) -> Result<Response, Problem> {
        let Self::Translated(mut translation) = self else {
            return Ok(Json(reply.completion()).into_response());
        };
        translation.finish(reply)?;
        let Translation { protocol, transcript, settings, .. } = *translation;
        let whole = match protocol {
            Protocol::Messages => messages::reply::whole(&transcript),
            _ => responses::reply::whole(&transcript, &settings),
        };
        Ok(Json(whole).into_response())
    }

    pub(in crate::server::gateway) fn chunk(&mut self, chunk: &Value) -> Vec<Event> {
        let Self::Translated(translation) = self else {
            return Vec::from_iter(Event::default().json_data(chunk));
        };
        let steps = translation.transcript.add(chunk);
        translation.events(&steps)
    }

    /// What is left of the reply and its end, or why there is none.
    pub(in crate::server::gateway) fn end(&mut self, rest: Result<UnsentReply, Problem>) -> Vec<Event> {
        match self {
            Self::Translated(translation) => match rest.and_then(|rest| translation.finish(rest)) {
                Ok(steps) => translation.events(&steps),
                Err(problem) => translation.failure(&problem),
            },
            Self::Chat { wants_usage } => match rest.map(|rest| rest.chunks(*wants_usage)) {
                Ok(chunks) => {
                    let events = chunks.iter().flat_map(|chunk| self.chunk(chunk));
                    events.chain([Event::default().data("[DONE]")]).collect()
                }
                Err(problem) => self.chunk(&Protocol::Chat.error_event(&problem)),
            },
        }
    }

    /// A stream of a reply that is already whole.
    pub(in crate::server::gateway) fn at_once(mut self, reply: UnsentReply) -> Response {
        Sse::new(stream::iter(self.end(Ok(reply)).into_iter().map(Ok::<_, Infallible>))).into_response()
    }
}
