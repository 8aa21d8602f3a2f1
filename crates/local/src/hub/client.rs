//! Requests for one file on the hub: redirects, the token, and which failures are worth a retry.

use std::time::Duration;

use anyhow::{Context, Error, Result, anyhow, bail, ensure};
use reqwest::header::{LOCATION, RANGE, RETRY_AFTER};
use reqwest::redirect::Policy;
use reqwest::{Method, Response, StatusCode, Url};

use super::settings::Settings;

const MAX_REDIRECTS: usize = 10;
const MAX_RETRIES: u32 = 5;
const MAX_WAIT: Duration = Duration::from_secs(60);
const COMMIT: &str = "x-repo-commit";
const LINKED_ETAG: &str = "x-linked-etag";

/// What the hub says of a file before it is downloaded.
pub(super) struct Metadata {
    pub(super) commit: String,
    pub(super) etag: String,
    pub(super) size: Option<u64>,
    /// Known for the large files, which the hub names by this hash.
    pub(super) sha256: Option<String>,
}

/// A failure that may pass.
#[derive(Debug)]
pub(super) struct Transient {
    cause: String,
    retry_after: Option<Duration>,
}

impl std::fmt::Display for Transient {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(&self.cause)
    }
}

impl std::error::Error for Transient {}

impl From<reqwest::Error> for Transient {
    fn from(error: reqwest::Error) -> Self {
        let cause = if error.is_timeout() {
            "the connection stalled (HF_HUB_DOWNLOAD_TIMEOUT sets the seconds to wait)".to_owned()
        } else {
            // A redirect's address is signed, and so is not to be shown.
            format!("{:#}", Error::new(error.without_url()))
        };
        Self { cause, retry_after: None }
    }
}

pub(super) struct Client<'a> {
    http: reqwest::Client,
    settings: &'a Settings,
    url: Url,
}

impl<'a> Client<'a> {
    pub(super) fn new(settings: &'a Settings, repository: &str, file: &str) -> Result<Self> {
        let mut url = settings.endpoint.clone();
        (url.path_segments_mut().map_err(|()| anyhow!("HF_ENDPOINT cannot have a path"))?)
            .pop_if_empty()
            .extend(repository.split('/').chain(["resolve", "main"]).chain(file.split('/')));
        let http = reqwest::Client::builder()
            .user_agent(&settings.user_agent)
            .redirect(Policy::none())
            .connect_timeout(settings.stall)
            .read_timeout(settings.stall)
            .build()?;
        Ok(Self { http, settings, url })
    }

    /// `None` if the hub has no such file.
    pub(super) async fn metadata(&self) -> Result<Option<Metadata>> {
        let mut failures = 0;
        let response = loop {
            match self.send(Method::HEAD, 0).await {
                Ok(response) => break response,
                Err(error) => self.back_off(error, &mut failures).await?,
            }
        };
        if response.status() == StatusCode::NOT_FOUND {
            return Ok(None);
        }
        let linked_etag = header(&response, LINKED_ETAG).map(unquoted);
        let own_size = header(&response, "content-length").filter(|_| response.status().is_success());
        Ok(Some(Metadata {
            commit: file_name(header(&response, COMMIT), "X-Repo-Commit")?,
            etag: file_name(etag(&response), "ETag")?,
            size: header(&response, "x-linked-size").or(own_size).and_then(|size| size.parse().ok()),
            sha256: linked_etag.filter(|etag| etag.len() == 64).map(str::to_lowercase),
        }))
    }

    /// The file from `offset` on if the status is 206, and otherwise all of it.
    pub(super) async fn content(&self, offset: u64) -> Result<Response> {
        let response = self.send(Method::GET, offset).await?;
        ensure!(response.status().is_success(), "the hub answered {}", response.status());
        Ok(response)
    }

    /// Waits before the next attempt, or gives `error` back if there is to be none.
    pub(super) async fn back_off(&self, error: Error, failures: &mut u32) -> Result<()> {
        let wait = match error.downcast_ref::<Transient>() {
            Some(failure) if *failures < MAX_RETRIES => {
                failure.retry_after.unwrap_or(self.settings.backoff * 2_u32.pow(*failures))
            }
            _ => return Err(error),
        };
        *failures += 1;
        tokio::time::sleep(wait.min(MAX_WAIT)).await;
        Ok(())
    }

    /// Redirects are followed here, so that the token goes to the endpoint alone.
    async fn send(&self, method: Method, offset: u64) -> Result<Response> {
        let mut url = self.url.clone();
        for _ in 0..=MAX_REDIRECTS {
            let mut request = self.http.request(method.clone(), url.clone());
            if let Some(token) = self.settings.token.as_ref().filter(|_| url.origin() == self.url.origin()) {
                request = request.bearer_auth(token);
            }
            if offset > 0 {
                request = request.header(RANGE, format!("bytes={offset}-"));
            }
            let request = request.build().map_err(reqwest::Error::without_url);
            let request = request.context("the token or a redirect's address is malformed")?;
            let response = self.http.execute(request).await.map_err(Transient::from)?;
            // A file is described by the redirect to its content, and not by the host that serves it.
            let described =
                method == Method::HEAD && header(&response, COMMIT).is_some() && etag(&response).is_some();
            let redirected = response.status().is_redirection() && !described;
            match header(&response, LOCATION.as_str()).filter(|_| redirected) {
                Some(location) => url = url.join(location).context("the hub's redirect is malformed")?,
                None => return accepted(response),
            }
        }
        bail!("the hub redirected more than {MAX_REDIRECTS} times")
    }
}

fn accepted(response: Response) -> Result<Response> {
    let status = response.status();
    let cause = format!("the hub answered {status}");
    match status.as_u16() {
        200..=399 | 404 => Ok(response),
        401 | 403 => bail!("{cause}; a private or gated model needs an HF_TOKEN that may read it"),
        408 | 429 | 500 | 502..=504 => {
            let seconds = header(&response, RETRY_AFTER.as_str()).and_then(|seconds| seconds.parse().ok());
            bail!(Transient { cause, retry_after: seconds.map(Duration::from_secs) })
        }
        _ => bail!(cause),
    }
}

fn header<'a>(response: &'a Response, name: &str) -> Option<&'a str> {
    response.headers().get(name)?.to_str().ok()
}

fn etag(response: &Response) -> Option<&str> {
    header(response, LINKED_ETAG).or_else(|| header(response, "etag")).map(unquoted)
}

fn unquoted(etag: &str) -> &str {
    etag.trim_start_matches("W/").trim_matches('"')
}

/// The value names a file in the cache, and must not lead out of it.
fn file_name(value: Option<&str>, header: &str) -> Result<String> {
    let value = value.filter(|value| !matches!(*value, "" | "." | "..") && !value.contains('/'));
    value.map(str::to_owned).with_context(|| format!("the hub sent no usable {header} header"))
}
