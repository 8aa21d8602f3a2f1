//! `fetch_url`: one GET request, checked at every hop.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use hivewright_core::Invalid;
use hivewright_core::chat::ToolSpec;
use hivewright_core::toolkit::Effect;
use reqwest::header::{ACCEPT, CONTENT_TYPE, LOCATION};
use reqwest::{Response, Url};
use serde::Deserialize;
use serde_json::{Value, json};

use super::hosts::AllowedHosts;
use super::http::{self, causes};
use super::page::{self, Format};
use crate::tool::{parse, spec};
use crate::{Tool, ToolError, Workspace};

const MAX_REDIRECTS: usize = 5;
const TIMEOUT: Duration = Duration::from_secs(30);

/// The `fetch_url` tool, for hosts written as `example.com`, `*.example.com` or `host:port`.
pub fn fetch_tool(allowed_hosts: Vec<String>) -> Result<Arc<dyn Tool>, Invalid> {
    Ok(Arc::new(Fetch(AllowedHosts::new(&allowed_hosts)?)))
}

struct Fetch(AllowedHosts);

#[derive(Deserialize)]
struct Arguments {
    url: String,
    offset: Option<usize>,
}

#[async_trait]
impl Tool for Fetch {
    fn spec(&self) -> ToolSpec {
        let properties = json!({
            "url": {"type": "string"},
            "offset": {"type": "integer", "description": "Where to read on in a clipped page"},
        });
        let parameters = json!({"type": "object", "properties": properties, "required": ["url"]});
        spec("fetch_url", "Read a web page as text.", parameters)
    }

    fn effect(&self) -> Effect {
        Effect::OutsideRead
    }

    async fn call(&self, _: &Workspace, arguments: Value) -> Result<String, ToolError> {
        let Arguments { url, offset } = parse(arguments)?;
        let url = Url::parse(&url)
            .map_err(|error| ToolError(format!("that is not a URL ({error}); write https://host/path")))?;
        tokio::time::timeout(TIMEOUT, self.read(url, offset.unwrap_or(0))).await.map_err(|_| {
            ToolError(format!("the page took over {} seconds; try again or try another", TIMEOUT.as_secs()))
        })?
    }
}

impl Fetch {
    async fn read(&self, url: Url, offset: usize) -> Result<String, ToolError> {
        let response = self.follow(url).await?;
        let source = response.url().clone();
        let status = response.status();
        if !status.is_success() {
            return Err(ToolError(format!("{source} answered {status}; check the URL or try another")));
        }
        let content_type = response.headers().get(CONTENT_TYPE).map(|value| value.as_bytes());
        let format = Format::of(&String::from_utf8_lossy(content_type.unwrap_or_default()))?;
        let body = http::read(response).await.map_err(failed)?;
        let part = tokio::task::spawn_blocking(move || page::part(body, format, offset))
            .await
            .map_err(|_| ToolError(format!("cannot turn {source} into text; try another page")))??;
        Ok(format!("Source: {source}\n\n{part}"))
    }

    async fn follow(&self, mut url: Url) -> Result<Response, ToolError> {
        for redirects in 0..=MAX_REDIRECTS {
            let response = self.get(&url).await.map_err(|error| match redirects {
                0 => error,
                _ => ToolError(format!("after a redirect: {error}")),
            })?;
            let location = response.headers().get(LOCATION).filter(|_| response.status().is_redirection());
            let Some(location) = location else { return Ok(response) };
            url = url.join(&String::from_utf8_lossy(location.as_bytes())).map_err(|error| {
                ToolError(format!("{url} redirects to a broken URL ({error}); try another page"))
            })?;
        }
        Err(ToolError(format!("the URL redirects more than {MAX_REDIRECTS} times; try another page")))
    }

    async fn get(&self, url: &Url) -> Result<Response, ToolError> {
        let (host, port) = self.0.check_url(url)?;
        let addresses: Vec<SocketAddr> = tokio::net::lookup_host((host.trim_matches(['[', ']']), port))
            .await
            .map_err(|error| ToolError(format!("cannot find {host} ({error}); check its spelling")))?
            .collect();
        addresses.iter().try_for_each(|address| self.0.check_address(host, *address))?;
        // A second look-up, ours or a proxy's, could give other addresses than those just checked.
        let client = http::builder().no_proxy().resolve_to_addrs(host, &addresses).build().map_err(failed)?;
        client.get(url.clone()).header(ACCEPT, "text/*, */*;q=0.5").send().await.map_err(failed)
    }
}

fn failed(error: reqwest::Error) -> ToolError {
    ToolError(format!("{}; try again or try another page", causes(&error)))
}
