//! Alertmanager's webhook. Each alert is a workflow, and each time that it fires is a run.

use hivewright_core::{Invalid, invalid};
use jiff::Timestamp;
use serde_json::Value;

use super::format::{Events, Format};
use super::payload::{self, Fields, joined, labels, series_name};
use crate::event::{Event, Health, State};

pub(super) const FORMAT: Format = Format {
    name: "alertmanager",
    expects: "an Alertmanager webhook, which has a list of alerts",
    parse: payload::json,
    recognises: |document| document["alerts"].is_array(),
    events,
};

fn events(documents: &[Value], now: Timestamp) -> Events {
    documents
        .iter()
        .flat_map(|group| group.list("alerts").iter().map(move |one| alert(group, one, now)))
        .collect()
}

fn alert(group: &Value, alert: &Value, now: Timestamp) -> Result<Event, Invalid> {
    let mut facts = alert.pairs("labels");
    if facts.is_empty() {
        return Err(invalid!("an alert has no labels, so nothing identifies it"));
    }
    let name = series_name(alert.text("labels.alertname"), &facts);
    // Older payloads give a status only to the group.
    let status = alert["status"].as_str().unwrap_or(group.text("status"));
    let started_at = alert.time("startsAt");
    let (state, health, at) = match status {
        "firing" => (State::Running, Health::Degraded, started_at),
        "resolved" => (State::Complete, Health::Healthy, alert.latest(&["startsAt", "endsAt"])),
        _ => return Err(invalid!("{name} has the status {status:?}, not firing or resolved")),
    };
    facts.extend(labels([("runbook_url", alert.text("annotations.runbook_url"))]));
    let run = started_at.map(|time| time.to_string()).unwrap_or_default();
    Ok(Event {
        health,
        reason: joined(&[status, alert.text("annotations.summary")], ": "),
        detail: alert.first(&["annotations.description", "annotations.message"]).to_owned(),
        started_at,
        labels: facts,
        ..Event::new(FORMAT.name, name, run, at.unwrap_or(now), state)
    })
}
