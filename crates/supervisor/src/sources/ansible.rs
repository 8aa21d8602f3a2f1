//! ansible-runner's job events. A playbook is a workflow, and each of its hosts is a step.

use std::collections::{BTreeMap, BTreeSet};

use hivewright_core::Invalid;
use jiff::Timestamp;
use serde_json::Value;

use super::bounds::brief;
use super::format::{Events, Format};
use super::payload::{self, Fields, joined, labels};
use crate::event::{Event, Health, State};

pub(super) const FORMAT: Format = Format {
    name: "ansible",
    expects: "an ansible-runner job event, which has an event and its event_data",
    parse,
    recognises: |document| {
        document.has("runner_ident")
            || document["event"].is_string() && (document.has("event_data") || document.has("counter"))
    },
    events,
};

/// The totals in `playbook_on_stats`, and what the recap calls them.
const TOTALS: [(&str, &str); 4] =
    [("ok", "ok"), ("changed", "changed"), ("dark", "unreachable"), ("failures", "failed")];

/// `ansible-runner --json` prints warnings as plain text between its events.
fn parse(text: &str) -> Result<Vec<Value>, Invalid> {
    payload::json(text).or_else(|error| {
        let is_event = |line: &&str| line.starts_with("{\"");
        if !text.lines().any(|line| is_event(&line)) {
            return Err(error);
        }
        // Blank lines stand in for the rest, so that an error gives the file's own line number.
        let lines: Vec<&str> =
            text.lines().map(|line| Some(line).filter(is_event).unwrap_or_default()).collect();
        payload::json(&lines.join("\n"))
    })
}

fn events(documents: &[Value], now: Timestamp) -> Events {
    let mut ordered: Vec<&Value> = documents.iter().collect();
    ordered.sort_by_key(|line| line["counter"].as_i64());
    let mut runs: BTreeMap<&str, Vec<&Value>> = BTreeMap::new();
    for line in ordered.iter().filter(|line| line.has("event_data.playbook")) {
        runs.entry(line.first(&["event_data.playbook_uuid", "runner_ident"])).or_default().push(line);
    }
    let mut known: BTreeSet<&str> = runs.values().flatten().map(|line| line.text("runner_ident")).collect();
    let errors = ordered.into_iter().filter(|line| is_error(line) && known.insert(line.text("runner_ident")));
    let failures = errors.map(|line| failure_to_start(line, now));
    Ok(runs.iter().flat_map(|(run, lines)| playbook(run, lines, now)).chain(failures).collect())
}

fn is_error(line: &Value) -> bool {
    let marked = || ["[ERROR]", "ERROR!"].iter().any(|mark| line.text("stdout").contains(mark));
    line["event"] == "error" || line["event"] == "verbose" && marked()
}

/// A playbook that cannot be found or parsed gives only an error, which does not name it.
fn failure_to_start(line: &Value, now: Timestamp) -> Event {
    let at = line.time("created").unwrap_or(now);
    let event = Event::new(FORMAT.name, FORMAT.name, line.text("runner_ident"), at, State::Failed);
    Event { reason: line.text("stdout").to_owned(), ..event }
}

fn playbook(run: &str, lines: &[&Value], now: Timestamp) -> Vec<Event> {
    let name = brief(lines[0].text("event_data.playbook"));
    let find = |kind: &str| lines.iter().copied().find(|line| line["event"] == kind);
    let stats = find("playbook_on_stats");
    let at = lines.iter().filter_map(|line| line.time("created")).max().unwrap_or(now);

    // Each host's latest task result, where that was a failure.
    let mut hosts: BTreeMap<String, Option<&Value>> = BTreeMap::new();
    for line in lines.iter().filter(|line| line.has("event_data.host")) {
        let failure = hosts.entry(line.id("event_data.host")).or_default();
        let ignored = line.is("event_data.ignore_errors");
        match line.text("event") {
            "runner_on_failed" | "runner_on_unreachable" if !ignored => *failure = Some(line),
            // Without the recap, going on is the only sign of a rescue.
            "runner_on_ok" if stats.is_none() => *failure = None,
            _ => {}
        }
    }
    for (key, _) in TOTALS {
        for host in stats.iter().flat_map(|stats| stats["event_data"].pairs(key).into_keys()) {
            hosts.entry(host).or_default();
        }
    }

    let mut whole = Event::new(FORMAT.name, name, brief(run), at, State::Running);
    whole.labels = labels([("playbook", name)]);
    let steps: Vec<Event> = hosts.iter().map(|(host, failure)| step(&whole, host, *failure, stats)).collect();
    whole.started_at = find("playbook_on_start").and_then(|line| line.time("created"));
    if stats.is_some() {
        apply_recap(&mut whole, |total| steps.iter().map(|step| step.metrics[total]).fold(0.0, |a, b| a + b));
    }
    for step in steps.iter().filter(|step| step.health == Health::Degraded) {
        whole.health = Health::Degraded;
        whole.detail +=
            &format!("{}: {}\n", step.labels["host"], joined(&[&step.reason, &step.detail], ": "));
    }
    [whole].into_iter().chain(steps).collect()
}

fn step(playbook: &Event, host: &str, failure: Option<&Value>, stats: Option<&Value>) -> Event {
    let mut event = playbook.clone();
    event.name = format!("{}/{host}", playbook.name);
    event.parent = Some(playbook.name.clone());
    event.labels.insert("host".to_owned(), host.to_owned());
    if let Some(stats) = stats {
        apply_recap(&mut event, |total| {
            let key = TOTALS.iter().find(|(_, word)| *word == total).map_or("", |(key, _)| key);
            stats["event_data"][key][host].as_f64().unwrap_or_default()
        });
    }
    if let Some(line) = failure.filter(|_| event.state != State::Complete) {
        let result = line.at("event_data.res");
        event.health = Health::Degraded;
        let word = line.text("event").trim_start_matches("runner_on_");
        event.reason = joined(&[word, line.text("event_data.task")], ": ");
        if !result.is("_ansible_no_log") {
            event.detail = joined(&[result.text("msg"), result.text("stderr")], "\n");
        }
    }
    event
}

/// The recap decides, since a failed task may have been ignored or rescued.
fn apply_recap(event: &mut Event, count: impl Fn(&str) -> f64) {
    event.metrics = TOTALS.iter().map(|(_, total)| ((*total).to_owned(), count(total))).collect();
    let failed = count("failed") + count("unreachable") > 0.0;
    (event.state, event.health) =
        if failed { (State::Failed, Health::Degraded) } else { (State::Complete, Health::Healthy) };
    event.reason = TOTALS.map(|(_, total)| format!("{total}={}", count(total))).join(" ");
}
