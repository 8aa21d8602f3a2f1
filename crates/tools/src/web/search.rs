//! `web_search`, through SearXNG's JSON API.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use hivewright_core::chat::ToolSpec;
use hivewright_core::text::one_line;
use hivewright_core::toolkit::Effect;
use hivewright_core::{Invalid, invalid};
use reqwest::{Client, StatusCode, Url};
use serde::Deserialize;
use serde_json::{Value, json};

use super::http::{self, causes};
use crate::tool::{parse, spec};
use crate::{Tool, ToolError, Workspace};

const MAX_RESULTS: usize = 8;
const MAX_URL_BYTES: usize = 1000;
const TIMEOUT: Duration = Duration::from_secs(30);

/// The `web_search` tool. `endpoint` is a SearXNG instance's address, with or without `/search`.
pub fn search_tool(endpoint: &str) -> Result<Arc<dyn Tool>, Invalid> {
    let (mut url, client) = http::service(endpoint).map_err(|error| invalid!("search endpoint: {error}"))?;
    let path = url.path().trim_end_matches('/');
    let path = format!("{}/search", path.strip_suffix("/search").unwrap_or(path));
    url.set_path(&path);
    Ok(Arc::new(Search { url, client }))
}

struct Search {
    url: Url,
    client: Client,
}

#[derive(Deserialize)]
struct Arguments {
    query: String,
}

#[derive(Deserialize)]
struct Answer {
    results: Vec<Hit>,
    /// Wikipedia's article comes here, and not among the results.
    #[serde(default)]
    infoboxes: Vec<Infobox>,
    #[serde(default)]
    unresponsive_engines: Vec<Value>,
}

#[derive(Deserialize)]
struct Hit {
    url: Option<String>,
    title: Option<String>,
    content: Option<String>,
}

#[derive(Deserialize)]
struct Infobox {
    id: Option<String>,
    infobox: Option<String>,
    content: Option<String>,
}

#[async_trait]
impl Tool for Search {
    fn spec(&self) -> ToolSpec {
        let parameters =
            json!({"type": "object", "properties": {"query": {"type": "string"}}, "required": ["query"]});
        spec("web_search", "Search the web. Gives titles, URLs and snippets.", parameters)
    }

    fn effect(&self) -> Effect {
        Effect::OutsideRead
    }

    async fn call(&self, _: &Workspace, arguments: Value) -> Result<String, ToolError> {
        let Arguments { query } = parse(arguments)?;
        if query.trim().is_empty() {
            return Err(ToolError("the query is empty; give some words to search for".to_owned()));
        }
        let request = self
            .client
            .get(self.url.clone())
            .query(&[("q", &*without_redirects(&query)), ("format", "json")]);
        let response = request.timeout(TIMEOUT).send().await.map_err(failed)?;
        let status = response.status();
        if !status.is_success() {
            let remedy = match status {
                StatusCode::FORBIDDEN => {
                    "its JSON format is off: the user can add json to `search.formats` in its settings.yml"
                }
                StatusCode::TOO_MANY_REQUESTS => "wait, or the user can relax its limiter",
                _ => "try again, or the user can check the endpoint",
            };
            return Err(ToolError(format!("the search engine answered {status}; {remedy}")));
        }
        let body = http::read(response).await.map_err(failed)?;
        list(serde_json::from_slice(&body.bytes).map_err(|_| {
            ToolError("the answer is not SearXNG's JSON; the user can check the endpoint".to_owned())
        })?)
    }
}

/// SearXNG answers a word that begins with `!!` by redirecting to another site, unless it is quoted.
fn without_redirects(query: &str) -> String {
    let quoted = |word: &str| if word.starts_with("!!") { format!("\"{word}\"") } else { word.to_owned() };
    query.split_whitespace().map(quoted).collect::<Vec<_>>().join(" ")
}

fn list(answer: Answer) -> Result<String, ToolError> {
    let boxes = answer.infoboxes.into_iter().map(|Infobox { id, infobox, content }| Hit {
        url: id,
        title: infobox,
        content,
    });
    let entries = boxes.chain(answer.results).filter_map(|hit| {
        // Half a URL is of no use, so an overlong one is left out rather than clipped.
        let url = Url::parse(&hit.url?).ok().filter(|url| url.as_str().len() <= MAX_URL_BYTES)?;
        let title = one_line(&hit.title.unwrap_or_default(), 150);
        let snippet = one_line(&hit.content.unwrap_or_default(), 300);
        Some(format!("{title}\n{url}\n{snippet}").trim().to_owned())
    });
    let entries: Vec<_> = (1..=MAX_RESULTS).zip(entries).map(|(n, entry)| format!("{n}. {entry}")).collect();
    match (entries.is_empty(), answer.unresponsive_engines.len()) {
        (false, _) => Ok(entries.join("\n\n")),
        (true, 0) => Ok("No results.".to_owned()),
        (true, down) => Err(ToolError(format!("no results, but {down} of the engines failed; try again"))),
    }
}

/// The endpoint's URL may hold a key, so it is not passed on to the model.
fn failed(error: reqwest::Error) -> ToolError {
    let causes = causes(&error.without_url());
    ToolError(format!("the search failed ({causes}); the user can check that the search engine is running"))
}
