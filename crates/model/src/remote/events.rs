//! A reply that may come as a stream, of bounded size.

use bytes::Bytes;
use futures::stream::{self, BoxStream};
use futures::{Stream, StreamExt, TryStreamExt};
use reqwest::Response;
use serde_json::Value;
use sse_stream::SseStream;

use super::failure::Failure;
use super::wire::{self, MOST_BYTES};

/// It is more than for a whole reply, since each event repeats its envelope.
const MOST_STREAMED_BYTES: usize = 4 * MOST_BYTES;
/// The last event of a stream of Chat Completions.
pub(super) const DONE: &str = "[DONE]";

/// The text of each event.
pub(super) type Events = BoxStream<'static, Result<String, Failure>>;

pub(super) enum Body {
    Whole(Value),
    Stream(Events),
}

#[derive(Debug, thiserror::Error)]
enum StreamError {
    #[error(transparent)]
    Transport(reqwest::Error),
    #[error("it is larger than {} MiB", MOST_STREAMED_BYTES >> 20)]
    TooLarge,
}

impl From<StreamError> for Failure {
    fn from(error: StreamError) -> Self {
        match error {
            StreamError::Transport(cause) => Self::Transport(cause),
            large => Self::NotAReply(large.to_string()),
        }
    }
}

/// The answer to a request for a stream. Its first byte tells whether it is one, as servers mislabel both kinds.
pub(super) async fn open(mut response: Response, is_lines: bool) -> Result<Body, Failure> {
    let mut start = Vec::new();
    let mut first = None;
    while first.is_none()
        && let Some(chunk) = wire::read_more(&mut response, &mut start).await?
    {
        first = chunk.iter().copied().find(|byte| !byte.is_ascii_whitespace());
    }
    Ok(match first {
        Some(b'{') if is_lines => Body::Stream(lines(bounded(start, response))),
        // A comment, or one of the fields `data`, `event`, `id` and `retry`.
        Some(b':' | b'd' | b'e' | b'i' | b'r') => Body::Stream(sse(start, response)),
        _ => Body::Whole(wire::json_after(start, response).await?),
    })
}

fn bounded(start: Vec<u8>, response: Response) -> impl Stream<Item = Result<Bytes, StreamError>> {
    let mut room = MOST_STREAMED_BYTES;
    let start = (!start.is_empty()).then(|| Ok(start.into()));
    stream::iter(start).chain(response.bytes_stream()).map(move |piece| {
        let piece: Bytes = piece.map_err(StreamError::Transport)?;
        room = room.checked_sub(piece.len()).ok_or(StreamError::TooLarge)?;
        Ok(piece)
    })
}

/// Server-sent events, of which `start` has been read already.
pub(super) fn sse(start: Vec<u8>, response: Response) -> Events {
    let failure = |error| match error {
        sse_stream::Error::Body(cause) => match cause.downcast::<StreamError>() {
            Ok(own) => Failure::from(*own),
            Err(other) => Failure::NotAReply(other.to_string()),
        },
        other => Failure::NotAReply(other.to_string()),
    };
    let data = move |event: Result<sse_stream::Sse, _>| {
        let data = event.map(|event| event.data.filter(|data| !data.is_empty())).map_err(failure);
        std::future::ready(data.transpose())
    };
    // The parser reports a bad line ahead of the good events in the same piece, so a piece is one line.
    let pieces = bounded(start, response).map_ok(|piece| stream::iter(by_line(piece))).try_flatten();
    SseStream::from_bytes_stream(pieces).filter_map(data).boxed()
}

fn by_line(mut piece: Bytes) -> impl Iterator<Item = Result<Bytes, StreamError>> {
    std::iter::from_fn(move || {
        let line = piece.split_inclusive(|byte| b"\r\n".contains(byte)).next()?;
        Some(Ok(piece.split_to(line.len())))
    })
}

fn lines(bytes: impl Stream<Item = Result<Bytes, StreamError>> + Send + 'static) -> Events {
    let mut line = Vec::new();
    let mut split = move |piece: Bytes| {
        let mut ended = Vec::new();
        for part in piece.split_inclusive(|&byte| byte == b'\n') {
            line.extend_from_slice(part);
            if part.ends_with(b"\n") {
                let text = String::from_utf8_lossy(line.trim_ascii()).into_owned();
                ended.extend((!text.is_empty()).then_some(Ok(text)));
                line.clear();
            }
        }
        ended
    };
    // The last line may have no end of its own.
    let ended = bytes.chain(stream::iter([Ok(Bytes::from_static(b"\n"))]));
    ended
        .flat_map(move |piece| stream::iter(piece.map_or_else(|error| vec![Err(error.into())], &mut split)))
        .boxed()
}
