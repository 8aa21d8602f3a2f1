//! What every source of events does.

use hivewright_core::Invalid;
use jiff::Timestamp;

use crate::event::Event;

/// Reads one system's payloads. It keeps no state and does no IO, so the same payload always gives the same events.
pub trait Source: Send + Sync {
    /// The format's name, as in `watch inspect NAME` and in the webhook's path.
    fn name(&self) -> &str;

    /// Every event in a payload or a file of them. `now` stands in where the payload gives no time.
    fn read(&self, payload: &[u8], now: Timestamp) -> Result<Vec<Event>, Invalid>;
}
