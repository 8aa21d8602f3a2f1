//! The gateway: OpenAI's Chat Completions, with a skill in place of a model.

pub(crate) mod private;
mod protocol;
mod reply;
mod request;

use std::collections::BTreeMap;
use std::convert::Infallible;

use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, State};
use axum::http::StatusCode;
use axum::response::sse::KeepAlive;
use axum::response::{IntoResponse, Response, Sse};
use axum::{Extension, Json};
use futures::future::Either;
use futures::{StreamExt, stream};
use hivewright_colony::{Chat, Error, Exchange};
use serde_json::{Value, json};
use tokio::sync::mpsc;
use utoipa_axum::routes;

use self::protocol::{Protocol, Stream};
use self::reply::{Envelope, UnsentReply};
use self::request::MAX_REQUEST_BYTES;
use super::app::{App, AppState, Routes};
use super::caller::Authenticated;
use super::problem::{JsonResult, Problem};

/// Chunks that may wait for a slow reader before the upstream is made to wait too.
const CHUNKS_BUFFERED: usize = 32;

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(complete_chat))
        .layer(DefaultBodyLimit::max(MAX_REQUEST_BYTES))
        .routes(routes!(list_skill_models))
}

/// The skills, as models.
#[utoipa::path(get, path = "/v1/models", tag = "gateway", security(("token" = ["viewer"])),
    responses((status = 200, description = "OpenAI's list of models", body = Object)))]
async fn list_skill_models(State(app): AppState) -> JsonResult<Value> {
    let bundled = app.colony.library().listed(&app.store).await?;
    let bundled = bundled.into_iter().map(|skill| (skill.name.clone(), 0));
    let stored =
        app.store.live_versions().await?.into_iter().map(|live| (live.name, live.created_at.as_second()));
    let skills: BTreeMap<String, i64> = bundled.chain(stored).collect();
    let model = |(name, created)| json!({ "id": format!("skill/{name}"), "object": "model", "created": created, "owned_by": "hivewright" });
    Ok(Json(json!({ "object": "list", "data": skills.into_iter().map(model).collect::<Value>() })))
}

/// Answer a conversation with a skill.
///
/// The reply's `id` is the task's, to which feedback is posted. `user` keeps an end user on one arm of a canary.
#[utoipa::path(post, path = "/v1/chat/completions", tag = "gateway", security(("token" = ["submitter"])),
    request_body = request::ChatRequest,
    responses((status = 200, description = "OpenAI's completion, or its chunks", content((Object = "application/json"), ("text/event-stream")))))]
async fn complete_chat(
    State(app): AppState,
    Extension(caller): Authenticated,
    body: Bytes,
) -> Result<Response, Problem> {
    let protocol = Protocol::Chat;
    let mut chat = request::read(protocol, &body)?.for_skill(&caller)?;
    drop(body);
    let mut events = Stream::new(protocol, &chat.body);
    let (sink, chunks) = (chat.body["stream"] == true).then(|| mpsc::channel(CHUNKS_BUFFERED)).unzip();
    chat.sink = sink;
    // It goes on if the client hangs up, so that what was paid for is recorded.
    let slot = app.reserve_slot()?;
    let own = app.clone();
    let answered = app.pool.work.spawn(async move { (answer(&own, chat).await, slot).0 });
    let unsent =
        async { answered.await.map_err(|error| Problem::new(StatusCode::INTERNAL_SERVER_ERROR, error))? };
    let Some(mut chunks) = chunks else { return Ok(Json(protocol.whole(unsent.await?)).into_response()) };
    // The status waits for the first chunk, so that a failure before it is an HTTP error.
    let Some(first) = chunks.recv().await else { return Ok(events.at_once(unsent.await?)) };
    let chunks = stream::iter([first]).chain(stream::poll_fn(move |context| chunks.poll_recv(context)));
    let all = chunks.map(Either::Left).chain(stream::once(unsent).map(Either::Right)).flat_map(move |next| {
        stream::iter(match next {
            Either::Left(chunk) => events.chunk(&chunk),
            Either::Right(rest) => events.end(rest),
        })
    });
    Ok(Sse::new(all.map(Ok::<_, Infallible>)).keep_alive(KeepAlive::default()).into_response())
}

async fn answer(app: &App, chat: Chat) -> Result<UnsentReply, Problem> {
    let Exchange { task, answer, was_queued } =
        app.colony.gateway().chat(chat, &app.recorder).await.map_err(|error| match error {
            Error::Invalid(why) => Problem::new(StatusCode::BAD_REQUEST, why),
            other => other.into(),
        })?;
    if !was_queued {
        app.record_finished(&task);
    }
    let envelope = Envelope { id: task.id.as_str(), model: &task.model, created_at: task.created_at };
    answer.map(|answer| UnsentReply::new(&envelope, answer)).map_err(|error| {
        let mut problem = Problem::from(error);
        problem.is_final = was_queued;
        problem.detail += &format!(" ({})", task.id);
        problem
    })
}
