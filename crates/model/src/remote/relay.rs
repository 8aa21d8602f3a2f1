//! Sending an application's request to a model: passed through where that speaks Chat Completions, and translated
//! where it does not.

use super::application::{Passthrough, Relayed};
use super::cache_mark::has_long_cache_mark;
use super::route::Route;
use super::{passthrough, translation};
use crate::{ModelError, Provider};

pub struct Relay<'a> {
    pub(super) route: &'a Route,
}

impl Relay<'_> {
    pub(crate) fn speaks_chat(&self) -> bool {
        self.route.server.dialect.profile().speaks_chat
    }

    /// Other kinds of provider are sent no marks.
    pub(crate) fn asks_for_long_cache(&self, call: &Passthrough<'_>) -> bool {
        matches!(self.route.server.kind(), Provider::Anthropic | Provider::OpenAiCompatible)
            && has_long_cache_mark(call.body)
    }

    pub(crate) async fn send(&self, call: &Passthrough<'_>) -> Result<Relayed, ModelError> {
        let dialect = self.route.dialect(call.has_tools(), call.body["reasoning_effort"].as_str());
        let outcome = if dialect.profile().speaks_chat {
            passthrough::send(self.route, call).await
        } else {
            // Boxed, so that requests which pass through do not carry room for it while they wait.
            Box::pin(translation::send(self.route, dialect, call)).await
        };
        outcome.map_err(|failure| self.route.explain(failure, dialect, call.request))
    }
}
