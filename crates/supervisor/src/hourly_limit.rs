//! Capping how often something is done in any hour.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

/// When something was done in the last hour.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct HourlyLimit(Vec<Timestamp>);

impl HourlyLimit {
    /// Counts one more, unless that would make more than `most`.
    pub(crate) fn take(&mut self, most: u32, now: Timestamp) -> bool {
        self.0.retain(|at| now.duration_since(*at) < SignedDuration::from_hours(1));
        let has_room = self.0.len() < most as usize;
        self.0.extend(has_room.then_some(now));
        has_room
    }

    /// When there will next be room, after `take` has found none.
    pub(crate) fn next_room(&self, most: u32) -> Option<Timestamp> {
        let holding = self.0.get(self.0.len().checked_sub(most as usize)?)?;
        holding.checked_add(SignedDuration::from_hours(1)).ok()
    }
}
