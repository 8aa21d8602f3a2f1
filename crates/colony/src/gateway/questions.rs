//! What can be said about a request without answering it.

use hivewright_core::chat::{Message, ToolSpec};
use hivewright_core::retrieval::OwnExample;
use hivewright_core::text::estimate_tokens;

use super::chat::Chat;
use crate::scout::Scout;
use crate::versions::Versions;
use crate::{Error, Result};

/// A chat template's markers around a message.
const TOKENS_A_MESSAGE: usize = 4;

/// Whether a request for `name` would find a skill. One that the store cannot say anything about is taken to be none.
pub(super) async fn is_skill(scout: Scout<'_>, name: &str) -> bool {
    let found = scout.library.version_for_task(scout.store, name).await;
    !matches!(found, Err(Error::Missing(_) | Error::Store(_)))
}

/// About how many tokens the live version would send for `chat`, its own instructions and examples included.
pub(super) async fn input_tokens(scout: Scout<'_>, versions: Versions<'_>, chat: &Chat) -> Result<usize> {
    let live = scout.library.version_for_task(scout.store, &chat.skill).await?.live;
    let request = versions.load(&live.digest).await?.request(&chat.input, "", OwnExample::Allowed).await?;
    let of_message = |message: &Message| {
        let calls = message.tool_calls.iter().flat_map(|call| [&call.name, &call.arguments]);
        TOKENS_A_MESSAGE + calls.chain([&message.content]).map(|text| estimate_tokens(text)).sum::<usize>()
    };
    let of_tool =
        |tool: &ToolSpec| estimate_tokens(&format!("{} {} {}", tool.name, tool.description, tool.parameters));
    Ok(request.messages.iter().map(of_message).chain(chat.input.tools().iter().map(of_tool)).sum())
}
