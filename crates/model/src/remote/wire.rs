//! One POST to a provider, and a reply of bounded size.

use reqwest::{RequestBuilder, Response};
use serde::Serialize;
use serde_json::Value;

use super::{failure::Failure, route::Route};

/// Far more than any model writes, so only a broken server or a wrong address passes it.
pub(super) const MOST_BYTES: usize = 32 << 20;

/// The body is copied in at once, so its tree need not be kept while the model thinks.
pub(super) fn request(route: &Route, body: &impl Serialize) -> RequestBuilder {
    route.server.post(route.url.clone()).json(body)
}

/// A response whose status is a success, with its body still to be read.
pub(super) async fn send(request: RequestBuilder) -> Result<Response, Failure> {
    let mut response = request.send().await.map_err(Failure::Transport)?;
    if response.status().is_success() {
        return Ok(response);
    }
    // The status says what to do, even if its explanation is cut off.
    let body = text(&mut response).await.unwrap_or_default();
    Err(Failure::status(response.status(), response.headers(), body))
}

pub(super) async fn json(mut response: Response) -> Result<Value, Failure> {
    let text = text(&mut response).await?;
    serde_json::from_str(&text).map_err(|_| Failure::NotAReply(text))
}

pub(super) async fn text(response: &mut Response) -> Result<String, Failure> {
    let mut bytes = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(Failure::Transport)? {
        if bytes.len() + chunk.len() > MOST_BYTES {
            return Err(Failure::NotAReply(format!("it is larger than {} MiB", MOST_BYTES >> 20)));
        }
        bytes.extend_from_slice(&chunk);
    }
    Ok(String::from_utf8(bytes)
        .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned()))
}
