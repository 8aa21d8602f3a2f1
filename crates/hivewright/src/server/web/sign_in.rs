//! Signing in and out.

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;

use axum::extract::{FromRequest, Path, Query, Request, State};
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{get, post};
use axum::{Form, Router};
use hivewright_colony::Error;
use hivewright_core::Digest;
use minijinja::context;
use serde::Deserialize;

use super::filters::segment;
use super::sign_in_link::LINK_MINUTES;
use crate::server::app::{App, AppState};
use crate::server::body::{self, Kind};
use crate::server::problem::Problem;
use crate::server::session;

pub(super) fn routes() -> Router<Arc<App>> {
    Router::new()
        .route("/sign-in", get(show_form).post(sign_in))
        .route("/sign-in/{code}", get(follow_link))
        .route("/sign-out", post(sign_out))
}

/// Says how to sign in.
pub(in crate::server) async fn print_sign_in_link(app: &App, mut address: SocketAddr) -> Result<(), Error> {
    let Some(token) = app.env_token.clone().or(app.store.first_admin_token().await?) else { return Ok(()) };
    if address.ip().is_unspecified() {
        address.set_ip(Ipv4Addr::LOCALHOST.into());
    }
    let code = app.web.sign_in_link.issue(token)?;
    // This is for the person at the terminal, and so is not logged.
    eprintln!(
        "Open the dashboard (this link works once, for {LINK_MINUTES} minutes): http://{address}/sign-in/{code}"
    );
    Ok(())
}

/// The answer to someone who is not signed in.
pub(super) fn refuse_or_redirect(request: &Parts) -> Response {
    if request.headers.contains_key(header::AUTHORIZATION) {
        return Problem::new(StatusCode::UNAUTHORIZED, "that token is unknown or revoked").into_response();
    }
    let wanted = request.uri.path_and_query().map_or("/", |address| address.as_str());
    Redirect::to(&format!("/sign-in?next={}", segment(wanted))).into_response()
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct SignIn {
    token: String,
    next: String,
}

/// `next` if it is an address on this server. Browsers read `//` and `/\` as the start of another's.
fn local(next: &str) -> &str {
    let is_plain = next.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\');
    if is_plain && next.starts_with('/') && !next.starts_with("//") { next } else { "/" }
}

fn form(app: &App, next: &str, refusal: Option<&str>) -> Result<Response, Problem> {
    let status = if refusal.is_some() { StatusCode::UNAUTHORIZED } else { StatusCode::OK };
    app.web.assets.page(status, "sign-in.html", context! { next => local(next), refusal })
}

async fn show_form(State(app): AppState, Query(asked): Query<SignIn>) -> Result<Response, Problem> {
    form(&app, &asked.next, None)
}

async fn sign_in(State(app): AppState, headers: HeaderMap, request: Request) -> Result<Response, Problem> {
    let (parts, sent) = request.into_parts();
    let (sent, _room) = body::receive(&app, &headers, sent, Kind::FORM).await?;
    let given = match Form::<SignIn>::from_request(Request::from_parts(parts, sent.into()), &()).await {
        Ok(Form(given)) => given,
        Err(rejection) => return Ok(rejection.into_response()),
    };
    let refusal = "That token is unknown or revoked. Check that all of it was copied.";
    start_session(&app, &headers, Some(Digest::of(given.token.trim())), &given.next, refusal).await
}

async fn follow_link(
    State(app): AppState,
    headers: HeaderMap,
    Path(code): Path<String>,
) -> Result<Response, Problem> {
    let refusal = "That link was used already, or has expired. Enter a token, or start the server again for a new link.";
    start_session(&app, &headers, app.web.sign_in_link.redeem(&code), "/", refusal).await
}

async fn start_session(
    app: &App,
    headers: &HeaderMap,
    token: Option<Digest>,
    next: &str,
    refusal: &str,
) -> Result<Response, Problem> {
    let token = match token {
        Some(token) if app.identify(&token).await?.is_some() => token,
        _ => return form(app, next, Some(refusal)),
    };
    Ok(([session::open(app, headers, token).await?], Redirect::to(local(next))).into_response())
}

async fn sign_out(State(app): AppState, headers: HeaderMap) -> Result<Response, Problem> {
    Ok((StatusCode::NO_CONTENT, [session::close(&app, &headers).await?]).into_response())
}
