//! The three protocols that applications speak. The other two are translated to and from Chat Completions, so that
//! everything behind this module knows one.

mod errors;
mod fields;
mod kind;
mod messages;
mod model_state;
mod responses;
mod transcript;
mod writer;

pub(in crate::server) use self::kind::Protocol;
pub(super) use self::kind::is_anthropics_client;
pub(super) use self::writer::ReplyWriter;
