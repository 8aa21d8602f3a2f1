//! The gateway's addresses: `/v1/…`, and the same under a base URL that selects a skill, `/s/NAME/v1/…`.

use std::borrow::Cow;

use percent_encoding::percent_decode_str;

/// A skill's base URL, as a route.
pub(super) const OF_A_SKILL: &str = "/s/{name}";

/// The skill that a path selects, if it does, and what follows the base URL.
fn split(path: &str) -> (Option<&str>, &str) {
    match path.strip_prefix("/s/") {
        Some(rest) => {
            let (skill, route) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
            (Some(skill), route)
        }
        None => (None, path),
    }
}

pub(in crate::server) fn serves(path: &str) -> bool {
    path.starts_with("/v1/") || path.starts_with("/s/")
}

pub(super) fn skill(path: &str) -> Option<Cow<'_, str>> {
    split(path).0.map(|name| percent_decode_str(name).decode_utf8_lossy())
}

/// What follows the API's version, such as `chat/completions`.
pub(super) fn endpoint(path: &str) -> &str {
    let route = split(path).1;
    route.strip_prefix("/v1/").unwrap_or(route)
}

/// The patterns of the routes that answer a conversation.
pub(in crate::server) fn conversation_routes() -> impl Iterator<Item = String> {
    let endpoints = ["/v1/chat/completions", "/v1/responses", "/v1/messages"].into_iter();
    endpoints.flat_map(|endpoint| [endpoint.to_owned(), format!("{OF_A_SKILL}{endpoint}")])
}

pub(in crate::server) fn is_route_of(pattern: &str, path: &str) -> bool {
    match split(path) {
        (None, _) => pattern == path,
        (Some(skill), route) => !skill.is_empty() && pattern.strip_prefix(OF_A_SKILL) == Some(route),
    }
}
