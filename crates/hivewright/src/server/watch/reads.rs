//! What the Supervisor knows. Each route gives what the `watch` command of the same name gives.

use axum::Json;
use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use hivewright_supervisor::event::Health;
use hivewright_supervisor::{ActionRun, Detail, Error, Incident, Overview, RunbookStatus, WorkflowStatus};
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::routes;

use crate::server::app::{AppState, Routes};
use crate::server::paging::page_size;
use crate::server::problem::{JsonResult, Problem};

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(watch_overview))
        .routes(routes!(list_workflows))
        .routes(routes!(show_workflow))
        .routes(routes!(list_watch_incidents))
        .routes(routes!(show_watch_incident))
        .routes(routes!(list_actions))
        .routes(routes!(show_action))
        .routes(routes!(list_runbooks))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct LimitQuery {
    #[param(minimum = 1, maximum = 500, default = 50)]
    limit: Option<u32>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct HealthFilter {
    #[param(value_type = Option<String>, pattern = "^(healthy|progressing|degraded)$")]
    health: Option<Health>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct EndedFilter {
    /// List those that have ended too, after the open ones.
    all: Option<bool>,
}

/// All that can be wrong with a request for one thing is that there is no such thing.
pub(super) fn found<T>(result: Result<T, Error>) -> JsonResult<T> {
    result.map(Json).map_err(|error| match error {
        Error::Invalid(why) => Problem::new(StatusCode::NOT_FOUND, why),
        other => other.into(),
    })
}

/// Count the workflows, and list the most pressing of them with the open incidents and actions.
#[utoipa::path(get, path = "/api/v1/watch", tag = "watch", security(("token" = ["viewer"])),
    params(LimitQuery),
    responses((status = 200, description = "`counts`, `workflows`, `incidents` and `actions`", body = Object)))]
async fn watch_overview(State(app): AppState, Query(size): Query<LimitQuery>) -> JsonResult<Overview> {
    Ok(Json(app.watch.supervisor.overview(page_size(size.limit)?).await?))
}

/// List the workflows that changed last, the degraded first.
#[utoipa::path(get, path = "/api/v1/watch/workflows", tag = "watch", security(("token" = ["viewer"])),
    params(HealthFilter, LimitQuery),
    responses((status = 200, description = "Each with its `name`, `state`, `health` and `reason`", body = Vec<Object>)))]
async fn list_workflows(
    State(app): AppState,
    Query(filter): Query<HealthFilter>,
    Query(size): Query<LimitQuery>,
) -> JsonResult<Vec<WorkflowStatus>> {
    Ok(Json(app.watch.supervisor.workflows(filter.health, page_size(size.limit)?).await?))
}

/// Show a workflow with its runs, its graph and its incidents.
#[utoipa::path(get, path = "/api/v1/watch/workflows/{name}", tag = "watch", security(("token" = ["viewer"])),
    params(("name" = String, Path, description = "With each `/` written as `%2F`")),
    responses((status = 200, description = "The workflow", body = Object)))]
async fn show_workflow(State(app): AppState, Path(name): Path<String>) -> JsonResult<Detail> {
    found(app.watch.supervisor.detail(&name).await)
}

/// List the incidents that changed last, each effect just after its cause.
#[utoipa::path(get, path = "/api/v1/watch/incidents", tag = "watch", security(("token" = ["viewer"])),
    params(EndedFilter, LimitQuery),
    responses((status = 200, description = "Each with its `evidence` and `recommendation`", body = Vec<Object>)))]
async fn list_watch_incidents(
    State(app): AppState,
    Query(ended): Query<EndedFilter>,
    Query(size): Query<LimitQuery>,
) -> JsonResult<Vec<Incident>> {
    Ok(Json(app.watch.supervisor.incidents(ended.all.unwrap_or(false), page_size(size.limit)?).await?))
}

/// Show a workflow's incident.
#[utoipa::path(get, path = "/api/v1/watch/incidents/{id}", tag = "watch", security(("token" = ["viewer"])),
    responses((status = 200, description = "The incident", body = Object)))]
async fn show_watch_incident(State(app): AppState, Path(id): Path<String>) -> JsonResult<Incident> {
    found(app.watch.supervisor.incident(&id).await)
}

/// List the actions that changed last. One that waits has an `approval`, which `/api/v1/approvals` answers.
#[utoipa::path(get, path = "/api/v1/watch/actions", tag = "watch", security(("token" = ["viewer"])),
    params(EndedFilter, LimitQuery),
    responses((status = 200, description = "Each with its `plan`, `impact`, `phase` and `log`", body = Vec<Object>)))]
async fn list_actions(
    State(app): AppState,
    Query(ended): Query<EndedFilter>,
    Query(size): Query<LimitQuery>,
) -> JsonResult<Vec<ActionRun>> {
    Ok(Json(app.watch.supervisor.actions(ended.all.unwrap_or(false), page_size(size.limit)?).await?))
}

/// Show an action.
#[utoipa::path(get, path = "/api/v1/watch/actions/{id}", tag = "watch", security(("token" = ["viewer"])),
    responses((status = 200, description = "The action", body = Object)))]
async fn show_action(State(app): AppState, Path(id): Path<String>) -> JsonResult<ActionRun> {
    found(app.watch.supervisor.action(&id).await)
}

/// List the runbooks, the one with the best record first.
#[utoipa::path(get, path = "/api/v1/watch/runbooks", tag = "watch", security(("token" = ["viewer"])),
    responses((status = 200, description = "Each with its steps and its `record`", body = Vec<Object>)))]
async fn list_runbooks(State(app): AppState) -> JsonResult<Vec<RunbookStatus>> {
    Ok(Json(app.watch.supervisor.runbooks().await?))
}
