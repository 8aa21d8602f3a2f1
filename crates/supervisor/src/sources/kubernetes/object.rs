//! What every kind of Kubernetes object has: a name, owners, conditions and times.

use hivewright_core::Invalid;
use jiff::Timestamp;
use serde_json::Value;

use crate::event::{Event, Health, State};
use crate::sources::payload::{Fields, labels};

pub(super) const SOURCE: &str = "kubernetes";

/// What an object's status comes to.
pub(super) struct Status<'a>(pub(super) State, pub(super) Health, pub(super) &'a str);

/// `NAMESPACE/KIND/NAME`, for an object in the same namespace as this one.
pub(super) fn name(object: &Value, kind: &str, name: &str) -> String {
    format!("{}/{kind}/{name}", namespace(object))
}

fn namespace(object: &Value) -> &str {
    object.at("metadata.namespace").as_str().unwrap_or("default")
}

pub(super) fn owner<'a>(object: &'a Value, kind: &str) -> Option<&'a str> {
    let owners = object.list("metadata.ownerReferences");
    owners.iter().find(|owner| owner["kind"] == kind).map(|owner| owner.text("name"))
}

pub(super) fn condition<'a>(object: &'a Value, kind: &str, status: &str) -> Option<&'a Value> {
    object.list("status.conditions").iter().find(|one| one["type"] == kind && one["status"] == status)
}

/// The event for any kind of object. `changed` is the latest time in the part of its status that only its kind has.
pub(super) fn event(
    object: &Value,
    kind: &str,
    Status(state, health, reason): Status<'_>,
    changed: Option<Timestamp>,
    now: Timestamp,
) -> Result<Event, Invalid> {
    let own_name = object.required("metadata.name")?;
    let transitions = object.list("status.conditions").iter().map(|one| one.time("lastTransitionTime"));
    let general = object.latest(&["metadata.creationTimestamp", "status.startTime"]);
    let at = transitions.chain([general, changed]).flatten().max().map_or(now, |at| versioned(at, object));
    Ok(Event {
        health,
        reason: reason.to_owned(),
        started_at: object.time("status.startTime"),
        labels: labels([("kind", kind), ("namespace", namespace(object)), (kind, &own_name)]),
        ..Event::new(SOURCE, name(object, kind, &own_name), object.text("metadata.uid"), at, state)
    })
}

/// Kubernetes' times are whole seconds, and many changes set none. The resource version rises with every change,
/// so as the nanoseconds it puts them in order.
fn versioned(at: Timestamp, object: &Value) -> Timestamp {
    let version: u64 = object.id("metadata.resourceVersion").parse().unwrap_or_default();
    Timestamp::new(at.as_second(), (version % 1_000_000_000) as i32).unwrap_or(at)
}
