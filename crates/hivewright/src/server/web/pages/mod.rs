//! Each page's reads. How they look is in the template of the same name.

mod candidates;
mod home;
mod installation;
mod meta;
mod preview;
mod skills;
mod tasks;
mod trace;
mod watch;

use std::sync::Arc;

use axum::Router;
use axum::routing::get;
use hivewright_core::invalid;
use hivewright_store::Cursor;
use serde::{Deserialize, Serialize};

use super::layout::View;
use crate::server::App;
use crate::server::problem::Problem;

type AppState = axum::extract::State<Arc<App>>;
type PageResult = Result<View, Problem>;

/// The rows on one page of a list.
const ROWS: u32 = 50;

pub(super) fn routes() -> Router<Arc<App>> {
    Router::new()
        .route("/", get(home::show))
        .route("/start", get(tasks::start))
        .route("/tasks", get(tasks::list))
        .route("/tasks/{id}", get(tasks::show))
        .route("/tasks/{id}/files/{path}", get(preview::isolated))
        .route("/rate", get(tasks::rate))
        .route("/skills", get(skills::list))
        .route("/skills/{name}", get(skills::show))
        .route("/skills/{name}/cases", get(skills::cases))
        .route("/skills/{name}/edit", get(skills::edit))
        .route("/candidates", get(candidates::list))
        .route("/candidates/{id}", get(candidates::show))
        .route("/operations/{id}", get(candidates::operation))
        .route("/meta", get(meta::show))
        .route("/workflows", get(watch::overview))
        .route("/workflows/{name}", get(watch::workflow))
        .route("/incidents", get(watch::incidents))
        .route("/incidents/{id}", get(watch::incident))
        .route("/actions/{id}", get(watch::action))
        .route("/approvals", get(installation::approvals))
        .route("/audit", get(installation::audit))
        .route("/settings", get(installation::settings))
}

/// What a list's address may say. A form sends the fields that were left empty too.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct ListQuery {
    cursor: String,
    skill: String,
    status: String,
    q: String,
}

impl ListQuery {
    fn after(&self) -> Result<Option<Cursor>, Problem> {
        Ok(given(&self.cursor).map(str::parse).transpose()?)
    }

    fn status<T: serde::de::DeserializeOwned>(&self) -> Result<Option<T>, Problem> {
        let status = given(&self.status).map(|status| serde_json::from_value(status.into()));
        Ok(status.transpose().map_err(|_| invalid!("there is no such status; pick one from the list"))?)
    }
}

fn given(text: &str) -> Option<&str> {
    Some(text).filter(|text| !text.is_empty())
}
