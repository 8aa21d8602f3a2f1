//! Each page's reads. How they look is in the template of the same name.

mod candidates;
mod cases;
mod day_charts;
mod home;
mod installation;
mod listing;
mod meta;
mod preview;
mod rate;
mod runs;
mod skills;
mod tasks;
mod trace;
mod watch;

use std::sync::Arc;

use axum::Router;
use axum::routing::get;

use crate::server::app::App;

pub(super) fn routes() -> Router<Arc<App>> {
    Router::new()
        .route("/", get(home::show))
        .route("/start", get(tasks::start))
        .route("/tasks", get(tasks::list))
        .route("/tasks/{id}", get(tasks::show))
        .route("/tasks/{id}/files/{path}", get(preview::isolated))
        .route("/inputs/{digest}/{name}", get(preview::input))
        .route("/rate", get(rate::show))
        .route("/skills", get(skills::list))
        .route("/skills/{name}", get(skills::show))
        .route("/skills/{name}/cases", get(cases::list))
        .route("/skills/{name}/cases/{id}", get(cases::show))
        .route("/skills/{name}/import", get(cases::preview))
        .route("/skills/{name}/runs", get(runs::list))
        .route("/skills/{name}/edit", get(skills::edit))
        .route("/candidates", get(candidates::list))
        .route("/candidates/{id}", get(candidates::show))
        .route("/operations/{id}", get(runs::operation))
        .route("/evaluations/{id}", get(runs::evaluation))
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
