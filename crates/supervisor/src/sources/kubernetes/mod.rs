//! Kubernetes Pods, Jobs and CronJobs, as `kubectl get` prints them.

mod batch;
mod pod;

use std::collections::BTreeSet;

use hivewright_core::{Invalid, invalid};
use jiff::Timestamp;
use serde_json::Value;

use super::payload::{self, Fields, labels};
use super::{Events, Format};
use crate::event::{Event, Health, State};

pub(super) const FORMAT: Format = Format {
    name: "kubernetes",
    expects: "a Kubernetes object, list or watch event, which has a kind",
    parse: payload::json_or_yaml,
    recognises: |document| document["kind"].is_string() || document.has("object.kind"),
    events,
};

/// What an object's status comes to.
struct Verdict<'a>(State, Health, &'a str);

pub(super) fn events(documents: &[Value], now: Timestamp) -> Events {
    let mut events = Vec::new();
    let mut others = BTreeSet::new();
    for document in documents.iter().filter(|document| document["type"] != "BOOKMARK") {
        let outer = if document.has("kind") { document } else { &document["object"] };
        // The API leaves the kind out of a typed list's items.
        let (objects, listed) = match outer.text("kind").strip_suffix("List") {
            Some(kind) => (outer.list("items"), kind),
            None => (std::slice::from_ref(outer), ""),
        };
        let gone = document["type"] == "DELETED";
        for object in objects {
            match object["kind"].as_str().unwrap_or(listed) {
                "Pod" => events.push(pod::read(object, gone, now)?),
                "Job" => events.push(batch::job(object, gone, now)?),
                "CronJob" => events.push(batch::cron_job(object, gone, now)?),
                "Status" => return Err(invalid!("Kubernetes answered: {}", object.text("message"))),
                other => drop(others.insert(other)),
            }
        }
    }
    if events.is_empty() && !others.is_empty() {
        let found = Vec::from_iter(others).join(", ");
        return Err(invalid!("there is no Pod, Job or CronJob in the input (found: {found})"));
    }
    Ok(events)
}

/// `NAMESPACE/KIND/NAME`, for an object in the same namespace as this one.
fn name(object: &Value, kind: &str, name: &str) -> String {
    format!("{}/{kind}/{name}", namespace(object))
}

fn namespace(object: &Value) -> &str {
    object.at("metadata.namespace").as_str().unwrap_or("default")
}

fn owner<'a>(object: &'a Value, kind: &str) -> Option<&'a str> {
    let owners = object.list("metadata.ownerReferences");
    owners.iter().find(|owner| owner["kind"] == kind).map(|owner| owner.text("name"))
}

fn condition<'a>(object: &'a Value, kind: &str, status: &str) -> Option<&'a Value> {
    object.list("status.conditions").iter().find(|one| one["type"] == kind && one["status"] == status)
}

/// The event for any kind of object. `changed` is the latest time in the part of its status that only its kind has.
fn event(
    object: &Value,
    kind: &str,
    Verdict(state, health, reason): Verdict<'_>,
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
        ..Event::new(FORMAT.name, name(object, kind, &own_name), object.text("metadata.uid"), at, state)
    })
}

/// Kubernetes' times are whole seconds, and many changes set none. The resource version rises with every change,
/// so as the nanoseconds it puts them in order.
fn versioned(at: Timestamp, object: &Value) -> Timestamp {
    let version: u64 = object.id("metadata.resourceVersion").parse().unwrap_or_default();
    Timestamp::new(at.as_second(), (version % 1_000_000_000) as i32).unwrap_or(at)
}
