//! The final state of each thing in a file.

use std::collections::BTreeMap;
use std::iter::successors;

use hivewright_core::{Invalid, invalid};
use jiff::Timestamp;

use super::bounds::dedup_links;
use super::registry::FORMATS;
use super::source::Source;
use crate::event::Event;

/// Parents are followed this far, which also ends a circle of them.
const DEEPEST: usize = 8;

/// One event for each run in the file, by name, with a parent before its steps. The file's order does not matter.
pub fn inspect(format: &str, bytes: &[u8], now: Timestamp) -> Result<Vec<Event>, Invalid> {
    let Some(source) = FORMATS.iter().find(|source| source.name == format) else {
        let known = FORMATS.map(|source| source.name).join(", ");
        return Err(invalid!("there is no format {format:?}; the formats are {known}"));
    };
    let mut events = source.read(bytes, now)?;
    events.sort_by(|a, b| lateness(a).cmp(&lateness(b)));
    let mut runs: BTreeMap<(String, String), Event> = BTreeMap::new();
    for mut event in events {
        let key = (event.name.clone(), event.run.clone());
        if let Some(earlier) = runs.remove(&key) {
            inherit(&mut event, earlier);
        }
        runs.insert(key, event);
    }
    let parents: BTreeMap<String, String> =
        runs.values().filter_map(|event| Some((event.name.clone(), event.parent.clone()?))).collect();
    let mut rows: Vec<Event> = runs.into_values().collect();
    rows.sort_by_cached_key(|event| {
        let upwards = successors(Some(&event.name), |name| parents.get(*name));
        let mut path: Vec<String> = upwards.take(DEEPEST).cloned().collect();
        path.reverse();
        (path, event.at)
    });
    Ok(rows)
}

/// The later word stands. Of two at the same moment, the one that is further on does, then the worse.
fn lateness(event: &Event) -> impl Ord {
    (event.attempt, event.deleted, event.at, event.state, event.health, &event.reason, &event.detail)
}

/// Keeps what only an earlier event of the run said.
fn inherit(event: &mut Event, earlier: Event) {
    if earlier.attempt == event.attempt {
        event.started_at = event.started_at.or(earlier.started_at);
    }
    event.risk = event.risk.max(earlier.risk);
    event.parent = event.parent.take().or(earlier.parent);
    event.schedule = event.schedule.take().or(earlier.schedule);
    for (links, more) in [
        (&mut event.depends_on, earlier.depends_on),
        (&mut event.inputs, earlier.inputs),
        (&mut event.outputs, earlier.outputs),
    ] {
        links.extend(more);
        dedup_links(links);
    }
}
