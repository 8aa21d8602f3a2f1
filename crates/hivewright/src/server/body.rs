//! Reading a request's body.

use axum::body::Bytes;
use axum::extract::{FromRequest, Request};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use hivewright_core::text::clip;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::problem::Problem;

pub(super) const MAX_JSON_BYTES: usize = 4 << 20;
pub(super) const MAX_UPLOAD_BYTES: usize = hivewright_core::skill::folder::MAX_BYTES as usize;

/// A JSON object, whatever the request calls its type. No body is an empty object.
pub(super) struct Body<T>(pub(super) T);

pub(super) fn unreadable(why: impl ToString) -> Problem {
    Problem::new(StatusCode::BAD_REQUEST, format!("the body cannot be read: {}", clip(&why.to_string(), 500)))
}

pub(super) fn object(bytes: &[u8]) -> Result<Value, Problem> {
    match serde_json::from_slice(if bytes.is_empty() { b"null" } else { bytes }).map_err(unreadable)? {
        Value::Null => Ok(json!({})),
        object @ Value::Object(_) => Ok(object),
        _ => Err(unreadable("it must be a JSON object")),
    }
}

/// In JSON Schema, and in many clients, 3.0 is an integer.
fn round_whole_numbers(value: &mut Value) {
    match value {
        Value::Object(fields) => fields.values_mut().for_each(round_whole_numbers),
        Value::Number(number) if number.is_f64() => {
            let whole = number.as_f64().filter(|n| n.fract() == 0.0 && (0.0..=u64::MAX as f64).contains(n));
            whole.into_iter().for_each(|whole| *number = (whole as u64).into());
        }
        _ => {}
    }
}

impl<S: Send + Sync, T: DeserializeOwned> FromRequest<S> for Body<T> {
    type Rejection = Response;

    async fn from_request(request: Request, state: &S) -> Result<Self, Response> {
        let bytes = Bytes::from_request(request, state).await.map_err(IntoResponse::into_response)?;
        let read = object(&bytes).and_then(|mut fields| {
            round_whole_numbers(&mut fields);
            serde_path_to_error::deserialize(fields).map_err(unreadable)
        });
        read.map(Self).map_err(IntoResponse::into_response)
    }
}
