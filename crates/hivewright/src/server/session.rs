//! Browser sessions. A session stands for a token, so it has that token's role and ends with it.

use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode, header};
use cookie::{Cookie, SameSite};
use hivewright_core::Digest;
use jiff::{SignedDuration, Timestamp};

use super::app::App;
use super::caller::Caller;
use super::problem::Problem;
use crate::tokens;

const COOKIE: &str = "hivewright_session";
/// Begins the cookie of a session that stands for `HIVEWRIGHT_TOKEN`, and stands for that token in the store.
const ENV_TOKEN_PREFIX: &str = "env.";
pub(super) const CSRF_HEADER: &str = "x-csrf-token";
const SESSION_DAYS: i64 = 7;

type SetCookie = (header::HeaderName, String);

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
pub(super) async fn signed_in(app: &App, request: &Parts) -> Result<Option<Caller>, Problem> {
    let Some(secret) = secret(&request.headers) else { return Ok(None) };
    let Some(token) = app.store.session_token(&row(app, &secret)).await? else { return Ok(None) };
    if !request.method.is_safe() {
        check_csrf(&request.headers)?;
    }
    let own = app.env_token.as_ref().filter(|_| token == Digest::of(ENV_TOKEN_PREFIX));
    app.identify(own.unwrap_or(&token)).await
}

/// Opens a session for the token with this hash.
pub(super) async fn open(app: &App, headers: &HeaderMap, token: Digest) -> Result<SetCookie, Problem> {
    let (secret, token) = match app.env_token.as_ref() == Some(&token) {
        true => (format!("{ENV_TOKEN_PREFIX}{}", tokens::secret()?), Digest::of(ENV_TOKEN_PREFIX)),
        false => (tokens::secret()?, token),
    };
    let expires_at = Timestamp::now() + SignedDuration::from_hours(24 * SESSION_DAYS);
    app.store.open_session(&row(app, &secret), &token, expires_at).await?;
    Ok(set_cookie(headers, &secret, SESSION_DAYS))
}

/// Ends the request's own session.
pub(super) async fn close(app: &App, headers: &HeaderMap) -> Result<SetCookie, Problem> {
    check_csrf(headers)?;
    app.store.close_session(&row(app, &secret(headers).unwrap_or_default())).await?;
    Ok(set_cookie(headers, "", 0))
}

fn set_cookie(headers: &HeaderMap, secret: &str, days: i64) -> SetCookie {
    let is_https = |name| headers.get(name).is_some_and(|value| value.as_bytes().starts_with(b"https"));
    let cookie = Cookie::build((COOKIE, secret)).path("/").http_only(true).same_site(SameSite::Lax);
    let cookie = cookie.secure(is_https("origin") || is_https("x-forwarded-proto"));
    (header::SET_COOKIE, cookie.max_age(cookie::time::Duration::days(days)).to_string())
}
