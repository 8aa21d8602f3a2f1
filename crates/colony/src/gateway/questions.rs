//! What can be said about a request without answering it.

use hivewright_core::chat::{Message, ToolSpec};
use hivewright_core::retrieval::OwnExample;
use hivewright_core::text::estimate_tokens;

use super::chat::Chat;
use crate::Result;
use crate::scout::Scout;
use crate::versions::Versions;

/// A chat template's markers around a message.
const TOKENS_A_MESSAGE: usize = 4;

/// Whether a request for `name` would find a skill, if only an archived one.
pub(super) async fn is_skill(scout: Scout<'_>, name: &str) -> bool {
    let routes = scout.store.last_known_routes().await;
    routes.is_ok_and(|routes| routes.has_name(name))
        || scout.library.0.iter().any(|bundled| bundled.skill.name == name)
}

/// About how many tokens the live version would send for `chat`, its own instructions and examples included.
pub(super) async fn input_tokens(scout: Scout<'_>, versions: Versions<'_>, chat: &Chat) -> Result<usize> {
    let routes = scout.store.last_known_routes().await?;
    let route = scout.library.route(scout.store, &routes, &chat.skill).await?;
    let version = versions.load_last_known(&route.live.digest, routes.revision).await?;
    let request = version.request(&chat.input, "", OwnExample::Allowed, None).await?;
    let of_message = |message: &Message| {
        let calls = message.tool_calls.iter().flat_map(|call| [&call.name, &call.arguments]);
        TOKENS_A_MESSAGE + calls.chain([&message.content]).map(|text| estimate_tokens(text)).sum::<usize>()
    };
    let of_tool =
        |tool: &ToolSpec| estimate_tokens(&format!("{} {} {}", tool.name, tool.description, tool.parameters));
    Ok(request.messages.iter().map(of_message).chain(chat.input.tools().iter().map(of_tool)).sum())
}
