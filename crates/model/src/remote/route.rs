//! The URL and headers with which each provider is called.

use std::net::{IpAddr, Ipv6Addr};
use std::sync::atomic::AtomicBool;

use hivewright_core::{Invalid, invalid};
use reqwest::Url;

use super::endpoint::Endpoint;
use crate::{ModelName, Provider};

const OLLAMA_PORT: u16 = 11434;
/// Anything shorter is a placeholder, and blanking it out would garble ordinary words.
const SHORTEST_SECRET: usize = 4;

pub(super) struct Route {
    pub(super) name: ModelName,
    pub(super) url: Url,
    key: Option<String>,
    /// The server has turned down the field that carries a schema.
    pub(super) refuses_format: AtomicBool,
}

impl Route {
    pub(super) fn new(name: &ModelName, endpoint: &Endpoint) -> Result<Self, Invalid> {
        let url = url(name, filled(&endpoint.base_url))?;
        let key = match (name.provider.key_variable(), filled(&endpoint.api_key)) {
            (None, _) => None,
            (Some(_), None) if matches!(name.provider, Provider::OpenAiCompatible | Provider::Ollama) => None,
            (Some(variable), None) => return Err(invalid!("{name} needs an API key; set {variable}")),
            (Some(_), Some(key)) if key.chars().all(|c| c.is_ascii_graphic() || c == ' ') => {
                Some(key.to_owned())
            }
            (Some(variable), Some(_)) => {
                return Err(invalid!(
                    "the key for {name} has characters that HTTP cannot carry; check {variable}"
                ));
            }
        };
        Ok(Self { name: name.clone(), url, key, refuses_format: AtomicBool::new(false) })
    }

    pub(super) fn headers(&self) -> Vec<(&'static str, String)> {
        match (self.name.provider, self.key.clone()) {
            (_, None) => vec![],
            (Provider::Anthropic, Some(key)) => {
                vec![("x-api-key", key), ("anthropic-version", "2023-06-01".into())]
            }
            (Provider::Gemini, Some(key)) => vec![("x-goog-api-key", key)],
            (_, Some(key)) => vec![("authorization", format!("Bearer {key}"))],
        }
    }

    pub(super) fn is_on_this_machine(&self) -> bool {
        let host = self.url.host_str().unwrap_or_default().trim_matches(['[', ']']);
        host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback() || ip.is_unspecified())
    }

    /// The URL without the user, password and query, any of which may be secret.
    pub(super) fn address(&self) -> String {
        format!("{}{}", self.url.origin().ascii_serialization(), self.url.path())
    }

    pub(super) fn scrub(&self, text: &str) -> String {
        match &self.key {
            Some(key) if key.len() >= SHORTEST_SECRET => text.replace(key, "[key]"),
            _ => text.to_owned(),
        }
    }
}

/// What to tell a person to check, when a provider is not where it was expected.
pub(super) fn url_setting(provider: Provider) -> &'static str {
    provider.base_url_variable().unwrap_or("the base URL")
}

/// An empty variable means the same as an unset one.
fn filled(setting: &Option<String>) -> Option<&str> {
    setting.as_deref().map(str::trim).filter(|text| !text.is_empty())
}

fn url(name: &ModelName, base_url: Option<&str>) -> Result<Url, Invalid> {
    let setting = url_setting(name.provider);
    // Where a provider's SDK adds the version itself, people often write it all the same.
    let (usual_base, surplus, path) = match name.provider {
        Provider::Local => {
            return Err(invalid!("{name} runs in this process and has no endpoint to connect to"));
        }
        Provider::OpenAi => (Some("https://api.openai.com/v1"), "", "chat/completions".into()),
        Provider::OpenAiResponses => (Some("https://api.openai.com/v1"), "", "responses".into()),
        Provider::Anthropic => (Some("https://api.anthropic.com"), "/v1", "v1/messages".into()),
        Provider::Gemini => {
            let model = name.model.trim_start_matches("models/");
            let path = format!("v1beta/models/{model}:generateContent");
            (Some("https://generativelanguage.googleapis.com"), "/v1beta", path)
        }
        Provider::DeepSeek => (Some("https://api.deepseek.com"), "", "chat/completions".into()),
        Provider::Ollama => (Some("127.0.0.1"), "/v1", "api/chat".into()),
        Provider::OpenAiCompatible => (None, "", "chat/completions".into()),
    };
    let base = base_url.or(usual_base).ok_or_else(|| {
        invalid!("{name} needs the server's address; set {setting}, for example to http://localhost:8080/v1")
    })?;
    let base = if name.provider == Provider::Ollama { ollama_base(base) } else { base.to_owned() };
    let mut url =
        Url::parse(&base).ok().filter(|url| matches!(url.scheme(), "http" | "https")).ok_or_else(|| {
            invalid!("the address for {name} is not an http:// or https:// URL; check {setting}")
        })?;
    let prefix = url.path().trim_end_matches('/');
    let path = format!("{}/{path}", prefix.strip_suffix(surplus).unwrap_or(prefix));
    url.set_path(&path);
    Ok(url)
}

/// `OLLAMA_HOST` may leave out the scheme, the host or the port. With a scheme, the scheme's own port applies.
fn ollama_base(text: &str) -> String {
    if text.contains("://") {
        return text.to_owned();
    }
    let (authority, path) = text.split_once('/').unwrap_or((text, ""));
    let authority = match authority.rsplit_once(':') {
        _ if authority.parse::<Ipv6Addr>().is_ok() => format!("[{authority}]:{OLLAMA_PORT}"),
        Some(("", port)) => format!("127.0.0.1:{port}"),
        Some(_) if !authority.ends_with(']') => authority.to_owned(),
        _ => format!("{authority}:{OLLAMA_PORT}"),
    };
    format!("http://{authority}/{path}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn base_urls_are_read_as_each_providers_sdk_reads_them() {
        for (model, base, expected) in [
            ("openai/m", None, "https://api.openai.com/v1/chat/completions"),
            ("openai-responses/m", Some("http://h/v1/"), "http://h/v1/responses"),
            (
                "openai-compatible/m",
                Some("http://h/a/v1?version=2"),
                "http://h/a/v1/chat/completions?version=2",
            ),
            ("anthropic/m", None, "https://api.anthropic.com/v1/messages"),
            ("anthropic/m", Some("http://h/proxy/"), "http://h/proxy/v1/messages"),
            ("anthropic/m", Some("http://h/v1"), "http://h/v1/messages"),
            ("gemini/models/m", Some("http://h/v1beta/"), "http://h/v1beta/models/m:generateContent"),
            ("deepseek/m", None, "https://api.deepseek.com/chat/completions"),
            ("ollama/m", None, "http://127.0.0.1:11434/api/chat"),
            ("ollama/m", Some("box"), "http://box:11434/api/chat"),
            ("ollama/m", Some("box:80/llm/"), "http://box/llm/api/chat"),
            ("ollama/m", Some(":9000"), "http://127.0.0.1:9000/api/chat"),
            ("ollama/m", Some("::1"), "http://[::1]:11434/api/chat"),
            ("ollama/m", Some("[::1]"), "http://[::1]:11434/api/chat"),
            ("ollama/m", Some("https://box"), "https://box/api/chat"),
        ] {
            assert_eq!(url(&model.parse().unwrap(), base).unwrap().as_str(), expected);
        }
    }
}
