//! OpenAI's Responses.

pub(super) mod reply;
pub(super) mod request;
