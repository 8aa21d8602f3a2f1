//! dbt's `run_results.json`.

use hivewright_core::{Invalid, invalid};
use jiff::Timestamp;
use serde_json::Value;

use super::bounds::brief;
use super::format::{Events, Format};
use super::payload::{self, Fields, joined, labels, metrics};
use crate::event::{Event, Health, State};

pub(super) const FORMAT: Format = Format {
    name: "dbt",
    expects: "dbt's target/run_results.json, which has metadata and a list of results",
    parse: payload::json,
    recognises: |document| document["results"].is_array() && document["metadata"].is_object(),
    events,
};

fn events(documents: &[Value], now: Timestamp) -> Events {
    documents
        .iter()
        .flat_map(|file| file.list("results").iter().map(move |one| node(file, one, now)))
        .collect()
}

fn node(file: &Value, result: &Value, now: Timestamp) -> Result<Event, Invalid> {
    let name = result.required("unique_id")?;
    let status = result.text("status");
    let (state, health) = match status {
        "success" | "pass" | "no-op" | "reused" => (State::Complete, Health::Healthy),
        "warn" | "partial success" => (State::Complete, Health::Degraded),
        "error" | "fail" | "runtime error" => (State::Failed, Health::Degraded),
        // dbt skips what a failure blocks, so the work is still to be done.
        "skipped" => (State::Waiting, Health::Progressing),
        _ => return Err(invalid!("{name} has the unknown status {status:?}")),
    };
    let times = |key| result.list("timing").iter().filter_map(move |phase| phase.time(key));
    let at = times("completed_at").max().or(file.time("metadata.generated_at")).unwrap_or(now);
    let run = brief(file.first(&["metadata.invocation_id", "metadata.generated_at"]));
    let message = if health == Health::Degraded { result.text("message") } else { "" };
    let mut parts = name.split('.');
    let [kind, project, node] = [(); 3].map(|()| parts.next().unwrap_or_default());
    let relation = result.text("relation_name").replace(['"', '`'], "");
    Ok(Event {
        health,
        reason: joined(&[status, message.lines().next().unwrap_or_default()], ": "),
        detail: message.to_owned(),
        started_at: times("started_at").min(),
        outputs: [relation].into_iter().filter(|relation| !relation.is_empty()).collect(),
        labels: labels([
            ("kind", kind),
            ("project", project),
            ("node", node),
            ("target", brief(file.text("args.target"))),
        ]),
        metrics: metrics([
            ("rows", result.number("adapter_response.rows_affected").filter(|rows| *rows >= 0.0)),
            ("failures", result.number("failures")),
        ]),
        ..Event::new(FORMAT.name, &name, run, at, state)
    })
}
