//! Putting one reply into the protocol that it was asked for in, whole or as server-sent events.

use std::convert::Infallible;

use axum::Json;
use axum::http::StatusCode;
use axum::response::sse::Event;
use axum::response::{IntoResponse, Response, Sse};
use futures::stream;
use hivewright_core::Invalid;
use hivewright_protocol::Translation;
use serde_json::Value;

use super::errors::failure_code;
use super::kind::Protocol;
use crate::server::gateway::reply::UnsentReply;
use crate::server::problem::Problem;

pub(in crate::server) enum ReplyWriter {
    /// Chunks are passed on as they are.
    Chat {
        wants_usage: bool,
    },
    Translated(Protocol, Box<Translation>),
}

fn named(events: Vec<Value>) -> Vec<Event> {
    let event = |data: Value| {
        Event::default().event(data["type"].as_str().unwrap_or_default()).data(data.to_string())
    };
    events.into_iter().map(event).collect()
}

fn bad_reply(why: Invalid) -> Problem {
    Problem::new(StatusCode::BAD_GATEWAY, why)
}

impl ReplyWriter {
    /// The request as Chat Completions has it, and the writer of its reply.
    pub(in crate::server::gateway) fn for_request(
        protocol: Protocol,
        body: Value,
    ) -> Result<(Value, Self), Invalid> {
        let (body, translation) = match protocol {
            Protocol::Chat => {
                let wants_usage = body["stream_options"]["include_usage"] == true;
                return Ok((body, Self::Chat { wants_usage }));
            }
            Protocol::Responses => Translation::of_responses(body)?,
            Protocol::Messages => Translation::of_messages(body)?,
        };
        Ok((body, Self::Translated(protocol, translation.into())))
    }

    pub(in crate::server::gateway) fn whole(self, reply: UnsentReply) -> Result<Response, Problem> {
        let whole = match self {
            Self::Chat { .. } => reply.completion(),
            Self::Translated(_, translation) => translation.whole(&reply.chunks(true)).map_err(bad_reply)?,
        };
        Ok(Json(whole).into_response())
    }

    pub(in crate::server::gateway) fn chunk(&mut self, chunk: &Value) -> Vec<Event> {
        match self {
            // `json_data` would look for line breaks in each token that it writes.
            Self::Chat { .. } => {
                Vec::from_iter(serde_json::to_string(chunk).map(|data| Event::default().data(data)))
            }
            Self::Translated(_, translation) => named(translation.chunk(chunk)),
        }
    }

    /// What is left of the reply and its end, or why there is none.
    pub(in crate::server::gateway) fn end(&mut self, rest: Result<UnsentReply, Problem>) -> Vec<Event> {
        match self {
            Self::Translated(protocol, translation) => {
                let ended = rest.and_then(|rest| translation.end(&rest.chunks(true)).map_err(bad_reply));
                named(ended.unwrap_or_else(|problem| {
                    translation.failure(
                        protocol.error_event(&problem),
                        failure_code(&problem),
                        &problem.detail,
                    )
                }))
            }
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
