//! The environment variables that Hugging Face's clients share.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use reqwest::Url;

/// Long enough for a mirror that fetches a file before it answers.
const STALL: Duration = Duration::from_secs(60);

pub(crate) struct Settings {
    pub(super) cache: PathBuf,
    pub(super) endpoint: Url,
    pub(super) token: Option<String>,
    pub(super) user_agent: String,
    pub(super) offline: bool,
    /// How long a connection may be silent.
    pub(super) stall: Duration,
    /// The wait before the first retry, which then doubles.
    pub(super) backoff: Duration,
}

impl Settings {
    pub(crate) fn read(environment: &dyn Fn(&str) -> Option<String>) -> Result<Self> {
        let variable = |name: &str| environment(name).filter(|value| !value.is_empty());
        let path = |name: &str| variable(name).map(PathBuf::from);
        let is_on = |name: &str| {
            variable(name)
                .is_some_and(|value| !matches!(&*value.to_lowercase(), "0" | "false" | "no" | "off"))
        };

        let user_caches = path("XDG_CACHE_HOME")
            .unwrap_or_else(|| path("HOME").unwrap_or_else(std::env::temp_dir).join(".cache"));
        let home = path("HF_HOME").unwrap_or_else(|| user_caches.join("huggingface"));
        let cache = path("HF_HUB_CACHE").or_else(|| path("HUGGINGFACE_HUB_CACHE"));

        let token_files = path("HF_TOKEN_PATH").into_iter().chain([home.join("token")]);
        let token = (variable("HF_TOKEN").into_iter())
            .chain(token_files.filter_map(|file| std::fs::read_to_string(file).ok()))
            .map(|token| token.trim().to_owned())
            .find(|token| !token.is_empty());

        let endpoint = variable("HF_ENDPOINT").unwrap_or_else(|| "https://huggingface.co".to_owned());
        let endpoint = (Url::parse(&endpoint).ok())
            .filter(|url| matches!(url.scheme(), "http" | "https"))
            .context("HF_ENDPOINT must be an address that starts with https:// or http://")?;
        let stall = variable("HF_HUB_DOWNLOAD_TIMEOUT").map_or(Some(STALL), |text| seconds(&text));
        let origin = variable("HF_HUB_USER_AGENT_ORIGIN").map(|origin| format!("; {origin}"));
        Ok(Self {
            cache: cache.unwrap_or_else(|| home.join("hub")),
            endpoint,
            token: token.filter(|_| !is_on("HF_HUB_DISABLE_IMPLICIT_TOKEN")),
            user_agent: format!("hivewright/{}{}", env!("CARGO_PKG_VERSION"), origin.unwrap_or_default()),
            offline: is_on("HF_HUB_OFFLINE"),
            stall: stall.context("HF_HUB_DOWNLOAD_TIMEOUT must be a number of seconds above 0")?,
            backoff: Duration::from_millis(250),
        })
    }
}

fn seconds(text: &str) -> Option<Duration> {
    Duration::try_from_secs_f64(text.trim().parse().ok()?).ok().filter(|duration| !duration.is_zero())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(variables: &[(&str, &str)]) -> Result<Settings> {
        Settings::read(&|wanted| {
            variables.iter().find(|(name, _)| *name == wanted).map(|(_, value)| value.to_string())
        })
    }

    #[test]
    fn the_most_specific_variable_places_the_cache() {
        let variables = [
            ("HF_HUB_CACHE", "/a"),
            ("HUGGINGFACE_HUB_CACHE", "/b"),
            ("HF_HOME", "/c"),
            ("XDG_CACHE_HOME", "/d"),
            ("HOME", "/e"),
        ];
        let caches = ["/a", "/b", "/c/hub", "/d/huggingface/hub", "/e/.cache/huggingface/hub"];
        for (first, cache) in caches.into_iter().enumerate() {
            assert_eq!(read(&variables[first..]).unwrap().cache, PathBuf::from(cache));
        }
    }

    #[test]
    fn the_token_comes_from_the_variable_then_the_named_file_then_the_login() {
        let home = tempfile::tempdir().unwrap();
        let named = home.path().join("named");
        std::fs::write(&named, "named\n").unwrap();
        std::fs::write(home.path().join("token"), "login\n").unwrap();
        let variables = [
            ("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1"),
            ("HF_TOKEN", "variable"),
            ("HF_TOKEN_PATH", named.to_str().unwrap()),
            ("HF_HOME", home.path().to_str().unwrap()),
        ];
        for (first, token) in [None, Some("variable"), Some("named"), Some("login")].into_iter().enumerate() {
            assert_eq!(read(&variables[first..]).unwrap().token.as_deref(), token);
        }
    }

    #[test]
    fn an_unusable_value_is_refused_by_name() {
        for variable in [("HF_ENDPOINT", "mirror:8080"), ("HF_HUB_DOWNLOAD_TIMEOUT", "0")] {
            let error = read(&[variable, ("HOME", "/e")]).err().unwrap();
            assert!(error.to_string().starts_with(variable.0), "{error}");
        }
    }
}
