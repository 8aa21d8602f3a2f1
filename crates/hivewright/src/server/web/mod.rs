//! The dashboard.

use std::net::SocketAddr;
use std::sync::Arc;

use axum::Router;
use axum::http::request::Parts;
use hivewright_colony::Error;

use super::App;
use super::guard::Caller;
use super::problem::Problem;

/// Held as `App::web`.
pub(super) struct State;

impl State {
    pub(super) fn open() -> Result<Self, Error> {
        Ok(Self)
    }
}

/// Pages pass the check of Host and Origin, and do their own of who is asking.
pub(super) fn routes(_app: &Arc<App>) -> Router<Arc<App>> {
    Router::new()
}

/// Who a request to the API with no bearer token is signed in as.
pub(super) async fn signed_in(app: &App, _request: &Parts) -> Result<Option<Caller>, Problem> {
    let State = &app.web;
    Ok(None)
}

/// Says how to sign in.
pub(super) async fn greet(_app: &App, _address: SocketAddr) -> Result<(), Error> {
    Ok(())
}
