//! Signing in and out. A session stands for a token, so it has that token's role and ends with it.

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use axum::extract::{Path, Query, State};
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{get, post};
use axum::{Form, Router};
use cookie::{Cookie, SameSite};
use hivewright_colony::Error;
use hivewright_core::Digest;
use jiff::{SignedDuration, Timestamp};
use minijinja::context;
use serde::Deserialize;

use super::filters::segment;
use crate::server::App;
use crate::server::guard::Caller;
use crate::server::problem::Problem;
use crate::tokens;

const COOKIE: &str = "hivewright_session";
/// Begins the cookie of a session that stands for `HIVEWRIGHT_TOKEN`, and stands for that token in the store.
const ENV_TOKEN_PREFIX: &str = "env.";
const CSRF_HEADER: &str = "x-csrf-token";
const SESSION_DAYS: i64 = 7;
const LINK_MINUTES: u64 = 30;

/// The link that was printed at the start, until it is used.
#[derive(Default)]
pub(super) struct Invitation(Mutex<Option<Link>>);

struct Link {
    code: Digest,
    token: Digest,
    expires: Instant,
}

impl Invitation {
    fn link(&self) -> MutexGuard<'_, Option<Link>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The token that the code stands for, once.
    fn redeem(&self, code: &str) -> Option<Digest> {
        let link = self.link().take_if(|link| link.code == Digest::of(code))?;
        (Instant::now() < link.expires).then_some(link.token)
    }
}

pub(super) fn routes() -> Router<Arc<App>> {
    Router::new()
        .route("/sign-in", get(ask).post(sign_in))
        .route("/sign-in/{code}", get(follow_link))
        .route("/sign-out", post(sign_out))
}

/// Says how to sign in.
pub(in crate::server) async fn print_sign_in_link(app: &App, mut address: SocketAddr) -> Result<(), Error> {
    let Some(token) = app.env_token.clone().or(app.store.first_admin_token().await?) else { return Ok(()) };
    if address.ip().is_unspecified() {
        address.set_ip(Ipv4Addr::LOCALHOST.into());
    }
    let code = tokens::secret()?;
    let expires = Instant::now() + Duration::from_secs(60 * LINK_MINUTES);
    *app.web.invitation.link() = Some(Link { code: Digest::of(&code), token, expires });
    // This is for the person at the terminal, and so is not logged.
    eprintln!(
        "Open the dashboard (this link works once, for {LINK_MINUTES} minutes): http://{address}/sign-in/{code}"
    );
    Ok(())
}

fn secret(headers: &HeaderMap) -> Option<String> {
    let lines =
        headers.get_all(header::COOKIE).into_iter().map(|line| String::from_utf8_lossy(line.as_bytes()));
    let cookie = lines.flat_map(Cookie::split_parse).flatten().find(|cookie| cookie.name() == COOKIE);
    cookie.map(|cookie| cookie.value().to_owned())
}

/// The name of a session's row. A person chooses `HIVEWRIGHT_TOKEN`, so its hash is never stored, where guesses could
/// be tried against it. It is hashed with the session's secret instead, which also ends the session if it changes.
fn row(app: &App, secret: &str) -> Digest {
    match app.env_token.as_ref().filter(|_| secret.starts_with(ENV_TOKEN_PREFIX)) {
        Some(token) => Digest::of_parts([secret, token.as_str()]),
        None => Digest::of(secret),
    }
}

/// What a change must carry besides the cookie. Only a page of this session can know it.
pub(super) fn csrf(headers: &HeaderMap) -> Option<Digest> {
    secret(headers).map(|secret| Digest::of_parts(["csrf", &secret]))
}

fn check_csrf(headers: &HeaderMap) -> Result<(), Problem> {
    // Hashes are compared, so that the time taken says nothing of the token.
    match headers.get(CSRF_HEADER).zip(csrf(headers)) {
        Some((given, wanted)) if Digest::of(given) == Digest::of(wanted.as_str()) => Ok(()),
        _ => Err(Problem::new(
            StatusCode::FORBIDDEN,
            "the request lacks this session's CSRF token; reload the page",
        )),
    }
}

/// Who a request with no bearer token is signed in as.
pub(in crate::server) async fn signed_in(app: &App, request: &Parts) -> Result<Option<Caller>, Problem> {
    let Some(secret) = secret(&request.headers) else { return Ok(None) };
    let Some(token) = app.store.session_token(&row(app, &secret)).await? else { return Ok(None) };
    if !request.method.is_safe() {
        check_csrf(&request.headers)?;
    }
    let own = app.env_token.as_ref().filter(|_| token == Digest::of(ENV_TOKEN_PREFIX));
    app.identify(own.unwrap_or(&token)).await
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

async fn ask(State(app): State<Arc<App>>, Query(asked): Query<SignIn>) -> Result<Response, Problem> {
    form(&app, &asked.next, None)
}

async fn sign_in(
    State(app): State<Arc<App>>,
    headers: HeaderMap,
    Form(given): Form<SignIn>,
) -> Result<Response, Problem> {
    let refusal = "That token is unknown or revoked. Check that all of it was copied.";
    admit(&app, &headers, Some(Digest::of(given.token.trim())), &given.next, refusal).await
}

async fn follow_link(
    State(app): State<Arc<App>>,
    headers: HeaderMap,
    Path(code): Path<String>,
) -> Result<Response, Problem> {
    let refusal = "That link was used already, or has expired. Enter a token, or start the server again for a new link.";
    admit(&app, &headers, app.web.invitation.redeem(&code), "/", refusal).await
}

async fn admit(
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
    let (secret, token) = match app.env_token.as_ref() == Some(&token) {
        true => (format!("{ENV_TOKEN_PREFIX}{}", tokens::secret()?), Digest::of(ENV_TOKEN_PREFIX)),
        false => (tokens::secret()?, token),
    };
    let expires_at = Timestamp::now() + SignedDuration::from_hours(24 * SESSION_DAYS);
    app.store.open_session(&row(app, &secret), &token, expires_at).await?;
    Ok(([set_cookie(headers, &secret, SESSION_DAYS)], Redirect::to(local(next))).into_response())
}

async fn sign_out(State(app): State<Arc<App>>, headers: HeaderMap) -> Result<Response, Problem> {
    check_csrf(&headers)?;
    app.store.close_session(&row(&app, &secret(&headers).unwrap_or_default())).await?;
    Ok((StatusCode::NO_CONTENT, [set_cookie(&headers, "", 0)]).into_response())
}

fn set_cookie(headers: &HeaderMap, secret: &str, days: i64) -> (header::HeaderName, String) {
    let is_https = |name| headers.get(name).is_some_and(|value| value.as_bytes().starts_with(b"https"));
    let cookie = Cookie::build((COOKIE, secret)).path("/").http_only(true).same_site(SameSite::Lax);
    let cookie = cookie.secure(is_https("origin") || is_https("x-forwarded-proto"));
    (header::SET_COOKIE, cookie.max_age(cookie::time::Duration::days(days)).to_string())
}
