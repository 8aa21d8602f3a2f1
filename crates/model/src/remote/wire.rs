//! One POST to a provider, and a reply of bounded size.

use bytes::Bytes;
use reqwest::{RequestBuilder, Response};
use serde_json::Value;

use super::failure::Failure;

/// Far more than any model writes, so only a broken server or a wrong address passes it.
pub(super) const MOST_BYTES: usize = 32 << 20;

/// A response whose status is a success, with its body still to be read.
pub(super) fn send(request: RequestBuilder) -> impl Future<Output = Result<Response, Failure>> {
    // Outside the future, which then has no room for the request.
    let sent = request.send();
    async {
        let mut response = sent.await.map_err(Failure::Transport)?;
        if response.status().is_success() {
            return Ok(response);
        }
        // The status says what to do, even if its explanation is cut off.
        let body = text(Vec::new(), &mut response).await.unwrap_or_default();
        Err(Failure::status(response.status(), response.headers(), body))
    }
}

/// The body, of which `start` has been read already.
pub(super) async fn json_after(start: Vec<u8>, mut response: Response) -> Result<Value, Failure> {
    let text = text(start, &mut response).await?;
    serde_json::from_str(&text).map_err(|_| Failure::NotAReply(text))
}

pub(super) async fn text(mut bytes: Vec<u8>, response: &mut Response) -> Result<String, Failure> {
    while read_more(response, &mut bytes).await?.is_some() {}
    Ok(String::from_utf8(bytes)
        .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned()))
}

/// Adds the body's next chunk to `bytes`, and returns it.
pub(super) async fn read_more(
    response: &mut Response,
    bytes: &mut Vec<u8>,
) -> Result<Option<Bytes>, Failure> {
    let Some(chunk) = response.chunk().await.map_err(Failure::Transport)? else { return Ok(None) };
    if bytes.len() + chunk.len() > MOST_BYTES {
        return Err(Failure::NotAReply(format!("it is larger than {} MiB", MOST_BYTES >> 20)));
    }
    bytes.extend_from_slice(&chunk);
    Ok(Some(chunk))
}
