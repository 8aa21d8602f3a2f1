//! Making any source's event fit to store.

use hivewright_core::{Invalid, invalid};
use jiff::{SignedDuration, Timestamp};

use crate::event::{Event, Schedule, State};
use crate::schedule::{CronSchedule, later, moment};
use crate::sources::bounded;

/// An event from further ahead would outrank the true ones until its time came.
const MAX_SKEW: SignedDuration = SignedDuration::from_hours(1);

/// The name under which a workflow that is called this is stored.
pub(crate) fn checked_name(name: &str) -> Result<String, Invalid> {
    let at = Timestamp::UNIX_EPOCH;
    Ok(checked_event(Event::new("", name, "", at, State::Waiting), at)?.name)
}

pub(crate) fn checked_event(event: Event, now: Timestamp) -> Result<Event, Invalid> {
    if event.name.trim().is_empty() {
        return Err(invalid!("a workflow needs a name"));
    }
    let event = bounded(event);
    if event.at > later(now, MAX_SKEW) {
        let name = event.name;
        let at = moment(event.at);
        let now = moment(now);
        return Err(invalid!(
            "an event of {name:?} is dated {at}, and it is now {now}; check its sender's clock"
        ));
    }
    if let Some(schedule) = event.schedule.as_ref().filter(|schedule| **schedule != Schedule::WITHDRAWN) {
        CronSchedule::new(&schedule.cron, schedule.time_zone.as_deref())
            .map_err(|error| invalid!("the schedule of {:?} cannot be read: {error}", event.name))?;
    }
    Ok(event)
}
