//! What surrounds every page: who may see it, the navigation's context, and the page for a failure.

use axum::Extension;
use axum::extract::{Request, State};
use axum::http::{StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use hivewright_store::Role;
use minijinja::{Value, context};

use super::sign_in;
use crate::server::app::{App, AppState};
use crate::server::problem::Problem;
use crate::server::session;

/// The navigation counts this many waiting questions of each kind.
const MOST_COUNTED: u32 = 10;

pub(super) type PageResult = Result<View, Problem>;

/// A template and its own context, which [`around`] renders.
#[derive(Clone)]
pub(super) struct View(pub(super) &'static str, pub(super) Value);

impl IntoResponse for View {
    fn into_response(self) -> Response {
        Extension(self).into_response()
    }
}

pub(super) async fn around(State(app): AppState, request: Request, next: Next) -> Result<Response, Problem> {
    framed(&app, request, |request| next.run(request)).await
}

/// A browser gets a page, and a program the API's refusal.
pub(super) async fn unknown_address(State(app): AppState, request: Request) -> Result<Response, Problem> {
    let accepted = request.headers().get(header::ACCEPT).and_then(|kinds| kinds.to_str().ok());
    if !accepted.is_some_and(|kinds| kinds.starts_with("text/html")) {
        return Ok(StatusCode::NOT_FOUND.into_response());
    }
    let problem = Problem::new(
        StatusCode::NOT_FOUND,
        "there is no page at this address; check it for a typing mistake",
    );
    framed(&app, request, |_| async { problem.into_response() }).await
}

async fn framed<F: Future<Output = Response>>(
    app: &App,
    request: Request,
    page: impl FnOnce(Request) -> F,
) -> Result<Response, Problem> {
    let (mut parts, body) = request.into_parts();
    let Some(caller) = app.caller(&parts).await? else { return Ok(sign_in::refuse_or_redirect(&parts)) };
    app.admit(&caller, Role::Viewer).await?;
    let path = parts.uri.path().to_owned();
    let csrf = session::csrf(&parts.headers);
    parts.extensions.insert(caller.clone());
    let mut response = page(Request::from_parts(parts, body)).await;

    let status = response.status();
    let View(template, own) = match response.extensions_mut().remove() {
        Some(view) => view,
        None if status < StatusCode::BAD_REQUEST => return Ok(response),
        None => {
            let unreadable =
                || Problem::new(status, "this address cannot be read; check it for a typing mistake");
            View(
                "error.html",
                context! { problem => response.extensions_mut().remove().unwrap_or_else(unreadable) },
            )
        }
    };
    let may = context! {
        submit => caller.role >= Role::Submitter,
        approve => caller.role >= Role::Approver,
        administer => caller.role >= Role::Admin,
    };
    let questions = app.store.pending_approvals(MOST_COUNTED).await?.len();
    let me = context! { name => caller.name, role => caller.role };
    app.web.assets.page(status, template, context! { path, csrf, may, me, questions, ..own })
}
