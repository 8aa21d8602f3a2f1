//! A provider's address, key and timeout, as the settings give them.

use std::{fmt, time::Duration};

/// Where a provider is and how to authenticate to it.
#[derive(Clone)]
pub struct Endpoint {
    /// Spelled as for the provider's own SDK. Without it, the provider's usual address.
    pub base_url: Option<String>,
    pub api_key: Option<String>,
    /// For one attempt, from connecting to the end of the reply.
    pub timeout: Duration,
    /// Ollama's `num_ctx`. Without it, the context grows to fit the requests.
    pub context_tokens: Option<u32>,
}

impl fmt::Debug for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Endpoint")
            .field("base_url", &self.base_url)
            .field("api_key", &self.api_key.as_ref().map(|_| "[key]"))
            .field("timeout", &self.timeout)
            .field("context_tokens", &self.context_tokens)
            .finish()
    }
}
