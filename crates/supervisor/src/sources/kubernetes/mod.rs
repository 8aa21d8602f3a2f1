//! Kubernetes Pods, Jobs and CronJobs, as `kubectl get` prints them.

mod batch;
mod object;
mod pod;

use std::collections::BTreeSet;

use hivewright_core::invalid;
use jiff::Timestamp;
use serde_json::Value;

use super::format::{Events, Format};
use super::payload::{self, Fields};

pub(super) const FORMAT: Format = Format {
    name: object::SOURCE,
    expects: "a Kubernetes object, list or watch event, which has a kind",
    parse: payload::json_or_yaml,
    recognises: |document| document["kind"].is_string() || document.has("object.kind"),
    events,
};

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
