//! A provider's address, key and timeout, as the settings give them.

use std::{fmt, time::Duration};

use crate::Provider;

/// Where a provider is and how to authenticate to it.
#[derive(Clone, Default)]
pub struct Endpoint {
    /// A built-in provider needs none.
    pub kind: Option<Provider>,
    /// Spelled as for the provider's own SDK. Without it, the provider's usual address.
    pub base_url: Option<String>,
    pub api_key: Option<String>,
    /// The variable that the settings name for the key, which must then be there.
    pub key_variable: Option<String>,
    /// How long the provider may be silent, before its reply or within it.
    pub timeout: Duration,
    /// Ollama's `num_ctx`. Without it, the context grows to fit the requests.
    pub context_tokens: Option<u32>,
    /// No temperature is sent, whoever asks for one.
    pub omits_temperature: bool,
}

impl fmt::Debug for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Endpoint")
            .field("kind", &self.kind)
            .field("base_url", &self.base_url)
            .field("api_key", &self.api_key.as_ref().map(|_| "[key]"))
            .field("timeout", &self.timeout)
            .field("context_tokens", &self.context_tokens)
            .finish_non_exhaustive()
    }
}
