//! Long work on a skill or a candidate: starting it, following it and cancelling it.

use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::{Extension, Json};
use hivewright_colony::evolution::Series;
use hivewright_core::lifecycle::{CandidateState, Expected};
use hivewright_core::student::{USUAL_AGREEMENT, check_agreement};
use hivewright_core::{CandidateId, Invalid, OperationId, invalid};
use hivewright_store::{Operation, OperationKind};
use serde::Deserialize;
use serde_json::{Value, json};
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::skills::{self, SkillContent};
use crate::server::app::{App, AppState, Routes};
use crate::server::body::Body;
use crate::server::caller::{Authenticated, Caller};
use crate::server::problem::{JsonResult, Problem, WithStatus};

const MOST_LISTED: u32 = 100;

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(evolve))
        .routes(routes!(evaluate))
        .routes(routes!(distill))
        .routes(routes!(compare_edit))
        .routes(routes!(replay))
        .routes(routes!(list_operations))
        .routes(routes!(show_operation))
        .routes(routes!(cancel_operation))
}

#[derive(Deserialize, ToSchema)]
struct IfVersion {
    /// Start nothing, and answer 409, unless this is still the live version.
    if_version: Option<u32>,
}

async fn on_skill(
    app: &App,
    (kind, arguments): (OperationKind, Value),
    name: &str,
    version: Option<u32>,
    caller: &Caller,
) -> WithStatus<Operation> {
    let live = skills::live_as_seen(app, name, version).await?;
    let queued = app.store.queue_operation_with(kind, &live.name, &arguments, &caller.actor()).await?;
    Ok((StatusCode::ACCEPTED, Json(queued)))
}

#[derive(Deserialize, ToSchema)]
struct EvolveRequest {
    /// Run this many rounds, each building on the last. The result is the best one's report, with `rounds`.
    #[schema(minimum = 1, maximum = 1000)]
    rounds: Option<u16>,
    /// The most model calls in all. It may lower the installation's budget for those rounds, and never raise it.
    #[schema(minimum = 1)]
    max_calls: Option<u64>,
    /// Start nothing, and answer 409, unless this is still the live version.
    if_version: Option<u32>,
}

impl EvolveRequest {
    /// Null for one round on the usual budget.
    fn arguments(&self, calls_a_round: Option<u64>) -> Result<Value, Invalid> {
        if self.rounds.is_none() && self.max_calls.is_none() {
            return Ok(Value::Null);
        }
        let rounds = self.rounds.unwrap_or(1);
        if !(1..=Series::MOST_ROUNDS).contains(&rounds) {
            return Err(invalid!("rounds is from 1 to {}, not {rounds}", Series::MOST_ROUNDS));
        }
        if self.max_calls == Some(0) {
            return Err(invalid!("max_calls is 1 or more, not 0"));
        }
        let allowed = calls_a_round.map_or(u64::MAX, |calls| calls.saturating_mul(rounds.into()));
        Ok(json!({ "rounds": rounds, "max_calls": self.max_calls.map(|calls| calls.min(allowed)) }))
    }
}

/// Search for a better version, and test it on held-out cases.
#[utoipa::path(post, path = "/api/v1/skills/{name}/evolve", tag = "skills", security(("token" = ["approver"])),
    request_body = Option<EvolveRequest>,
    responses((status = 202, description = "The operation, to be polled", body = Operation)))]
async fn evolve(
    State(app): AppState,
    Extension(caller): Authenticated,
    Path(name): Path<String>,
    Body(asked, _room): Body<EvolveRequest>,
) -> WithStatus<Operation> {
    let arguments = asked.arguments(app.config.budgets.evolution.calls)?;
    on_skill(&app, (OperationKind::Evolve, arguments), &name, asked.if_version, &caller).await
}

/// Score the live version on the cases that no search has seen.
#[utoipa::path(post, path = "/api/v1/skills/{name}/eval", tag = "skills", security(("token" = ["approver"])),
    request_body = Option<IfVersion>,
    responses((status = 202, description = "The operation, to be polled", body = Operation)))]
async fn evaluate(
    State(app): AppState,
    Extension(caller): Authenticated,
    Path(name): Path<String>,
    Body(IfVersion { if_version }, _room): Body<IfVersion>,
) -> WithStatus<Operation> {
    on_skill(&app, (OperationKind::Eval, Value::Null), &name, if_version, &caller).await
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Distillation {
    /// The share of the student's answers that must agree with the labels, or else with the model.
    #[schema(default = json!(USUAL_AGREEMENT))]
    agreement: Option<f64>,
    /// Start nothing, and answer 409, unless this is still the live version.
    if_version: Option<u32>,
}

/// Fit a student, and test it on held-out rows.
#[utoipa::path(post, path = "/api/v1/skills/{name}/distill", tag = "skills", security(("token" = ["approver"])),
    request_body = Option<Distillation>,
    responses((status = 202, description = "The operation, to be polled", body = Operation)))]
async fn distill(
    State(app): AppState,
    Extension(caller): Authenticated,
    Path(name): Path<String>,
    Body(Distillation { agreement, if_version }, _room): Body<Distillation>,
) -> WithStatus<Operation> {
    let agreement = agreement.unwrap_or(USUAL_AGREEMENT);
    check_agreement(agreement)?;
    on_skill(&app, (OperationKind::Distill, json!({ "agreement": agreement })), &name, if_version, &caller)
        .await
}

/// Save an edit as a candidate, and score it beside the live version on up to 200 search cases.
#[utoipa::path(post, path = "/api/v1/skills/{name}/compare", tag = "skills", security(("token" = ["approver"])),
    request_body = SkillContent,
    responses((status = 202, description = "The operation, whose subject is the candidate", body = Operation)))]
async fn compare_edit(
    State(app): AppState,
    Extension(caller): Authenticated,
    Path(name): Path<String>,
    Body(content, _room): Body<SkillContent>,
) -> WithStatus<Operation> {
    let id = content.propose(&app, name, &caller).await?;
    let queued = app.store.queue_operation(OperationKind::Compare, id.as_str(), &caller.actor()).await?;
    Ok((StatusCode::ACCEPTED, Json(queued)))
}

#[derive(Deserialize, ToSchema)]
struct IfUnchanged {
    /// Start nothing, and answer 409, unless the candidate is still in this state.
    if_state: Option<CandidateState>,
    /// Start nothing, and answer 409, unless this is still the live version.
    if_version: Option<u32>,
}

/// Run a candidate beside the live version on held-out cases.
#[utoipa::path(post, path = "/api/v1/candidates/{id}/replay", tag = "candidates", security(("token" = ["approver"])),
    request_body = Option<IfUnchanged>,
    responses((status = 202, description = "The operation, to be polled", body = Operation)))]
async fn replay(
    State(app): AppState,
    Extension(caller): Authenticated,
    Path(id): Path<CandidateId>,
    Body(IfUnchanged { if_state, if_version }, _room): Body<IfUnchanged>,
) -> WithStatus<Operation> {
    app.store.candidate_as_expected(&id, Expected { state: if_state, version: if_version }).await?;
    let queued = app.store.queue_operation(OperationKind::Replay, id.as_str(), &caller.actor()).await?;
    Ok((StatusCode::ACCEPTED, Json(queued)))
}

/// List the last week's operations on a skill and its candidates, newest first.
#[utoipa::path(get, path = "/api/v1/skills/{name}/operations", tag = "skills", security(("token" = ["viewer"])),
    responses((status = 200, description = "The latest 100", body = Vec<Operation>)))]
async fn list_operations(State(app): AppState, Path(name): Path<String>) -> JsonResult<Vec<Operation>> {
    Ok(Json(app.store.operations_on(&skills::live(&app, &name).await?.name, MOST_LISTED).await?))
}

/// Show an operation's progress, or its result.
#[utoipa::path(get, path = "/api/v1/operations/{id}", tag = "status", security(("token" = ["viewer"])),
    responses((status = 200, description = "With its progress, and its result once it has one", body = Operation)))]
async fn show_operation(State(app): AppState, Path(id): Path<OperationId>) -> JsonResult<Operation> {
    Ok(Json(app.store.operation(&id).await?))
}

/// Stop an operation. The replies that an evolution or a replay has paid for are kept for the next.
#[utoipa::path(post, path = "/api/v1/operations/{id}/cancel", tag = "status", security(("token" = ["approver"])),
    responses((status = 200, description = "It is cancelled", body = Operation)))]
async fn cancel_operation(
    State(app): AppState,
    Extension(caller): Authenticated,
    Path(id): Path<OperationId>,
) -> JsonResult<Operation> {
    app.colony.operations().cancel(&id, &caller.actor()).await.map(Json).map_err(Problem::conflict)
}
