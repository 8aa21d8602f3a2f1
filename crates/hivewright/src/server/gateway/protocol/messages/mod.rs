//! Anthropic's Messages.

pub(super) mod reply;
pub(super) mod request;
mod turns;
