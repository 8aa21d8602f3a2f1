//! Authentication, roles and rate limits.

use std::collections::HashMap;
use std::sync::Arc;

use axum::extract::{MatchedPath, Request, State};
use axum::http::request::Parts;
use axum::http::{Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::Response;
use hivewright_core::Digest;
use hivewright_core::text::word;
use hivewright_store::Role;
use serde_json::json;
use utoipa::openapi::{OpenApi, PathItem};

use super::app::App;
use super::caller::Caller;
use super::problem::Problem;
use super::{body, gateway, session};

/// The least role for each method and path, or `None` where no token is needed.
pub(super) struct Roles(HashMap<(String, String), Option<Role>>);

impl Roles {
    /// What is enforced is read from the OpenAPI document, so the two cannot differ. Where that is silent, it is admin.
    pub(super) fn of(document: OpenApi) -> Self {
        let mut roles = HashMap::new();
        for (path, item) in document.paths.paths {
            let PathItem { get, post, put, patch, delete, head, options, trace, .. } = item;
            let methods = ["GET", "POST", "PUT", "PATCH", "DELETE", "HEAD", "OPTIONS", "TRACE"];
            for (method, operation) in
                methods.into_iter().zip([get, post, put, patch, delete, head, options, trace])
            {
                let Some(operation) = operation else { continue };
                let needs = &json!(operation.security)[0];
                let role = serde_json::from_value(needs["token"][0].clone()).unwrap_or(Role::Admin);
                roles.insert((method.to_owned(), path.clone()), Some(role).filter(|_| *needs != json!({})));
            }
        }
        Self(roles)
    }

    /// A method that the path lacks goes on to be refused as such. A webhook's sender has no token to show for that.
    pub(super) fn needed_for(&self, method: &Method, path: &str) -> Option<Role> {
        let method = if method == Method::HEAD { &Method::GET } else { method };
        self.0
            .get(&(method.to_string(), path.to_owned()))
            .copied()
            .unwrap_or((!path.starts_with("/hooks/")).then_some(Role::Viewer))
    }
}

impl App {
    /// Who a request is from: by its bearer token, the header that Anthropic's clients send, or else its session.
    pub(super) async fn caller(&self, request: &Parts) -> Result<Option<Caller>, Problem> {
        let token = match (request.headers.get(header::AUTHORIZATION), request.headers.get("x-api-key")) {
            (Some(given), _) => match given.to_str().ok().and_then(|given| given.split_once(' ')) {
                Some((scheme, token)) if scheme.eq_ignore_ascii_case("bearer") => token.as_bytes(),
                _ => return Ok(None),
            },
            (None, Some(token)) => token.as_bytes(),
            (None, None) => return Box::pin(session::signed_in(self, request)).await,
        };
        let hash = Digest::of(token.trim_ascii());
        match gateway::serves(request.uri.path()) {
            true => self.identify_for_gateway(&hash).await,
            false => self.identify(&hash).await,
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

async fn admitted(app: &App, request: &Parts, needed: Role) -> Result<Caller, Problem> {
    let unknown = || {
        Problem::new(
            StatusCode::UNAUTHORIZED,
            "send a valid token as `Authorization: Bearer TOKEN` or `x-api-key`; `hivewright token create` makes one",
        )
    };
    let caller = app.caller(request).await?.ok_or_else(unknown)?;
    app.admit(&caller, needed).await.map(|()| caller)
}

/// The request with its [`Caller`], if that has the role that is `needed`.
pub(super) async fn admit(app: &App, needed: Option<Role>, request: Request) -> Result<Request, Problem> {
    let Some(needed) = needed else { return Ok(request) };
    let (mut parts, body) = request.into_parts();
    match admitted(app, &parts, needed).await {
        Ok(caller) => {
            parts.extensions.insert(caller);
            Ok(Request::from_parts(parts, body))
        }
        Err(refusal) => {
            body::discard(&parts.headers, body).await;
            Err(refusal)
        }
    }
}

pub(super) async fn authorise(
    State((app, roles)): State<(Arc<App>, Arc<Roles>)>,
    request: Request,
    next: Next,
) -> Result<Response, Problem> {
    let route = request.extensions().get::<MatchedPath>().map_or("", MatchedPath::as_str);
    let needed = roles.needed_for(request.method(), route);
    Ok(next.run(admit(&app, needed, request).await?).await)
}
