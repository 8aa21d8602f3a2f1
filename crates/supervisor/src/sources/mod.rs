//! Readers that turn what other systems say into events.

mod alertmanager;
mod ansible;
mod bounds;
mod dbt;
mod generic;
mod github;
mod gitlab;
mod inspect;
pub mod kubectl;
mod kubernetes;
mod openlineage;
mod payload;
pub mod prometheus;
mod redact;
mod terraform;
mod verify;

pub use bounds::bounded;
use hivewright_core::{Invalid, invalid};
pub use inspect::inspect;
use jiff::Timestamp;
pub use payload::MOST_BYTES;
pub use redact::redact;
use serde_json::Value;
pub use verify::verify;

use crate::event::Event;

/// Reads one system's payloads. It keeps no state and does no IO, so the same payload always gives the same events.
pub trait Source: Send + Sync {
    /// The format's name, as in `watch inspect NAME` and in the webhook's path.
    fn name(&self) -> &str;

    /// Every event in a payload or a file of them. `now` stands in where the payload gives no time.
    fn read(&self, payload: &[u8], now: Timestamp) -> Result<Vec<Event>, Invalid>;
}

/// The sources that come with Hivewright.
pub fn built_in() -> Vec<Box<dyn Source>> {
    FORMATS.into_iter().map(|format| Box::new(format) as Box<dyn Source>).collect()
}

const FORMATS: [Format; 9] = [
    github::FORMAT,
    gitlab::FORMAT,
    kubernetes::FORMAT,
    terraform::FORMAT,
    ansible::FORMAT,
    openlineage::FORMAT,
    dbt::FORMAT,
    alertmanager::FORMAT,
    generic::FORMAT,
];

type Events = Result<Vec<Event>, Invalid>;

/// A built-in source. Decoding, refusing another format, redacting and clipping are done here for all of them.
#[derive(Clone, Copy)]
struct Format {
    name: &'static str,
    /// What a document looks like, for the message that refuses one.
    expects: &'static str,
    parse: fn(&str) -> Result<Vec<Value>, Invalid>,
    recognises: fn(&Value) -> bool,
    events: fn(&[Value], Timestamp) -> Events,
}

impl Format {
    fn refuse(&self, index: usize, document: &Value) -> Invalid {
        let other = FORMATS.iter().find(|other| (other.recognises)(document));
        let hint = other.map(|other| format!("; it looks like the format {}", other.name));
        invalid!("document {} is not {}{}", index + 1, self.expects, hint.unwrap_or_default())
    }
}

impl Source for Format {
    fn name(&self) -> &str {
        self.name
    }

    fn read(&self, payload: &[u8], now: Timestamp) -> Events {
        let documents = (self.parse)(&payload::text(payload)?)?;
        if let Some(index) = documents.iter().position(|document| !(self.recognises)(document)) {
            return Err(self.refuse(index, &documents[index]));
        }
        let events = (self.events)(&documents, now).map_err(|error| Invalid(bounds::message(&error.0)))?;
        Ok(events.into_iter().map(bounded).collect())
    }
}
