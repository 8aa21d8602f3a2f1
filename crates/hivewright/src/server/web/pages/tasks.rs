//! Starting, finding and following tasks.

use axum::Extension;
use axum::extract::{Path, Query, State};
use hivewright_core::TaskId;
use minijinja::context;
use serde::Deserialize;

use super::listing::{ListAddress, first};
use super::{preview, skills, trace};
use crate::server::app::AppState;
use crate::server::caller::Authenticated;
use crate::server::web::layout::{PageResult, View};

/// The entries of a trajectory that a page shows.
const MOST_ENTRIES: u32 = 400;

pub(super) async fn start(State(app): AppState, Query(asked): Query<ListAddress>) -> PageResult {
    Ok(View("start.html", context! { skills => skills::catalogue(&app).await?, asked }))
}

pub(super) async fn list(State(app): AppState, Query(asked): Query<ListAddress>) -> PageResult {
    let page = app.store.list_tasks(&asked.query(&["skill", "status"])?).await?;
    let scores = app.store.scores(&page.items).await?;
    Ok(View("tasks.html", context! { page, asked, scores, skills => app.store.live_versions().await? }))
}

#[derive(Deserialize)]
pub(super) struct FileQuery {
    /// The deliverable to preview; by default, the first.
    file: Option<String>,
}

pub(super) async fn show(
    State(app): AppState,
    Extension(caller): Authenticated,
    Path(id): Path<TaskId>,
    Query(query): Query<FileQuery>,
) -> PageResult {
    let task = app.store.task(&id).await?;
    let (entries, is_cut) = first(app.store.timed_trajectory(&id, MOST_ENTRIES + 1).await?, MOST_ENTRIES);
    let file = query.file.as_ref().or(task.work.files.keys().next());
    Ok(View(
        "task.html",
        context! {
            plans => trace::plans(&task, &entries),
            timeline => trace::timeline(&task, &entries),
            preview => preview::of(&app.store, &task, file).await?,
            score => app.store.scores(std::slice::from_ref(&task)).await?.remove(&id),
            feedback => app.store.feedback(&id).await?,
            said => app.store.feedback_by(&id, &caller.actor()).await?,
            input => task.brief.input,
            asked => app.store.task_approvals(&id).await?,
            is_cut,
            has_ended => task.status.has_ended(),
            entries,
            task,
        },
    ))
}
