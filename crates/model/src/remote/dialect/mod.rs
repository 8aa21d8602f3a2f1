//! One module for each kind of provider, with its spelling of requests and replies, its stream, its quirks and its
//! errors. Everything else sees them through [`Dialect`].
//!
//! No client library is used. `genai`, which covers these providers, reads a reply of any size, holds arguments
//! only as parsed JSON, and loses the order and the ids of reasoning that must be sent back unchanged.

mod anthropic;
pub(super) mod call;
pub(super) mod chat;
pub(super) mod embeddings;
mod gemini;
mod interface;
pub(super) mod json;
pub(super) mod native;
mod ollama;
pub(super) mod prompt;
pub(super) mod reply;
mod responses;

pub(super) use self::interface::{Dialect, Format, Profile};
use super::cause::{Cause, Ending};
use crate::Provider;

/// The built-in model has none.
pub(super) fn of(kind: Provider) -> Option<&'static dyn Dialect> {
    Some(match kind {
        Provider::Local => return None,
        Provider::OpenAi => &chat::Chat::OpenAi,
        Provider::OpenAiCompatible => &chat::Chat::Compatible,
        Provider::DeepSeek => &chat::Chat::DeepSeek,
        Provider::OpenAiResponses => &responses::Responses,
        Provider::Anthropic => &anthropic::Anthropic,
        Provider::Gemini => &gemini::Gemini,
        Provider::Ollama => &ollama::Ollama,
    })
}

/// The providers' words do not clash, and gateways pass one's on in another's format, so all are listened for.
fn profiles() -> impl Iterator<Item = &'static Profile> {
    Provider::ALL.into_iter().filter_map(of).map(Dialect::profile)
}

/// The phrases, in lower case, by which an error names this cause.
pub(super) fn phrases(cause: Cause) -> impl Iterator<Item = &'static str> {
    let all = profiles().flat_map(|profile| profile.errors);
    all.filter(move |(named, _)| *named == cause).map(|&(_, phrase)| phrase)
}

/// A reason that is not known counts as a finished reply.
pub(super) fn ending(stop: &str) -> Option<Ending> {
    let mut all = profiles().flat_map(|profile| profile.endings);
    all.find(|(_, words)| words.contains(&stop)).map(|&(ending, _)| ending)
}

impl Provider {
    /// The environment variable that holds the built-in provider's key.
    pub fn key_variable(self) -> Option<&'static str> {
        Some(of(self)?.profile().key_variable)
    }

    /// The environment variable that holds the built-in provider's address.
    pub fn base_url_variable(self) -> Option<&'static str> {
        of(self)?.profile().base_url_variable
    }

    /// What writing a token to the cache usually costs, as a multiple of the price of input.
    pub fn cache_write_factor(self) -> f64 {
        of(self).map_or(1.0, |dialect| dialect.profile().cache_write_factor)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_openais_two_apis_share_a_key() {
        let mut variables: Vec<_> = Provider::ALL.into_iter().filter_map(Provider::key_variable).collect();
        variables.retain(|&variable| variable != "OPENAI_API_KEY");
        assert_eq!(
            variables,
            [
                "ANTHROPIC_API_KEY",
                "GEMINI_API_KEY",
                "DEEPSEEK_API_KEY",
                "OLLAMA_API_KEY",
                "HIVEWRIGHT_API_KEY"
            ]
        );
    }
}
