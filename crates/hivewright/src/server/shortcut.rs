//! The way round the router for conversations, which are nearly all of a busy server's requests.
//!
//! It makes the same checks as the router's layers. Those box a future and copy the request at each layer, which took a
//! tenth of a request's time, and memory for as long as it waited.

use std::sync::Arc;

use axum::extract::Request;
use axum::http::Method;
use axum::response::{IntoResponse, Response};
use hivewright_store::Role;

use super::app::App;
use super::auth::{self, Roles};
use super::gateway::{self, Protocol, Received};
use super::middleware::{self, Visit};
use super::problem::Problem;

pub(super) struct Shortcut {
    app: Arc<App>,
    /// The pattern of each route that it takes, and the role that this needs.
    routes: Vec<(String, Option<Role>)>,
}

/// Which of its routes a request is for.
#[derive(Clone, Copy)]
pub(super) struct Taken(usize, Protocol);

impl Shortcut {
    pub(super) fn new(app: &Arc<App>, roles: &Roles) -> Self {
        let route = |pattern: String| {
            let role = roles.needed_for(&Method::POST, &pattern);
            (pattern, role)
        };
        Self { app: app.clone(), routes: gateway::conversation_routes().map(route).collect() }
    }

    pub(super) fn takes(&self, request: &Request) -> Option<Taken> {
        let path = Some(request.uri().path()).filter(|_| request.method() == Method::POST)?;
        let route = self.routes.iter().position(|(pattern, _)| gateway::is_route_of(pattern, path))?;
        Some(Taken(route, Protocol::of_request(path, request.headers())?))
    }

    /// The request is boxed, so that the future has no room for it.
    pub(super) async fn answer(
        self: Arc<Self>,
        Taken(route, protocol): Taken,
        request: Box<Request>,
    ) -> Response {
        let (pattern, role) = &self.routes[route];
        let visit = Visit::of(&request);
        let received = Box::pin(self.receive(*role, protocol, request)).await;
        let answered = match received {
            Ok(received) => gateway::respond(&self.app, received).await,
            Err(refusal) => Err(refusal),
        };
        visit.finish(&self.app, Some(pattern), answered.into_response()).await
    }

    async fn receive(
        &self,
        role: Option<Role>,
        protocol: Protocol,
        request: Box<Request>,
    ) -> Result<Received, Problem> {
        middleware::check_address(&self.app, &request)?;
        gateway::receive(&self.app, protocol, auth::admit(&self.app, role, *request).await?).await
    }
}
