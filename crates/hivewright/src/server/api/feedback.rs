//! Feedback on tasks.

use axum::extract::{Path, State};
use axum::{Extension, Json};
use hivewright_core::case::{Case, CaseRecord, Split};
use hivewright_core::feedback::{self, Feedback, Signal};
use hivewright_core::text::checked;
use hivewright_core::{Score, TaskId};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::routes;

use crate::server::app::{AppState, Routes};
use crate::server::body::Body;
use crate::server::caller::Authenticated;
use crate::server::problem::JsonResult;

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(give_feedback)).routes(routes!(list_feedback))
}

/// At least one of these. More from the same token amends what it said before.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewFeedback {
    /// From 0.8 up, the task's answer becomes the expected one.
    #[schema(value_type = Option<f64>, minimum = 0, maximum = 1)]
    score: Option<Score>,
    comment: Option<String>,
    /// The right answer.
    expected: Option<String>,
    /// What the user did with the answer.
    signal: Option<Signal>,
    /// The answer as the user edited it. It scores the share that they kept, and is not stored.
    edited: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct Recorded {
    task: TaskId,
    skill: String,
    /// The case that it made, if it made one, and the side that this is on.
    #[schema(value_type = Option<CaseRecord>)]
    case: Option<Case>,
    split: Option<Split>,
    /// Why `expected` is doubtful, if it is. It is stored all the same.
    warnings: Vec<String>,
}

/// Rate or correct a task's answer.
#[utoipa::path(post, path = "/api/v1/tasks/{id}/feedback", tag = "feedback", security(("token" = ["submitter"])),
    request_body = NewFeedback,
    responses((status = 200, description = "It is stored", body = Recorded)))]
async fn give_feedback(
    State(app): AppState,
    Extension(caller): Authenticated,
    Path(id): Path<TaskId>,
    Body(new): Body<NewFeedback>,
) -> JsonResult<Recorded> {
    let task = app.recorder.task(&id).await?;
    checked("the edited answer", new.edited.as_deref().unwrap_or_default())?;
    let kept =
        new.edited.map(|edited| feedback::kept(task.work.output.as_deref().unwrap_or_default(), &edited));
    let is_correction = new.expected.is_some();
    let feedback = Feedback {
        score: new.score,
        comment: new.comment,
        expected: new.expected,
        implied: kept.or(new.signal.map(Signal::score)),
        untrusted: caller.role < app.config.server.trusted_role,
    };
    let case = app.store.add_feedback(&task, feedback.checked()?, &caller.actor()).await?;
    let warnings = match case.as_ref().filter(|_| is_correction) {
        Some(case) => app.store.feedback_warnings(&task.skill, case).await?,
        None => Vec::new(),
    };
    Ok(Json(Recorded {
        task: task.id,
        skill: task.skill,
        split: case.as_ref().map(Case::split),
        case,
        warnings,
    }))
}

/// Show what was said of a task, the latest first.
#[utoipa::path(get, path = "/api/v1/tasks/{id}/feedback", tag = "feedback", security(("token" = ["viewer"])),
    responses((status = 200, description = "One entry for each actor", body = Vec<Object>)))]
async fn list_feedback(State(app): AppState, Path(id): Path<TaskId>) -> JsonResult<Vec<Feedback>> {
    Ok(Json(app.store.feedback(&app.recorder.task(&id).await?.id).await?))
}
