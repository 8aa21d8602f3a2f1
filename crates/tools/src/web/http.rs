//! The HTTP client of the tools that reach outside.

use std::error::Error;
use std::net::IpAddr;

use hivewright_core::{Invalid, invalid};
use reqwest::{Client, ClientBuilder, Response, Url, redirect};

pub(super) const MAX_BODY_BYTES: usize = 2 << 20;

pub(super) fn builder() -> ClientBuilder {
    Client::builder()
        .user_agent(concat!("hivewright/", env!("CARGO_PKG_VERSION")))
        .redirect(redirect::Policy::none())
}

/// Checks the URL of a service that the user runs or chose, and makes a client that stays on its origin.
pub(crate) fn service(url: &str) -> Result<(Url, Client), Invalid> {
    let url = (Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https")))
        .ok_or_else(|| invalid!("{url:?} is not an http or https URL; write it as https://host/path"))?;
    let origin = url.origin();
    let mut builder = builder().redirect(redirect::Policy::custom(move |attempt| {
        if attempt.url().origin() == origin && attempt.previous().len() <= 5 {
            attempt.follow()
        } else {
            attempt.stop()
        }
    }));
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    if host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback()) {
        builder = builder.no_proxy();
    }
    let client = builder.build().map_err(|error| invalid!("cannot set up HTTP: {}", causes(&error)))?;
    Ok((url, client))
}

/// The start of a response.
pub(super) struct Body {
    pub(super) bytes: Vec<u8>,
    pub(super) is_cut: bool,
}

pub(super) async fn read(mut response: Response) -> reqwest::Result<Body> {
    let mut bytes = Vec::new();
    while bytes.len() <= MAX_BODY_BYTES
        && let Some(chunk) = response.chunk().await?
    {
        bytes.extend_from_slice(&chunk);
    }
    let is_cut = bytes.len() > MAX_BODY_BYTES;
    bytes.truncate(MAX_BODY_BYTES);
    Ok(Body { bytes, is_cut })
}

/// An error with what lies under it, since reqwest keeps the useful part ("connection refused") at the bottom.
pub(crate) fn causes(error: &(dyn Error + 'static)) -> String {
    let mut message = error.to_string();
    for cause in std::iter::successors(error.source(), |&error| error.source()) {
        let cause = cause.to_string();
        if !message.contains(&cause) {
            message = format!("{message}: {cause}");
        }
    }
    message
}
