//! Who may ask, from where, and how often.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::Arc;

use axum::extract::{MatchedPath, Request, State};
use axum::http::request::Parts;
use axum::http::uri::Authority;
use axum::http::{HeaderValue, Method, StatusCode, Uri, header};
use axum::middleware::Next;
use axum::response::Response;
use hivewright_core::task::Origin;
use hivewright_core::text::{clip, word};
use hivewright_core::{Digest, Invalid, invalid};
use hivewright_store::{Actor, Role};
use serde_json::Value;

use super::problem::Problem;
use super::{App, web};
use crate::tokens::FROM_ENVIRONMENT;

const MAX_USER_CHARS: usize = 256;

/// The token behind a request.
#[derive(Debug, Clone)]
pub(super) struct Caller {
    pub(super) name: String,
    pub(super) role: Role,
}

impl Caller {
    pub(super) fn actor(&self) -> Actor {
        Actor::Person(format!("token/{}", self.name))
    }

    /// A task of this caller's, for one of its end users.
    pub(super) fn origin(&self, user: Option<String>) -> Result<Origin, Invalid> {
        if user.as_ref().is_some_and(|user| user.chars().count() > MAX_USER_CHARS) {
            return Err(invalid!("user is over the limit of {MAX_USER_CHARS} characters"));
        }
        Ok(Origin {
            submitter: Some(self.name.clone()),
            user: user.filter(|user| !user.is_empty()),
            canary: None,
        })
    }
}

/// The least role for each method and path, or `None` where no token is needed.
pub(super) struct Roles(HashMap<(String, String), Option<Role>>);

impl Roles {
    /// What is enforced is read from the OpenAPI document, so the two cannot differ. Where that is silent, it is admin.
    pub(super) fn of(document: &Value) -> Self {
        let mut roles = HashMap::new();
        for (path, item) in document["paths"].as_object().into_iter().flatten() {
            for (method, operation) in item.as_object().into_iter().flatten() {
                let needs = &operation["security"][0];
                let role = serde_json::from_value(needs["token"][0].clone()).unwrap_or(Role::Admin);
                roles.insert(
                    (method.to_uppercase(), path.clone()),
                    Some(role).filter(|_| *needs != serde_json::json!({})),
                );
            }
        }
        Self(roles)
    }

    /// A method that the path lacks goes on to be refused as such. A webhook's sender has no token to show for that.
    fn needed(&self, request: &Parts) -> Option<Role> {
        let method = if request.method == Method::HEAD { &Method::GET } else { &request.method };
        let path = request.extensions.get::<MatchedPath>().map_or("", MatchedPath::as_str);
        self.0
            .get(&(method.to_string(), path.to_owned()))
            .copied()
            .unwrap_or((!path.starts_with("/hooks/")).then_some(Role::Viewer))
    }
}

impl App {
    /// Whose token has this hash. It is looked up each time, so a revocation takes effect at once.
    pub(super) async fn identify(&self, hash: &Digest) -> Result<Option<Caller>, Problem> {
        if self.env_token.as_ref() == Some(hash) {
            return Ok(Some(Caller { name: FROM_ENVIRONMENT.to_owned(), role: Role::Admin }));
        }
        Ok(self.store.find_token(hash).await?.map(|token| Caller { name: token.name, role: token.role }))
    }

    /// Who a request is from, by its bearer token or else its session.
    pub(super) async fn caller(&self, request: &Parts) -> Result<Option<Caller>, Problem> {
        let Some(given) = request.headers.get(header::AUTHORIZATION) else {
            return web::signed_in(self, request).await;
        };
        match given.to_str().ok().and_then(|given| given.split_once(' ')) {
            Some((scheme, token)) if scheme.eq_ignore_ascii_case("bearer") => {
                self.identify(&Digest::of(token.trim())).await
            }
            _ => Ok(None),
        }
    }

    /// Whether `caller` may do what takes the role `needed`, and has not asked too often.
    pub(super) async fn admit(&self, caller: &Caller, needed: Role) -> Result<(), Problem> {
        if caller.role < needed {
            let name = &caller.name;
            let has = word(&caller.role);
            let needs = word(&needed);
            return Err(Problem::new(
                StatusCode::FORBIDDEN,
                format!("the token {name} has the role {has}, and this needs {needs}"),
            ));
        }
        let limit = self.config.server.requests_per_minute;
        self.store.admit(&caller.name, limit).await.map_or(Ok(()), |wait| {
            let detail =
                format!("a token may make {limit} requests a minute; see [server] requests_per_minute");
            Err(Problem::too_many(detail, wait.as_secs() + 1))
        })
    }
}

pub(super) async fn authorise(
    State((app, roles)): State<(Arc<App>, Arc<Roles>)>,
    request: Request,
    next: Next,
) -> Result<Response, Problem> {
    let (mut parts, body) = request.into_parts();
    if let Some(needed) = roles.needed(&parts) {
        let unknown = || {
            Problem::new(
                StatusCode::UNAUTHORIZED,
                "send a valid token as `Authorization: Bearer TOKEN`; `hivewright token create` makes one",
            )
        };
        let caller = app.caller(&parts).await?.ok_or_else(unknown)?;
        app.admit(&caller, needed).await?;
        parts.extensions.insert(caller);
    }
    Ok(next.run(Request::from_parts(parts, body)).await)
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
pub(super) async fn screen(app: &App, request: Request, next: Next) -> Result<Response, Problem> {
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
