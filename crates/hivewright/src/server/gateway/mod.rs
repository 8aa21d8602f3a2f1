//! The gateway: OpenAI's Chat Completions and Responses and Anthropic's Messages, with a skill in place of a model.

mod address;
mod conversation;
mod forward;
mod models;
pub(crate) mod private;
mod protocol;
mod reply;
mod reported_usage;
mod request;
mod routes;

pub(super) use self::address::{conversation_routes, is_route_of, serves};
pub(super) use self::conversation::{Received, receive, respond};
pub(super) use self::protocol::Protocol;
pub(super) use self::routes::routes;
