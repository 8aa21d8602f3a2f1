//! Providers, and model names of the form `provider/model`.

use std::{fmt, str::FromStr};

use hivewright_core::{Invalid, invalid};
use serde::{Deserialize, Serialize};

/// A kind of provider. Each is also a provider of that name, which needs no settings.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "&'static str")]
pub enum Provider {
    Local,
    OpenAi,
    OpenAiResponses,
    Anthropic,
    Gemini,
    DeepSeek,
    Ollama,
    OpenAiCompatible,
}

impl Provider {
    pub const ALL: [Self; 8] = [
        Self::Local,
        Self::OpenAi,
        Self::OpenAiResponses,
        Self::Anthropic,
        Self::Gemini,
        Self::DeepSeek,
        Self::Ollama,
        Self::OpenAiCompatible,
    ];

    fn list() -> String {
        Self::ALL.map(<&str>::from).join(", ")
    }
}

impl From<Provider> for &'static str {
    fn from(provider: Provider) -> Self {
        match provider {
            Provider::Local => "local",
            Provider::OpenAi => "openai",
            Provider::OpenAiResponses => "openai-responses",
            Provider::Anthropic => "anthropic",
            Provider::Gemini => "gemini",
            Provider::DeepSeek => "deepseek",
            Provider::Ollama => "ollama",
            Provider::OpenAiCompatible => "openai-compatible",
        }
    }
}

impl fmt::Display for Provider {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad((*self).into())
    }
}

impl FromStr for Provider {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        Self::ALL
            .into_iter()
            .find(|&provider| <&str>::from(provider) == text)
            .ok_or_else(|| invalid!("there is no kind of provider {text:?}; use one of {}", Self::list()))
    }
}

impl TryFrom<String> for Provider {
    type Error = Invalid;

    fn try_from(text: String) -> Result<Self, Invalid> {
        text.parse()
    }
}

/// What stands before the slash in a model's name: a built-in provider, or one that the settings name.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize)]
#[serde(try_from = "String")]
pub struct ProviderName(String);

impl ProviderName {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn built_in(&self) -> Option<Provider> {
        Provider::ALL.into_iter().find(|kind| self == kind)
    }

    /// Its kind, given the one that the settings state for it.
    pub fn kind(&self, stated: Option<Provider>) -> Result<Provider, Invalid> {
        match (self.built_in(), stated) {
            (Some(own), Some(stated)) if own != stated => Err(invalid!(
                "{self} is a built-in provider, so its kind cannot be {stated}; give yours another name"
            )),
            (None, Some(Provider::Local)) => Err(invalid!(
                "[providers.{self}] cannot be of the kind local, which is the built-in model; a server on this \
                 machine is openai-compatible or ollama"
            )),
            (own, stated) => own.or(stated).ok_or_else(|| {
                invalid!(
                    "there is no provider {:?}; use one of {}, or give [providers.{self}] one of them as its kind",
                    self.0,
                    Provider::list()
                )
            }),
        }
    }
}

impl PartialEq<Provider> for ProviderName {
    fn eq(&self, kind: &Provider) -> bool {
        self.0 == <&str>::from(*kind)
    }
}

impl fmt::Display for ProviderName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

impl FromStr for ProviderName {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        if text.is_empty() || !text.chars().all(|c| c.is_ascii_alphanumeric() || c == '-' || c == '_') {
            return Err(invalid!(
                "there is no provider {text:?}; use one of {}, or a name of letters, digits, - and _",
                Provider::list()
            ));
        }
        Ok(Self(text.to_owned()))
    }
}

impl TryFrom<String> for ProviderName {
    type Error = Invalid;

    fn try_from(text: String) -> Result<Self, Invalid> {
        text.parse()
    }
}

/// A model and who serves it. The provider is never guessed, because a wrong guess sends data to the wrong
/// company.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct ModelName {
    pub provider: ProviderName,
    /// The provider's own name for the model, sent as it is.
    pub model: String,
}

impl fmt::Display for ModelName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{}/{}", self.provider, self.model))
    }
}

impl FromStr for ModelName {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        match text.trim().split_once('/') {
            Some((provider, model)) if !model.is_empty() => {
                Ok(Self { provider: provider.parse()?, model: model.to_owned() })
            }
            _ => Err(invalid!(
                "the model {text:?} is not of the form provider/model; the providers are {}",
                Provider::list()
            )),
        }
    }
}

impl TryFrom<String> for ModelName {
    type Error = Invalid;

    fn try_from(text: String) -> Result<Self, Invalid> {
        text.parse()
    }
}

impl From<ModelName> for String {
    fn from(name: ModelName) -> Self {
        name.to_string()
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use serde_json::json;

    use super::*;

    #[test]
    fn a_name_splits_at_its_first_slash_and_round_trips() {
        let written = json!("openai-compatible/org/team::model");
        let name: ModelName = serde_json::from_value(written.clone()).unwrap();
        assert_eq!((name.provider.as_str(), name.model.as_str()), ("openai-compatible", "org/team::model"));
        assert_eq!(json!(name), written);
    }

    #[test]
    fn a_provider_is_never_guessed() {
        for text in ["gpt-4o", "meta-llama/llama-3", "openai/", "/gpt-4o", ""] {
            let error = text.parse::<ModelName>().and_then(|name| name.provider.kind(None)).unwrap_err();
            assert!(error.0.contains("openai, openai-responses, anthropic"), "{error}");
        }
    }

    #[test]
    fn providers_serve_as_map_keys() {
        let map = BTreeMap::from(Provider::ALL.map(|provider| (provider, 1)));
        let written = serde_json::to_string(&map).unwrap();
        assert!(written.contains("\"openai-responses\":1"));
        assert_eq!(serde_json::from_str::<BTreeMap<Provider, i32>>(&written).unwrap(), map);
    }
}
