//! One request in a provider's dialect, and its reply as it comes.
//!
//! A stream is asked for even if nobody listens to it, so that a slow model can be told from a silent one.

use std::sync::atomic::Ordering;
use std::time::Instant;

use futures::StreamExt;
use hivewright_core::chat::{Message, Reply, Request};
use reqwest::Response;
use serde_json::Value;

use super::cause::Ending;
use super::dialect::prompt::Prompt;
use super::dialect::reply::{Delta, ReplyCalls, ReplyText};
use super::dialect::{self, Dialect, call, native};
use super::events::{self, Body, DONE, Events};
use super::failure::Failure;
use super::route::Route;
use super::shape::Shape;
use crate::size;

/// Whose request it is.
pub(super) trait Asker: Sync {
    fn request(&self) -> &Request;

    /// The limit on the reply, if one is to be sent.
    fn limit(&self) -> Option<u64>;

    /// `messages` are the request's, with a schema added if the prompt must show one.
    fn prompt<'a>(&'a self, route: &'a Route, messages: &'a [Message]) -> Result<Prompt<'a>, Failure>;
}

impl Asker for Request {
    fn request(&self) -> &Request {
        self
    }

    fn limit(&self) -> Option<u64> {
        Some(size::output_limit(self).into())
    }

    fn prompt<'a>(&'a self, route: &'a Route, messages: &'a [Message]) -> Result<Prompt<'a>, Failure> {
        let plain = Prompt::of(&route.name.model, self, messages, &route.memory);
        Ok(Prompt { temperature: route.temperature(self.temperature), ..plain })
    }
}

pub(super) struct Exchange<'a> {
    dialect: &'static dyn Dialect,
    asker: &'a dyn Asker,
    shape: Shape,
    started: Instant,
    /// Until the stream ends.
    events: Option<Events>,
    /// As much of the reply as has come, in the provider's form.
    whole: Value,
}

impl<'a> Exchange<'a> {
    /// Returns once the reply has begun.
    pub(super) async fn open(
        route: &Route,
        dialect: &'static dyn Dialect,
        asker: &'a dyn Asker,
        mut shape: Shape,
    ) -> Result<Self, Failure> {
        let started = Instant::now();
        let mut streams = !route.refuses_stream.load(Ordering::Relaxed);
        let response = match send(route, dialect, asker, &mut shape, streams).await {
            Err(failure) if streams && failure.refuses_stream() => {
                streams = false;
                let response = send(route, dialect, asker, &mut shape, streams).await?;
                if !route.refuses_stream.swap(true, Ordering::Relaxed) {
                    tracing::warn!(
                        "{} does not stream, so a reply must be whole within the timeout",
                        route.name
                    );
                }
                response
            }
            other => other?,
        };
        let (events, whole) = match events::open(response, streams && dialect.profile().streams_lines).await?
        {
            Body::Stream(events) => (Some(events), Value::Null),
            Body::Whole(whole) => (None, whole),
        };
        Ok(Self { dialect, asker, shape, started, events, whole })
    }

    /// Whether the reply must be whole before the caller can be given it.
    pub(super) fn is_wrapped(&self) -> bool {
        self.shape.wraps()
    }

    /// What the next event adds. `None` once the reply has ended.
    pub(super) async fn next(&mut self) -> Result<Option<Vec<Delta>>, Failure> {
        let Some(events) = &mut self.events else { return Ok(None) };
        let data = events.next().await.transpose()?;
        let has_reason = || self.dialect.read_text(&self.whole).is_some_and(|read| !read.stop.is_empty());
        let data = match data {
            Some(data) if data != DONE => data,
            None if !has_reason() => return Err(Failure::NotAReply("the stream was cut off".into())),
            _ => {
                self.events = None;
                return Ok(None);
            }
        };
        let event: Value = serde_json::from_str(&data).unwrap_or_default();
        if !event.is_object() || !event["error"].is_null() || event["type"] == "error" {
            return Err(Failure::NotAReply(data));
        }
        Ok(Some(self.dialect.assemble(&mut self.whole, event)))
    }

    /// The calls so far, and what their provider will want back with them.
    pub(super) fn calls(&self) -> ReplyCalls {
        let request = self.asker.request();
        let ReplyCalls { mut calls, native } = self.dialect.read_calls(&self.whole);
        call::give_ids(&mut calls, request.messages.len());
        // Providers insist on their reasoning only where tools are in play, and it is bulky to store.
        let in_play = !request.tools.is_empty() || !calls.is_empty();
        let mark = |kept| native::mark(self.dialect.profile().kind, kept);
        ReplyCalls { calls, native: native.filter(|_| in_play).map(mark) }
    }

    /// Reads to the end, and fails unless what came is a reply that may be used.
    pub(super) async fn finish(&mut self) -> Result<Reply, Failure> {
        while self.next().await?.is_some() {}
        let read = self.dialect.read_text(&self.whole).filter(|_| self.whole["error"].is_null());
        let read = read.ok_or_else(|| Failure::NotAReply(self.whole.to_string()))?;
        let mut reply = self.so_far();
        let limit = self.asker.limit().map(|limit| limit.max(size::LEAST_OUTPUT_LIMIT.into()));
        let used_the_limit =
            read.may_hide_a_cut && limit.is_some_and(|limit| read.usage.output_tokens >= limit);
        reply.truncated = is_cut_short(&read, !reply.tool_calls.is_empty())? || used_the_limit;
        if self.is_wrapped() {
            // The wrapper was ours, so no caller is given the text as it was written.
            reply.set_reasoning_apart();
            reply.as_written = None;
            reply.text = self.shape.unwrap_reply(reply.text);
        }
        Ok(reply)
    }

    pub(super) fn so_far(&self) -> Reply {
        let ReplyText { text, reasoning, usage, .. } =
            self.dialect.read_text(&self.whole).unwrap_or_default();
        let ReplyCalls { calls, native } = self.calls();
        let latency_ms = self.started.elapsed().as_millis() as u64;
        let mut reply =
            Reply { text, reasoning, usage, tool_calls: calls, native, latency_ms, ..Reply::default() };
        size::estimate_missing_usage(&mut reply, || size::likely_input_tokens(self.asker.request()));
        reply
    }
}

async fn send(
    route: &Route,
    dialect: &dyn Dialect,
    asker: &dyn Asker,
    shape: &mut Shape,
    streams: bool,
) -> Result<Response, Failure> {
    let post = |shape: &Shape| {
        let messages = shape.messages(&asker.request().messages);
        let asked = asker.prompt(route, &messages)?;
        let mut prompt = Prompt { format: shape.field().cloned(), limit: asker.limit(), streams, ..asked };
        let body = dialect.request(&mut prompt)?;
        prompt.settings.refuse_the_rest()?;
        Ok(route.post(route.server.url(&dialect.path(&route.name.model, streams)), &body))
    };
    shape.send(route, post).await
}

/// Whether a usable reply was cut short, by the reason that the model gives for stopping.
fn is_cut_short(reply: &ReplyText<'_>, has_calls: bool) -> Result<bool, Failure> {
    let ReplyText { stop, stop_detail, .. } = *reply;
    let reason = || if stop_detail.is_empty() { stop.to_owned() } else { format!("{stop}: {stop_detail}") };
    match dialect::ending(stop) {
        Some(Ending::CutShort) => Ok(true),
        Some(Ending::OffSchema) => Err(Failure::OffSchema),
        Some(Ending::Filtered) => Err(Failure::Refused(reason())),
        Some(Ending::WithheldCall) if !has_calls => Err(Failure::UnreadableCall(reason())),
        Some(Ending::Rejected) => Err(Failure::Rejected(reason())),
        Some(Ending::BrokeOff) => Err(Failure::NotAReply(format!("it ended as {}", reason()))),
        Some(Ending::WithheldCall) | None => Ok(false),
    }
}
