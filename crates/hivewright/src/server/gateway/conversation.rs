//! Answering a request in any of the three protocols, whole or as a stream.

use std::convert::Infallible;
use std::sync::Arc;

use axum::Json;
use axum::extract::Request;
use axum::http::StatusCode;
use axum::response::sse::KeepAlive;
use axum::response::{IntoResponse, Response, Sse};
use futures::future::Either;
use futures::{StreamExt, stream};
use hivewright_colony::{Chat, Exchange};
use serde_json::json;
use tokio::sync::mpsc;

use super::protocol::{Protocol, ReplyWriter};
use super::reply::{Envelope, UnsentReply};
use super::{address, forward, request};
use crate::server::admission::Room;
use crate::server::app::App;
use crate::server::body::{self, Kind};
use crate::server::caller::Caller;
use crate::server::episode;
use crate::server::problem::Problem;

/// Chunks that may wait for a slow reader before the upstream is made to wait too.
const CHUNKS_BUFFERED: usize = 32;

pub(in crate::server) enum Received {
    ForSkill(Box<Chat>, Box<ReplyWriter>, Room),
    /// It was for another model, whose provider has begun to answer.
    Forwarded(Box<Response>),
}

pub(in crate::server) async fn receive(
    app: &App,
    protocol: Protocol,
    request: Request,
) -> Result<Received, Problem> {
    let (parts, sent) = request.into_parts();
    let (bytes, mut room) = body::receive(app, &parts.headers, sent, Kind::CONVERSATION).await?;
    let selected = address::skill(parts.uri.path());
    if selected.is_none()
        && app.passthrough.is_some()
        && Box::pin(forward::is_for_provider(app, &bytes)).await
    {
        return Box::pin(forward::send(app, &parts, bytes, room))
            .await
            .map(Box::new)
            .map(Received::Forwarded);
    }
    room.grow_for_values(&bytes)?;
    let caller = parts.extensions.get::<Caller>();
    let caller = caller.ok_or_else(|| Problem::new(StatusCode::UNAUTHORIZED, "the gateway needs a token"))?;
    let (asked, writer) = request::read(protocol, &bytes, selected.as_deref())?;
    let chat = asked.for_skill(caller, episode::of(&parts.headers)?)?;
    Ok(Received::ForSkill(chat.into(), writer.into(), room))
}

pub(in crate::server) async fn respond(app: &Arc<App>, received: Received) -> Result<Response, Problem> {
    let (mut writer, answered, chunks) = match received {
        Received::Forwarded(response) => return Ok(*response),
        Received::ForSkill(mut chat, writer, room) => {
            let (sink, chunks) =
                (chat.body["stream"] == true).then(|| mpsc::channel(CHUNKS_BUFFERED)).unzip();
            chat.sink = sink;
            chat.keeps_media = app.keeps_media;
            let held = (app.reserve_slot()?, room);
            let own = app.clone();
            // It goes on if the client hangs up, so that what was paid for is recorded.
            (writer, app.pool.requests.spawn(async move { (answer(&own, chat).await, held).0 }), chunks)
        }
    };
    let unsent =
        async { answered.await.map_err(|error| Problem::new(StatusCode::INTERNAL_SERVER_ERROR, error))? };
    let Some(mut chunks) = chunks else { return writer.whole(unsent.await?) };
    // The status waits for the first chunk, so that a failure before it is an HTTP error.
    let Some(first) = chunks.recv().await else { return Ok(writer.at_once(unsent.await?)) };
    let chunks = stream::iter([first]).chain(stream::poll_fn(move |context| chunks.poll_recv(context)));
    let all = chunks.map(Either::Left).chain(stream::once(unsent).map(Either::Right)).flat_map(move |next| {
        stream::iter(match next {
            Either::Left(chunk) => writer.chunk(&chunk),
            Either::Right(rest) => writer.end(rest),
        })
    });
    Ok(Sse::new(all.map(Ok::<_, Infallible>)).keep_alive(KeepAlive::default()).into_response())
}

async fn answer(app: &App, chat: Box<Chat>) -> Result<UnsentReply, Problem> {
    let Exchange { task, answer, was_queued } = app
        .colony
        .gateway()
        .chat(chat, &app.recorder, app.pool.cut_off.cancelled())
        .await
        .map_err(Problem::at_gateway)?;
    if !was_queued {
        app.record_finished(&task);
    }
    let envelope = Envelope { id: task.id.as_str(), model: &task.model, created_at: task.created_at };
    let unsent = answer.map_err(Problem::at_gateway).and_then(|answer| UnsentReply::new(&envelope, answer));
    unsent.map_err(|mut problem| {
        problem.is_final |= was_queued;
        problem.detail += &format!(" ({})", task.id);
        problem
    })
}

pub(super) async fn count_tokens(app: &App, request: Request) -> Result<Response, Problem> {
    match receive(app, Protocol::Messages, request).await? {
        Received::Forwarded(response) => Ok(*response),
        Received::ForSkill(chat, _, _room) => {
            let tokens =
                app.colony.gateway().estimate_input_tokens(&chat).await.map_err(Problem::at_gateway)?;
            Ok(Json(json!({ "input_tokens": tokens })).into_response())
        }
    }
}
