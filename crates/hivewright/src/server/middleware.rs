//! The outermost layer: checks of Host and Origin, security headers, one form for errors, and metrics.

use std::net::IpAddr;
use std::time::Instant;

use axum::extract::{MatchedPath, Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderValue, StatusCode, Uri, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use hivewright_core::text::clip;

use super::app::{App, AppState};
use super::problem::{self, Problem};

/// What every request goes through. It is one layer, because each layer clones all of those inside it for each request.
pub(super) async fn around(State(app): AppState, request: Request, next: Next) -> Response {
    let started = Instant::now();
    let route = request.extensions().get::<MatchedPath>().cloned();
    let is_gateway = request.uri().path().starts_with("/v1/");
    let response = check_and_run(&app, request, next).await.into_response();
    let response = problem::uniform(response, is_gateway).await;
    app.metrics.measure(route, response.status(), started.elapsed());
    response
}

/// Keeps other sites' pages out. One of them can point a name of its own at this address, but cannot pose as an address.
fn check_address(app: &App, request: &Request) -> Result<(), Problem> {
    let text = |name| {
        request
            .headers()
            .get(name)
            .map(|value: &HeaderValue| value.to_str().unwrap_or_default().to_lowercase())
    };
    let is_listed =
        |name: &str| app.config.server.allowed_hosts.iter().any(|allowed| allowed.eq_ignore_ascii_case(name));
    let is_ours = |host: &Authority| {
        host.host() == "localhost"
            || host.host().trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
            || is_listed(host.host())
    };
    let host = text(header::HOST).unwrap_or_default();
    if !host.parse().is_ok_and(|host| is_ours(&host)) {
        let detail = format!(
            "this server does not answer as {:?}; add the name to [server] allowed_hosts",
            clip(&host, 100)
        );
        return Err(Problem::new(StatusCode::FORBIDDEN, detail));
    }
    let is_same_site =
        |origin: Uri| origin.authority().is_some_and(|from| *from == *host || is_listed(from.host()));
    if text(header::ORIGIN).is_some_and(|origin| !origin.parse().is_ok_and(is_same_site)) {
        return Err(Problem::new(StatusCode::FORBIDDEN, "pages of another origin may not call this server"));
    }
    if request.uri().path_and_query().is_some_and(|address| address.as_str().contains("%00")) {
        return Err(Problem::new(StatusCode::BAD_REQUEST, "the address contains a NUL character"));
    }
    Ok(())
}

/// Checks where a request comes from, and keeps its reply from being cached or taken for another type.
async fn check_and_run(app: &App, request: Request, next: Next) -> Result<Response, Problem> {
    check_address(app, &request)?;
    let is_change = !request.method().is_safe();
    let mut response = next.run(request).await;
    if is_change {
        app.notify_change();
    }
    response.headers_mut().insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    response.headers_mut().entry(header::CACHE_CONTROL).or_insert(HeaderValue::from_static("no-store"));
    Ok(response)
}
