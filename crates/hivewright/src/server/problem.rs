//! Errors, as problem details (RFC 9457) or, on the gateway's routes, as OpenAI's clients expect them.

use axum::Json;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use hivewright_colony::Error;
use hivewright_core::Invalid;
use hivewright_core::text::clip;
use hivewright_store::StoreError;
use hivewright_supervisor::Error as SupervisorError;
use serde::Serialize;
use serde_json::{Value, json};

pub(super) type JsonResult<T> = Result<Json<T>, Problem>;
/// A reply with a status other than 200.
pub(super) type WithStatus<T> = Result<(StatusCode, Json<T>), Problem>;

#[derive(Debug, Clone, Serialize, utoipa::ToSchema)]
pub(super) struct Problem {
    pub(super) title: &'static str,
    pub(super) status: u16,
    /// The cause and, where there is one, the remedy.
    pub(super) detail: String,
    #[serde(skip)]
    retry_after: Option<u64>,
    /// Asking again would repeat work that had effects.
    #[serde(skip)]
    pub(super) is_final: bool,
}

impl Problem {
    pub(super) fn new(status: StatusCode, detail: impl ToString) -> Self {
        let title = status.canonical_reason().unwrap_or_default();
        Self {
            title,
            status: status.as_u16(),
            detail: detail.to_string(),
            retry_after: None,
            is_final: false,
        }
    }

    pub(super) fn too_many(detail: impl ToString, retry_after: u64) -> Self {
        Self { retry_after: Some(retry_after), ..Self::new(StatusCode::TOO_MANY_REQUESTS, detail) }
    }

    /// For a request that is well formed, where a refusal is about the state that things are in.
    pub(super) fn conflict(error: impl Into<Error>) -> Self {
        match error.into() {
            Error::Invalid(why) => Self::new(StatusCode::CONFLICT, why),
            other => other.into(),
        }
    }

    pub(super) fn for_openai(&self) -> Value {
        let kind = if self.status < 500 { "invalid_request_error" } else { "server_error" };
        let code = self.title.to_lowercase().replace(' ', "_");
        json!({ "error": { "message": self.detail, "type": kind, "param": null, "code": code } })
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        let status = match &error {
            Error::Invalid(_) => StatusCode::UNPROCESSABLE_ENTITY,
            Error::Missing(_) => StatusCode::NOT_FOUND,
            Error::OverBudget { .. } => StatusCode::TOO_MANY_REQUESTS,
            Error::Waiting | Error::Conflict(_) => StatusCode::CONFLICT,
            Error::Model(error) if error.blames_request() => StatusCode::BAD_REQUEST,
            Error::Model(cause) if cause.status == Some(429) => {
                return Self::too_many(&error, cause.retry_after.map_or(1, |wait| wait.as_secs() + 1));
            }
            Error::Model(error) if error.timed_out => StatusCode::GATEWAY_TIMEOUT,
            Error::Model(_) | Error::Ungraded(_) | Error::ChecksFailed(_) | Error::Failed(_) => {
                StatusCode::BAD_GATEWAY
            }
            Error::Store(_) | Error::CannotResume(_) => {
                tracing::error!("{error}");
                StatusCode::SERVICE_UNAVAILABLE
            }
        };
        Self::new(status, error)
    }
}

impl From<StoreError> for Problem {
    fn from(error: StoreError) -> Self {
        Error::from(error).into()
    }
}

impl From<Invalid> for Problem {
    fn from(error: Invalid) -> Self {
        Error::from(error).into()
    }
}

impl From<SupervisorError> for Problem {
    fn from(error: SupervisorError) -> Self {
        match error {
            SupervisorError::Overloaded => Self::too_many(error, 1),
            SupervisorError::TooLarge(_) => Self::new(StatusCode::PAYLOAD_TOO_LARGE, error),
            SupervisorError::Invalid(why) => why.into(),
            SupervisorError::Store(cause) => cause.into(),
        }
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let status = StatusCode::from_u16(self.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        let mut response =
            (status, [(header::CONTENT_TYPE, "application/problem+json")], json!(self).to_string())
                .into_response();
        let challenge = (status == StatusCode::UNAUTHORIZED)
            .then(|| (header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer")));
        response.headers_mut().extend(
            self.retry_after
                .map(|seconds| (header::RETRY_AFTER, seconds.into()))
                .into_iter()
                .chain(challenge),
        );
        if self.is_final {
            // OpenAI's clients retry most failures unless they are told this.
            response.headers_mut().insert("x-should-retry", HeaderValue::from_static("false"));
        }
        response.extensions_mut().insert(self);
        response
    }
}

/// Gives every refusal one form, those that the framework words itself too. Pages keep theirs.
pub(super) async fn uniform(response: Response, is_gateway: bool) -> Response {
    let is_page = response
        .headers()
        .get(header::CONTENT_TYPE)
        .is_some_and(|kind| kind.as_bytes().starts_with(b"text/html"));
    if response.status().as_u16() < 400 || is_page {
        return response;
    }
    let (mut parts, body) = response.into_parts();
    let problem = match parts.extensions.remove::<Problem>() {
        Some(problem) => problem,
        None => {
            let said = axum::body::to_bytes(body, usize::MAX).await.unwrap_or_default();
            let detail = match parts.status {
                StatusCode::PAYLOAD_TOO_LARGE => {
                    "the body is over this route's limit, which /api/v1/openapi.json states".into()
                }
                StatusCode::METHOD_NOT_ALLOWED => "this route takes another method, which the Allow header names".into(),
                _ if said.is_empty() => {
                    "there is no such route; the gateway is POST /v1/chat/completions, and /api/v1/openapi.json lists the rest".into()
                }
                _ => clip(&String::from_utf8_lossy(&said), 500),
            };
            Problem::new(parts.status, detail)
        }
    };
    let (kind, body) = if is_gateway {
        ("application/json", problem.for_openai())
    } else {
        ("application/problem+json", json!(problem))
    };
    parts.headers.remove(header::CONTENT_LENGTH);
    parts.headers.insert(header::CONTENT_TYPE, HeaderValue::from_static(kind));
    Response::from_parts(parts, body.to_string().into())
}
