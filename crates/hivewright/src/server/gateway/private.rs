//! A gateway for one run of the user's program. It listens on loopback, takes one key, and records nothing.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::rejection::BytesRejection;
use axum::extract::{DefaultBodyLimit, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Json, Router};
use hivewright_colony::{Answer, Error, ProgramCall};
use hivewright_core::{Digest, TaskId};
use tokio::net::TcpListener;
use tokio::sync::{mpsc, oneshot, watch};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::protocol::Protocol;
use super::reply::{Envelope, UnsentReply};
use super::request::{self, Asked};
use crate::server::body::{Kind, unreadable};
use crate::server::problem::Problem;

type Received = Result<Bytes, BytesRejection>;

/// It closes when this is dropped.
pub(crate) struct PrivateGateway {
    pub(crate) address: SocketAddr,
    /// How many calls are waiting for a model.
    pub(crate) waiting: watch::Receiver<usize>,
    _open: DropGuard,
}

struct Shared {
    key: Digest,
    calls: mpsc::Sender<ProgramCall>,
    waiting: watch::Sender<usize>,
}

/// Counts a call for as long as its caller listens.
struct Waiting<'a>(&'a watch::Sender<usize>);

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.0.send_modify(|count| *count -= 1);
    }
}

impl PrivateGateway {
    pub(crate) async fn open(key: &str, calls: mpsc::Sender<ProgramCall>) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let address = listener.local_addr()?;
        let (count, waiting) = watch::channel(0);
        let speaking = |protocol: Protocol| {
            post(async move |State(shared): State<Arc<Shared>>, headers: HeaderMap, body: Received| {
                shared
                    .answer(protocol, &headers, body)
                    .await
                    .unwrap_or_else(|problem| refusal(protocol, &problem))
            })
        };
        let unknown = async || {
            let detail = "a program under test can call /v1/chat/completions, /v1/responses and /v1/messages; \
                          give any other client its own base URL and key";
            refusal(Protocol::Chat, &Problem::new(StatusCode::NOT_FOUND, detail))
        };
        let router = Router::new()
            .route("/v1/chat/completions", speaking(Protocol::Chat))
            .route("/v1/responses", speaking(Protocol::Responses))
            .route("/v1/messages", speaking(Protocol::Messages))
            .fallback(unknown)
            .layer(DefaultBodyLimit::max(Kind::CONVERSATION.most_bytes))
            .with_state(Arc::new(Shared { key: Digest::of(key), calls, waiting: count }));
        let closed = CancellationToken::new();
        tokio::spawn(
            axum::serve(listener, router)
                .with_graceful_shutdown(closed.clone().cancelled_owned())
                .into_future(),
        );
        Ok(Self { address, waiting, _open: closed.drop_guard() })
    }
}

/// Outages have been retried already, so the program's client is told not to.
fn refusal(protocol: Protocol, problem: &Problem) -> Response {
    (protocol.status(problem), [("x-should-retry", "false")], Json(protocol.error(problem))).into_response()
}

impl Shared {
    async fn answer(
        &self,
        protocol: Protocol,
        headers: &HeaderMap,
        body: Received,
    ) -> Result<Response, Problem> {
        let given =
            [header::AUTHORIZATION.as_str(), "x-api-key"].into_iter().filter_map(|name| headers.get(name));
        let mut keys = given.filter_map(|value| value.to_str().ok()?.split_whitespace().next_back());
        if !keys.any(|key| Digest::of(key) == self.key) {
            let detail = "send the key that is in OPENAI_API_KEY and ANTHROPIC_API_KEY";
            return Err(Problem::new(StatusCode::UNAUTHORIZED, detail));
        }
        let body = body.map_err(|why| match why.status() {
            StatusCode::PAYLOAD_TOO_LARGE => Kind::CONVERSATION.too_large(),
            _ => unreadable(why),
        })?;
        let (Asked { model, chat, .. }, writer) = request::read(protocol, &body, None)?;
        if chat.body["n"].as_u64() > Some(1) || chat.body["logprobs"] == true {
            let detail = "a program under test gets one choice and no logprobs; leave out n and logprobs";
            return Err(Problem::new(StatusCode::BAD_REQUEST, detail));
        }
        let is_stream = chat.body["stream"] == true;
        let (reply, replied) = oneshot::channel();
        self.waiting.send_modify(|count| *count += 1);
        let _waiting = Waiting(&self.waiting);
        drop(self.calls.send(ProgramCall { model: model.clone(), chat, reply }).await);
        let reply = replied
            .await
            .map_err(|_| Problem::new(StatusCode::SERVICE_UNAVAILABLE, "the case has ended"))?
            // A program's framework branches on the provider's code, as it would in production.
            .map_err(|error| {
                if matches!(error, Error::Model(_)) { Problem::at_gateway(error) } else { error.into() }
            })?;
        let id = TaskId::generate();
        let envelope = Envelope { id: id.as_str(), model: &model, created_at: jiff::Timestamp::now() };
        let reply = UnsentReply::new(&envelope, Answer::Translated(reply))?;
        if is_stream { Ok(writer.at_once(reply)) } else { writer.whole(reply) }
    }
}

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};

    use super::*;

    #[tokio::test]
    async fn a_body_over_the_limit_is_refused_in_the_protocols_own_form() {
        let gateway = PrivateGateway::open("key", mpsc::channel(1).0).await.unwrap();
        let size = Kind::CONVERSATION.most_bytes + 1;
        let request = format!(
            "POST /v1/messages HTTP/1.0\r\nx-api-key: key\r\ncontent-length: {size}\r\n\r\n{}",
            " ".repeat(size)
        );
        let mut socket = tokio::net::TcpStream::connect(gateway.address).await.unwrap();
        socket.write_all(request.as_bytes()).await.unwrap();
        let mut reply = String::new();
        socket.read_to_string(&mut reply).await.unwrap();
        assert!(reply.contains(r#""type":"error""#) && reply.contains("limit of 16 MiB"), "{reply}");
    }
}
