//! Reading a request's body, within its route's limit, the memory that is left, and a timeout for silence.

use std::sync::Arc;
use std::time::Duration;

use axum::body::{BodyDataStream, Bytes, HttpBody};
use axum::extract::{FromRequest, Request};
use axum::http::{HeaderMap, StatusCode, header};
use futures::StreamExt;
use hivewright_core::text::clip;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::time::timeout;

use super::admission::Room;
use super::app::App;
use super::problem::Problem;

/// A refused body is read to its end, since most clients do not look for a reply until they have sent it all. One
/// that is longer or slower than this has its connection closed.
const MOST_DISCARDED_BYTES: usize = 128 << 20;
const LONGEST_DISCARD: Duration = Duration::from_secs(30);
/// Fields that take any JSON, which a model is shown as it was sent.
const FREE_FORM: [&str; 2] = ["variables", "context"];

/// What a route does with its body.
#[derive(Clone, Copy)]
pub(super) struct Kind {
    pub(super) most_bytes: usize,
    /// How many times its size the body takes in memory, at most.
    copies: usize,
}

impl Kind {
    const JSON: Self = Self { most_bytes: 4 << 20, copies: 8 };
    pub(super) const CONVERSATION: Self = Self { most_bytes: 16 << 20, copies: 10 };
    /// Bytes that are stored or passed on as they are.
    pub(super) const FILE: Self =
        Self { most_bytes: hivewright_core::skill::folder::MAX_BYTES as usize, copies: 4 };
    /// A file of cases, whose every cell becomes a value.
    pub(super) const TABLE: Self = Self { copies: 16, ..Self::FILE };
    /// Anyone may send one, so it is charged nothing by which a stranger could crowd others out. It is smaller than
    /// its connection's buffer.
    pub(super) const FORM: Self = Self { most_bytes: 64 << 10, copies: 0 };

    pub(super) fn too_large(self) -> Problem {
        let limit = match self.most_bytes >> 20 {
            0 => format!("{} KiB", self.most_bytes >> 10),
            mebibytes => format!("{mebibytes} MiB"),
        };
        Problem::new(StatusCode::PAYLOAD_TOO_LARGE, format!("the body is over this route's limit of {limit}"))
    }

    fn charge(self, room: &mut Room, bytes: usize) -> Result<(), Problem> {
        if bytes > self.most_bytes {
            return Err(self.too_large());
        }
        room.grow_to(bytes * self.copies)
    }
}

/// Such a client sends its body only once the server begins to read it.
fn waits_to_send(headers: &HeaderMap) -> bool {
    headers.contains_key(header::EXPECT)
}

async fn drain(mut chunks: BodyDataStream) {
    let mut left = MOST_DISCARDED_BYTES;
    let reading = async {
        while let Some(Ok(chunk)) = chunks.next().await
            && chunk.len() < left
        {
            left -= chunk.len();
        }
    };
    drop(timeout(LONGEST_DISCARD, reading).await);
}

/// Lets the sender of a request that is refused unread finish sending it, and so read why.
pub(super) async fn discard(headers: &HeaderMap, body: axum::body::Body) {
    if !waits_to_send(headers) && body.size_hint().lower() < MOST_DISCARDED_BYTES as u64 {
        Box::pin(drain(body.into_data_stream())).await;
    }
}

/// The body, and the memory that it is charged. Keep that until the request has ended.
pub(super) async fn receive(
    app: &App,
    headers: &HeaderMap,
    body: axum::body::Body,
    kind: Kind,
) -> Result<(Bytes, Room), Problem> {
    let mut room = app.admission.empty_room();
    let declared = usize::try_from(body.size_hint().lower()).unwrap_or(usize::MAX);
    if let Err(refusal) = kind.charge(&mut room, declared) {
        discard(headers, body).await;
        return Err(refusal);
    }
    let patience = app.config.server.body_timeout_seconds.get();
    let silent = |_| {
        let detail = format!("no more of the body came for {patience} s; see [server] body_timeout_seconds");
        Problem::new(StatusCode::REQUEST_TIMEOUT, detail)
    };
    let mut chunks = body.into_data_stream();
    let mut bytes = Vec::new();
    while let Some(chunk) =
        timeout(Duration::from_secs(patience.into()), chunks.next()).await.map_err(silent)?
    {
        let chunk = chunk.map_err(|_| unreadable("it was cut off"))?;
        if declared > 0 && chunk.len() == declared {
            return Ok((chunk, room));
        }
        // A chunked body declares no length, and is charged as it comes.
        if let Err(refusal) = kind.charge(&mut room, bytes.len() + chunk.len()) {
            drop((bytes, room));
            Box::pin(drain(chunks)).await;
            return Err(refusal);
        }
        bytes.reserve_exact(declared.saturating_sub(bytes.len()));
        bytes.extend_from_slice(&chunk);
    }
    Ok((bytes.into(), room))
}

/// The same for a route that needs nothing else of the request.
pub(super) async fn receive_all(app: &App, request: Request, kind: Kind) -> Result<(Bytes, Room), Problem> {
    let (parts, body) = request.into_parts();
    receive(app, &parts.headers, body, kind).await
}

/// A JSON object, whatever the request calls its type, and the memory that it takes. No body is an empty object.
pub(super) struct Body<T>(pub(super) T, pub(super) Room);

pub(super) fn unreadable(why: impl ToString) -> Problem {
    Problem::new(StatusCode::BAD_REQUEST, format!("the body cannot be read: {}", clip(&why.to_string(), 500)))
}

/// The parser's own words for its limit do not say what that is.
fn not_json(error: serde_json::Error) -> Problem {
    unreadable(error.to_string().replace("recursion limit exceeded", "it nests more than 127 levels"))
}

pub(super) fn object(bytes: &[u8]) -> Result<Value, Problem> {
    match serde_json::from_slice(if bytes.is_empty() { b"null" } else { bytes }).map_err(not_json)? {
        Value::Null => Ok(json!({})),
        object @ Value::Object(_) => Ok(object),
        _ => Err(unreadable("it must be a JSON object")),
    }
}

/// In JSON Schema, and in many clients, 3.0 is an integer.
fn round_whole_numbers(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            let typed = fields.iter_mut().filter(|(name, _)| !FREE_FORM.contains(&name.as_str()));
            typed.for_each(|(_, value)| round_whole_numbers(value));
        }
        Value::Number(number) if number.is_f64() => {
            let whole = number.as_f64().filter(|n| n.fract() == 0.0 && (0.0..=u64::MAX as f64).contains(n));
            whole.into_iter().for_each(|whole| *number = (whole as u64).into());
        }
        _ => {}
    }
}

impl<T: DeserializeOwned> FromRequest<Arc<App>> for Body<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, app: &Arc<App>) -> Result<Self, Problem> {
        let (bytes, mut room) = receive_all(app, request, Kind::JSON).await?;
        room.grow_for_values(&bytes)?;
        let mut fields = object(&bytes)?;
        round_whole_numbers(&mut fields);
        Ok(Self(serde_path_to_error::deserialize(fields).map_err(unreadable)?, room))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn whole_numbers_become_integers_except_in_what_a_model_is_shown() {
        let mut body = json!({ "budget": { "calls": 3.0 }, "variables": { "version": 3.0 }, "context": 3.0 });
        round_whole_numbers(&mut body);
        assert_eq!(
            body,
            json!({ "budget": { "calls": 3 }, "variables": { "version": 3.0 }, "context": 3.0 })
        );
    }
}
