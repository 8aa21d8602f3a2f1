//! What can be said about a request without answering it.

use hivewright_core::retrieval::OwnExample;
use hivewright_model::likely_input_tokens;

use super::chat::Chat;
use crate::Result;
use crate::scout::Scout;
use crate::versions::Versions;

/// A chat template's markers around a message.
const TOKENS_A_MESSAGE: usize = 4;

/// Whether a request for `name` would find a skill, if only an archived one.
pub(super) async fn is_skill(scout: Scout<'_>, name: &str) -> bool {
    let routes = scout.store.last_known_routes().await;
    routes.is_ok_and(|routes| routes.has_name(name)) || scout.library.names.contains(&name)
}

/// About how many tokens the live version would send for `chat`, its own instructions and examples included.
pub(super) async fn input_tokens(scout: Scout<'_>, versions: Versions<'_>, chat: &Chat) -> Result<usize> {
    let routes = scout.store.last_known_routes().await?;
    let route = scout.library.route(scout.store, &routes, &chat.skill).await?;
    let version = versions.load_last_known(&route.live.digest, routes.revision).await?;
    let mut request = version.request(&chat.input, "", OwnExample::Allowed, None).await?;
    request.tools = chat.input.tools().to_vec();
    Ok(likely_input_tokens(&request) as usize + TOKENS_A_MESSAGE * request.messages.len())
}
