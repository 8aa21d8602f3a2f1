//! Terraform's and OpenTofu's plans (`show -json`) and logs (`apply -json`).
//!
//! Only addresses, actions and times are read. Attributes, variables, outputs and ids are never looked at.

use std::collections::{BTreeMap, BTreeSet};

use hivewright_core::{Digest, Invalid};
use jiff::Timestamp;
use serde_json::Value;

use super::format::{Events, Format};
use super::payload::{self, Fields, joined, labels};
use crate::event::{Event, Risk, State};

pub(super) const FORMAT: Format = Format {
    name: "terraform",
    expects: "a plan from `terraform show -json PLANFILE` or a line from `terraform apply -json`",
    parse: payload::json,
    recognises: |document| is_plan(document) || document.has("@level") || document.has("hook.resource"),
    events,
};

fn is_plan(document: &Value) -> bool {
    document.has("resource_changes") || document.has("planned_values") || document.has("errored")
}

fn events(documents: &[Value], now: Timestamp) -> Events {
    let (plans, mut lines): (Vec<&Value>, Vec<&Value>) = documents.iter().partition(|one| is_plan(one));
    let mut events = Vec::new();
    for document in plans {
        events.extend(plan(document, now)?);
    }
    // Each command's log opens with its version.
    lines.sort_by_cached_key(|line| (line.time("@timestamp"), line["type"] != "version"));
    events.extend(lines.chunk_by(|_, next| next["type"] != "version").flat_map(|lines| log(lines, now)));
    Ok(events)
}

/// `None` for an action that changes nothing.
fn risk(action: &str) -> Option<Risk> {
    match action {
        "no-op" | "noop" | "read" | "move" | "import" | "open" | "renew" | "close" | "" => None,
        "create" => Some(Risk::Low),
        "update" | "forget" | "remove" => Some(Risk::Medium),
        // A delete, a replace, or something that this version does not know.
        _ => Some(Risk::High),
    }
}

fn change(address: &str, action: &str, run: &str, at: Timestamp, state: State) -> Event {
    Event {
        reason: action.to_owned(),
        risk: risk(action),
        labels: labels([("address", address), ("action", action)]),
        ..Event::new(FORMAT.name, address, run, at, state)
    }
}

fn plan(plan: &Value, now: Timestamp) -> Events {
    let at = plan.time("timestamp").unwrap_or(now);
    let mut events = Vec::new();
    for resource in plan.list("resource_changes") {
        let action = match resource.list("change.actions") {
            [only] => only.as_str().unwrap_or_default(),
            [] => return Err(Invalid("a resource change has no change.actions".to_owned())),
            _ => "replace",
        };
        if risk(action).is_some() {
            let mut event = change(&resource.required("address")?, action, "", at, State::Waiting);
            event.name = joined(&[&event.name, resource.text("deposed")], " deposed ");
            event.detail = resource.text("action_reason").to_owned();
            events.push(event);
        }
    }
    if plan.is("errored") {
        let failure = Event::new(FORMAT.name, FORMAT.name, "", at, State::Failed);
        events.push(Event { reason: "the plan errored".to_owned(), ..failure });
    }
    // Older plans have no time, so what they change tells them apart.
    let changes = events.iter().flat_map(|event| [event.name.as_str(), &event.reason]);
    let run = format!("plan {}", Digest::of_parts(changes.chain([plan.text("timestamp")])).short());
    Ok(events.into_iter().map(|event| Event { run: run.clone(), ..event }).collect())
}

/// The command as a whole, then each resource that it touches.
fn log(lines: &[&Value], now: Timestamp) -> Vec<Event> {
    let started_at = lines[0].time("@timestamp").unwrap_or(now);
    let run = started_at.to_string();
    let mut resources: BTreeMap<&str, Vec<&Value>> = BTreeMap::new();
    for line in lines.iter().filter(|line| line["type"] != "resource_drift") {
        let address = line.first(&["hook.resource.addr", "change.resource.addr", "diagnostic.address"]);
        resources.entry(address).or_default().push(line);
    }
    resources.remove("");
    let steps: Vec<Event> =
        resources.iter().filter_map(|(address, lines)| resource(address, lines, &run, now)).collect();

    let summary = lines.iter().rfind(|line| line["type"] == "change_summary");
    let (state, reason) = match summary.map(|line| line.text("changes.operation")) {
        _ if lines.iter().any(|line| is_error(line)) => (State::Failed, "errored"),
        Some("plan") if steps.is_empty() => (State::Complete, "no changes"),
        Some("plan") if steps.iter().all(|step| step.state == State::Waiting) => (State::Waiting, "planned"),
        Some("plan") | None => (State::Running, ""),
        Some(operation) => (State::Complete, operation),
    };
    let done = steps.iter().filter(|step| step.state == State::Complete).count();
    let at = lines.last().and_then(|line| line.time("@timestamp")).unwrap_or(now);
    let whole = Event {
        reason: reason.to_owned(),
        started_at: Some(started_at),
        progress: (state == State::Running && !steps.is_empty()).then(|| done as f64 / steps.len() as f64),
        detail: errors(lines),
        ..Event::new(FORMAT.name, FORMAT.name, &run, at, state)
    };
    [whole].into_iter().chain(steps).collect()
}

fn resource(address: &str, lines: &[&Value], run: &str, now: Timestamp) -> Option<Event> {
    let of_type = |kind: &'static str| lines.iter().filter(move |line| line["type"] == kind);
    let actions: Vec<&str> = lines.iter().map(|line| line.first(&["change.action", "hook.action"])).collect();
    // A replacement is applied as a delete and a create, in either order.
    let replaced = actions.contains(&"replace") || actions.contains(&"delete") && actions.contains(&"create");
    let action =
        if replaced { "replace" } else { actions.iter().copied().max_by_key(|action| risk(action))? };
    let done = |action: &str| of_type("apply_complete").any(|line| line.text("hook.action") == action);
    let state = if lines.iter().any(|line| is_error(line)) {
        State::Failed
    } else if risk(action).is_none() {
        return None;
    } else if done(action) || done("delete") && done("create") {
        State::Complete
    } else if lines.iter().any(|line| line.text("type").starts_with("apply_")) {
        State::Running
    } else {
        State::Waiting
    };
    let at = lines.last()?.time("@timestamp").unwrap_or(now);
    Some(Event {
        started_at: of_type("apply_start").find_map(|line| line.time("@timestamp")),
        parent: Some(FORMAT.name.to_owned()),
        detail: errors(lines),
        ..change(address, action, run, at, state)
    })
}

fn is_error(line: &Value) -> bool {
    line["type"] == "apply_errored" || line.text("diagnostic.severity") == "error"
}

/// Each error's heading and place. Its body is left out, since providers quote values there.
fn errors(lines: &[&Value]) -> String {
    let diagnostics = lines.iter().map(|line| &line["diagnostic"]).filter(|one| one["severity"] == "error");
    let describe = |error: &Value| {
        let place = joined(&[error.text("range.filename"), &error.id("range.start.line")], ":");
        joined(&[&heading(error.text("summary")), &place], " at ") + "\n"
    };
    diagnostics.map(describe).collect::<BTreeSet<_>>().into_iter().collect()
}

/// A summary's opening words, up to the first colon or anything that could be a value.
fn heading(summary: &str) -> String {
    let is_word = |word: &&str| {
        word.chars().all(|c| c.is_ascii_alphabetic() || c == '-')
            || word.len() <= 3 && word.chars().all(|c| c.is_ascii_alphanumeric())
    };
    let opening = summary.split(':').next().unwrap_or_default();
    opening.split_whitespace().take_while(is_word).take(6).collect::<Vec<_>>().join(" ")
}
