//! Rating answers one after another.

use axum::Extension;
use axum::extract::{Query, State};
use hivewright_core::TaskId;
use hivewright_core::feedback::{APPROVING_SCORE, Feedback};
use minijinja::context;
use serde::Deserialize;

use super::listing::{ListAddress, given};
use crate::server::app::AppState;
use crate::server::caller::Authenticated;
use crate::server::web::layout::{PageResult, View};

#[derive(Deserialize)]
pub(super) struct Last {
    /// The answer that was rated last, or whose rating was taken back.
    task: Option<TaskId>,
}

/// A poor rating is followed by the chance to say what would have been right.
fn is_complete(said: &Feedback) -> bool {
    said.expected.is_some()
        || said.score.is_some_and(|score| said.comment.is_some() || score.get() >= APPROVING_SCORE)
}

pub(super) async fn show(
    State(app): AppState,
    Extension(caller): Authenticated,
    Query(asked): Query<ListAddress>,
    Query(last): Query<Last>,
) -> PageResult {
    let (last, said) = match last.task {
        Some(id) => (Some(app.store.task(&id).await?), app.store.feedback_by(&id, &caller.actor()).await?),
        None => (None, None),
    };
    let mut page = app.store.next_to_rate(given(&asked.skill), asked.after()?).await?;
    let stays = last.is_some() && !said.as_ref().is_some_and(is_complete);
    let task = if stays { last.clone() } else { page.items.pop() };
    Ok(View(
        "rate.html",
        context! {
            input => task.as_ref().map(|task| &task.brief.input),
            skills => app.store.live_versions().await?,
            next => page.next,
            task,
            last,
            said,
            stays,
            asked,
        },
    ))
}
