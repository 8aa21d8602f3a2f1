//! A provider's address and key, checked, and the HTTP client that reaches it.

use std::net::IpAddr;
use std::time::Duration;

use hivewright_core::{Invalid, invalid};
use reqwest::{RequestBuilder, Url};

use super::dialect::{self, Dialect, Profile};
use super::endpoint::Endpoint;
use crate::{Provider, ProviderName};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// Anything shorter is a placeholder, and blanking it out would garble ordinary words.
const SHORTEST_SECRET: usize = 4;

pub(super) struct Server {
    pub(super) name: ProviderName,
    pub(super) dialect: &'static dyn Dialect,
    base: Url,
    key: Option<String>,
    /// What to tell a person to check, when the key is refused.
    pub(super) key_setting: String,
    /// What to tell a person to check, when the provider is not where it was expected.
    pub(super) url_setting: String,
    http: reqwest::Client,
}

impl Server {
    /// `subject` is what an error calls it.
    pub(super) fn new(name: &ProviderName, subject: &str, endpoint: &Endpoint) -> Result<Self, Invalid> {
        let built_in = name.built_in();
        let dialect = dialect::of(name.kind(endpoint.kind)?)
            .ok_or_else(|| invalid!("{subject} runs in this process and has no endpoint to connect to"))?;
        let setting = |variable: Option<&str>, key: &str| {
            variable.map_or_else(|| format!("{key} under [providers.{name}]"), str::to_owned)
        };
        let url_setting = setting(built_in.and_then(Provider::base_url_variable), "base_url");
        let key_variable = endpoint.key_variable.as_deref().or(built_in.and_then(Provider::key_variable));
        let key_setting = setting(key_variable, "key_env");
        let base_url = filled(&endpoint.base_url);
        let base = base(dialect, base_url, subject, &url_setting)?;
        // A named server may be one's own, whatever API it speaks.
        let is_own = built_in.is_none() && base_url.is_some();
        let may_lack_key = is_own || !dialect.profile().needs_key;
        let key = match filled(&endpoint.api_key) {
            None if may_lack_key && endpoint.key_variable.is_none() => None,
            None => return Err(invalid!("{subject} needs an API key; set {key_setting}")),
            Some(key) if key.chars().all(|c| c.is_ascii_graphic() || c == ' ') => Some(key.to_owned()),
            Some(_) => {
                return Err(invalid!(
                    "the key for {subject} has characters that HTTP cannot carry; check {key_setting}"
                ));
            }
        };
        let http = client(&base, endpoint.timeout)
            .map_err(|error| invalid!("cannot set up an HTTP client for {subject}: {error}"))?;
        Ok(Self { name: name.clone(), dialect, base, key, key_setting, url_setting, http })
    }

    pub(super) fn kind(&self) -> Provider {
        self.dialect.profile().kind
    }

    /// `path` follows the API's version, and may end in a query of one pair.
    pub(super) fn url(&self, path: &str) -> Url {
        let (path, query) = path.split_once('?').unwrap_or((path, ""));
        let mut url = self.base.clone();
        url.set_path(&format!("{}/{path}", self.base.path().trim_end_matches('/')));
        if let Some((name, value)) = query.split_once('=') {
            url.query_pairs_mut().append_pair(name, value);
        }
        url
    }

    /// A request that carries the key as `dialect` has it.
    pub(super) fn post(&self, dialect: &dyn Dialect, url: Url) -> RequestBuilder {
        dialect.authorize(self.http.post(url), self.key.as_deref())
    }

    pub(super) fn scrub(&self, text: &str) -> String {
        match &self.key {
            Some(key) if key.len() >= SHORTEST_SECRET => text.replace(key, "[key]"),
            _ => text.to_owned(),
        }
    }
}

/// A URL without the user, password and query, any of which may be secret.
pub(super) fn shown(url: &Url) -> String {
    format!("{}{}", url.origin().ascii_serialization(), url.path())
}

fn client(base: &Url, silence: Duration) -> reqwest::Result<reqwest::Client> {
    let http = reqwest::Client::builder()
        .user_agent(concat!("hivewright/", env!("CARGO_PKG_VERSION")))
        .read_timeout(silence)
        .connect_timeout(CONNECT_TIMEOUT)
        // It retries only over HTTP/2, and would keep a copy of every request in order to.
        .retry(reqwest::retry::never().max_retries_per_request(0))
        // A redirect would carry the key's header to whichever host it names.
        .redirect(reqwest::redirect::Policy::none());
    let host = base.host_str().unwrap_or_default().trim_matches(['[', ']']);
    let is_on_this_machine =
        host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback() || ip.is_unspecified());
    if is_on_this_machine { http.no_proxy() } else { http }.build()
}

/// An empty variable means the same as an unset one.
fn filled(setting: &Option<String>) -> Option<&str> {
    setting.as_deref().map(str::trim).filter(|text| !text.is_empty())
}

fn base(dialect: &dyn Dialect, given: Option<&str>, subject: &str, setting: &str) -> Result<Url, Invalid> {
    let &Profile { usual_base_url, version, .. } = dialect.profile();
    let base = given.or(usual_base_url).ok_or_else(|| {
        invalid!(
            "{subject} needs the server's address; set {setting}, for example to http://localhost:8080/v1"
        )
    })?;
    let base = dialect.base_url(base);
    let mut url =
        Url::parse(&base).ok().filter(|url| matches!(url.scheme(), "http" | "https")).ok_or_else(|| {
            invalid!("the address for {subject} is not an http:// or https:// URL; check {setting}")
        })?;
    // Where a provider's SDK adds the version itself, people often write it all the same.
    let prefix = url.path().trim_end_matches('/');
    let path = format!("{}{version}", prefix.strip_suffix(version).unwrap_or(prefix));
    url.set_path(&path);
    Ok(url)
}
