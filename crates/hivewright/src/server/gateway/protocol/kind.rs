//! Which protocol a request is in.

use axum::http::HeaderMap;

use crate::server::gateway::address;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(in crate::server) enum Protocol {
    Chat,
    Responses,
    Messages,
}

pub(in crate::server::gateway) fn is_anthropics_client(headers: &HeaderMap) -> bool {
    headers.contains_key("anthropic-version")
}

impl Protocol {
    /// The protocol whose errors a request gets, if it is for the gateway.
    pub(in crate::server) fn of_request(path: &str, headers: &HeaderMap) -> Option<Self> {
        address::serves(path).then(|| match address::endpoint(path) {
            "chat/completions" => Self::Chat,
            "responses" => Self::Responses,
            endpoint if endpoint.starts_with("messages") || is_anthropics_client(headers) => Self::Messages,
            "models" => Self::Chat,
            _ => Self::Responses,
        })
    }
}
