//! Feedback on tasks, and on episodes.

use axum::extract::{Path, Query, State};
use axum::{Extension, Json};
use hivewright_core::case::{Case, CaseRecord, Split};
use hivewright_core::feedback::{self, Feedback, Signal};
use hivewright_core::task::Task;
use hivewright_core::text::checked;
use hivewright_core::{Invalid, Score, TaskId};
use hivewright_store::UndoneCase;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use crate::server::app::{App, AppState, Routes};
use crate::server::body::Body;
use crate::server::caller::{Authenticated, Caller};
use crate::server::problem::{JsonResult, Problem};

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(give_feedback))
        .routes(routes!(list_feedback))
        .routes(routes!(withdraw_feedback))
        .routes(routes!(rate_episode))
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

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Whose {
    /// The name of the token that made the episode's calls, if it is not this one.
    submitter: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct RecordedForEpisode {
    episode: String,
    /// How many of its calls have ended, and are covered.
    calls: usize,
    /// About the last of them.
    #[serde(flatten)]
    last: Recorded,
}

impl NewFeedback {
    fn on(self, task: &Task, app: &App, caller: &Caller) -> Result<Feedback, Invalid> {
        checked("the edited answer", self.edited.as_deref().unwrap_or_default())?;
        let answer = task.work.output.as_deref().unwrap_or_default();
        let kept = self.edited.map(|edited| feedback::kept(answer, &edited));
        let feedback = Feedback {
            score: self.score,
            comment: self.comment,
            expected: self.expected,
            implied: kept.or(self.signal.map(Signal::score)),
            untrusted: caller.role < app.config.server.trusted_role,
        };
        feedback.checked()
    }
}

impl Recorded {
    async fn new(app: &App, task: Task, case: Option<Case>, is_correction: bool) -> Result<Self, Problem> {
        let warnings = match case.as_ref().filter(|_| is_correction) {
            Some(case) => app.store.feedback_warnings(&task.skill, case).await?,
            None => Vec::new(),
        };
        Ok(Self { task: task.id, skill: task.skill, split: case.as_ref().map(Case::split), case, warnings })
    }
}

/// Rate or correct a task's answer.
#[utoipa::path(post, path = "/api/v1/tasks/{id}/feedback", tag = "feedback", security(("token" = ["submitter"])),
    request_body = NewFeedback,
    responses((status = 200, description = "It is stored", body = Recorded)))]
async fn give_feedback(
    State(app): AppState,
    Extension(caller): Authenticated,
    Path(id): Path<TaskId>,
    Body(new, _room): Body<NewFeedback>,
) -> JsonResult<Recorded> {
    let task = app.recorder.task(&id).await?;
    let is_correction = new.expected.is_some();
    let case = app.store.add_feedback(&task, new.on(&task, &app, &caller)?, &caller.actor()).await?;
    Recorded::new(&app, task, case, is_correction).await.map(Json)
}

/// Rate a conversation or an agent's run as a whole.
///
/// The id is what its calls sent as `x-hivewright-episode`. `expected` and `edited` are about its last answer.
#[utoipa::path(post, path = "/api/v1/episodes/{id}/feedback", tag = "feedback", security(("token" = ["submitter"])),
    params(Whose), request_body = NewFeedback,
    responses((status = 200, description = "It is stored", body = RecordedForEpisode)))]
async fn rate_episode(
    State(app): AppState,
    Extension(caller): Authenticated,
    Path(episode): Path<String>,
    Query(Whose { submitter }): Query<Whose>,
    Body(new, _room): Body<NewFeedback>,
) -> JsonResult<RecordedForEpisode> {
    app.recorder.catch_up().await?;
    let last = app.store.last_call(submitter.as_ref().unwrap_or(&caller.name), &episode).await?;
    let is_correction = new.expected.is_some();
    let rated = app.store.add_episode_feedback(&last, new.on(&last, &app, &caller)?, &caller.actor()).await?;
    let last = Recorded::new(&app, last, rated.case, is_correction).await?;
    Ok(Json(RecordedForEpisode { episode, calls: rated.calls, last }))
}

#[derive(Serialize, ToSchema)]
struct Withdrawn {
    task: TaskId,
    case: UndoneCase,
}

/// Take back all that this token has said of a task, and what that did to a case.
#[utoipa::path(delete, path = "/api/v1/tasks/{id}/feedback", tag = "feedback", security(("token" = ["submitter"])),
    responses((status = 200, description = "It is gone", body = Withdrawn)))]
async fn withdraw_feedback(
    State(app): AppState,
    Extension(caller): Authenticated,
    Path(task): Path<TaskId>,
) -> JsonResult<Withdrawn> {
    let case = app.store.withdraw_feedback(&task, &caller.actor()).await?;
    Ok(Json(Withdrawn { task, case }))
}

/// Show what was said of a task, the latest first.
#[utoipa::path(get, path = "/api/v1/tasks/{id}/feedback", tag = "feedback", security(("token" = ["viewer"])),
    responses((status = 200, description = "One entry for each actor", body = Vec<Object>)))]
async fn list_feedback(State(app): AppState, Path(id): Path<TaskId>) -> JsonResult<Vec<Feedback>> {
    Ok(Json(app.store.feedback(&app.recorder.task(&id).await?.id).await?))
}
