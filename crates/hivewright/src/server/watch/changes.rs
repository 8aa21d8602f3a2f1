//! What a person can have the Supervisor do. Each route does what the `watch` command of the same name does.

use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::{Extension, Json};
use hivewright_core::Digest;
use hivewright_supervisor::{ActionRun, Detail, Error, Record};
use serde::Deserialize;
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::reads::found;
use crate::server::app::{AppState, Routes};
use crate::server::body::Body;
use crate::server::caller::Authenticated;
use crate::server::problem::{JsonResult, Problem};

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(run_runbook))
        .routes(routes!(cancel_action))
        .routes(routes!(reset_runbook))
        .routes(routes!(forget_workflow))
}

/// Of something that exists, a refusal is about the state that it is in.
fn allowed<T>(result: Result<T, Error>) -> JsonResult<T> {
    result.map(Json).map_err(|error| match error {
        Error::Invalid(why) => Problem::new(StatusCode::CONFLICT, why),
        other => other.into(),
    })
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct RunbookRequest {
    runbook: String,
    /// Do nothing, and answer 409, unless the runbook's plan still has this hash.
    if_plan: Option<Digest>,
}

/// Have a runbook carried out for an incident. One of high risk still waits for an approval.
#[utoipa::path(post, path = "/api/v1/watch/incidents/{id}/run", tag = "watch", security(("token" = ["admin"])),
    request_body = RunbookRequest,
    responses((status = 200, description = "The action", body = Object)))]
async fn run_runbook(
    State(app): AppState,
    Extension(caller): Authenticated,
    Path(id): Path<String>,
    Body(RunbookRequest { runbook, if_plan }, _room): Body<RunbookRequest>,
) -> JsonResult<ActionRun> {
    let supervisor = &app.watch.supervisor;
    let Json(incident) = found(supervisor.incident(&id).await)?;
    allowed(supervisor.request_as_seen(&runbook, if_plan.as_ref(), &incident, &caller.actor()).await)
}

/// Withdraw an action that has not begun.
#[utoipa::path(post, path = "/api/v1/watch/actions/{id}/cancel", tag = "watch", security(("token" = ["approver"])),
    responses((status = 200, description = "The action", body = Object)))]
async fn cancel_action(
    State(app): AppState,
    Extension(caller): Authenticated,
    Path(id): Path<String>,
) -> JsonResult<ActionRun> {
    let Json(action) = found(app.watch.supervisor.action(&id).await)?;
    allowed(app.watch.supervisor.cancel(&action.id, &caller.actor()).await)
}

/// Close a runbook's breaker.
#[utoipa::path(post, path = "/api/v1/watch/runbooks/{name}/reset", tag = "watch", security(("token" = ["admin"])),
    responses((status = 200, description = "Its record", body = Object)))]
async fn reset_runbook(
    State(app): AppState,
    Extension(caller): Authenticated,
    Path(name): Path<String>,
) -> JsonResult<Record> {
    found(app.watch.supervisor.reset_breaker(&name, &caller.actor()).await)
}

/// Resolve a workflow's incidents, and expect nothing of it until it is next heard from.
#[utoipa::path(post, path = "/api/v1/watch/workflows/{name}/forget", tag = "watch", security(("token" = ["approver"])),
    responses((status = 200, description = "The workflow", body = Object)))]
async fn forget_workflow(
    State(app): AppState,
    Extension(caller): Authenticated,
    Path(name): Path<String>,
) -> JsonResult<Detail> {
    let supervisor = &app.watch.supervisor;
    found(async { supervisor.forget(&name, &caller.actor()).await.and(supervisor.detail(&name).await) }.await)
}
