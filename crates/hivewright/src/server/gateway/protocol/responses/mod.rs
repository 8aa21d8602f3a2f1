//! OpenAI's Responses.

mod items;
pub(super) mod reply;
pub(super) mod request;
