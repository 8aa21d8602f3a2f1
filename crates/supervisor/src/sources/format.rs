//! How a built-in source declares its format.

use hivewright_core::Invalid;
use jiff::Timestamp;
use serde_json::Value;

use crate::event::Event;

pub(super) type Events = Result<Vec<Event>, Invalid>;

/// A built-in source. Decoding, refusing another format, redacting and clipping are done for all of them
/// in `registry.rs`.
#[derive(Clone, Copy)]
pub(super) struct Format {
    pub(super) name: &'static str,
    /// What a document looks like, for the message that refuses one.
    pub(super) expects: &'static str,
    pub(super) parse: fn(&str) -> Result<Vec<Value>, Invalid>,
    pub(super) recognises: fn(&Value) -> bool,
    pub(super) events: fn(&[Value], Timestamp) -> Events,
}
