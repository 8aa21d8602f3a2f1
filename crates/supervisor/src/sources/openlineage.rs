//! OpenLineage run events, as Airflow, Spark and dbt send them.

use std::collections::{BTreeMap, BTreeSet};

use hivewright_core::{Invalid, invalid};
use jiff::Timestamp;
use serde_json::Value;

use super::bounds::{LINKS, brief};
use super::format::{Events, Format};
use super::payload::{self, Fields, joined, labels, metrics};
use crate::event::{Event, Health, State};

pub(super) const FORMAT: Format = Format {
    name: "openlineage",
    expects: "an OpenLineage event, which has a job with a name, or a dataset",
    parse: payload::json,
    recognises: |document| document.has("job.name") || document.has("dataset.name"),
    events,
};

const FAILURES_SHOWN: usize = 8;

fn events(documents: &[Value], now: Timestamp) -> Events {
    // Events without a run describe a job or a data set, not how it went.
    let runs = || documents.iter().filter(|document| document.has("run") || document.has("eventType"));
    // Facets add up over a run, so a failed assertion stands even if the last event leaves it out.
    let mut failures: BTreeMap<&str, BTreeSet<String>> = BTreeMap::new();
    for document in runs() {
        failures.entry(document.text("run.runId")).or_default().extend(failed_assertions(document));
    }
    // OTHER only adds facets, and may come after the run has ended.
    let changes = runs().filter(|document| !matches!(document.text("eventType"), "OTHER" | ""));
    changes.map(|document| event(document, &failures[document.text("run.runId")], now)).collect()
}

fn event(document: &Value, failures: &BTreeSet<String>, now: Timestamp) -> Result<Event, Invalid> {
    let name = qualified(&document["job"]);
    let word = document.text("eventType");
    let state = match word {
        "START" | "RUNNING" => State::Running,
        "COMPLETE" => State::Complete,
        "FAIL" | "ABORT" => State::Failed,
        _ => return Err(invalid!("{name} has the unknown eventType {word:?}")),
    };
    let at = document.time("eventTime").unwrap_or(now);
    let facets = document.at("run.facets");
    let error = facets.text("errorMessage.message");
    let outputs = document.list("outputs");
    let rows = outputs.iter().filter_map(|output| output.number("outputFacets.outputStatistics.rowCount"));
    let mut event = Event {
        attempt: facets.number("airflow.taskInstance.try_number").map_or(1, |tries| (tries as u32).max(1)),
        reason: joined(&[word, error.lines().next().unwrap_or_default()], ": "),
        detail: joined(&[error, facets.text("errorMessage.stackTrace")], "\n"),
        started_at: (word == "START").then_some(at),
        parent: ["parent.job", "parentRun.job"]
            .iter()
            .find(|job| facets.has(job))
            .map(|job| qualified(facets.at(job))),
        depends_on: upstream_tasks(brief(document.text("job.namespace")), &facets["airflow"]),
        inputs: document.list("inputs").iter().map(qualified).collect(),
        outputs: outputs.iter().map(qualified).collect(),
        labels: labels([
            ("namespace", document.text("job.namespace")),
            ("job", document.text("job.name")),
            ("dag", facets.first(&["airflow.dag.dag_id", "airflowDagRun.dag.dag_id"])),
            ("dag_run", facets.first(&["airflow.dagRun.run_id", "airflowDagRun.dagRun.run_id"])),
            ("task", facets.text("airflow.task.task_id")),
        ]),
        metrics: metrics([("rows", rows.reduce(|sum, rows| sum + rows))]),
        ..Event::new(FORMAT.name, name, document.required("run.runId")?, at, state)
    };
    if let Some(first) = failures.first().filter(|_| word != "START") {
        event.health = Health::Degraded;
        event.reason = joined(&[&event.reason, "data quality", first], ": ");
        event.detail.extend(failures.iter().take(FAILURES_SHOWN).map(|failure| format!("\n{failure}")));
        event.metrics.insert("failed_assertions".to_owned(), failures.len() as f64);
    }
    Ok(event)
}

fn qualified(thing: &Value) -> String {
    joined(&[thing.text("namespace").trim_end_matches('/'), thing.text("name").trim_start_matches('/')], "/")
}

/// A test that was skipped has `success: false` too, so `status` decides where there is one.
fn has_failed(assertion: &Value) -> bool {
    match assertion.text("status") {
        "pass" | "skip" => false,
        "fail" | "error" => true,
        _ => assertion["success"] == false,
    }
}

fn failed_assertions(document: &Value) -> Vec<String> {
    let mut failures = Vec::new();
    for dataset in document.list("inputs").iter().chain(document.list("outputs")) {
        let facets = ["facets", "inputFacets", "outputFacets"].iter();
        let assertions = facets.flat_map(|place| dataset[place].list("dataQualityAssertions.assertions"));
        failures.extend(assertions.filter(|assertion| has_failed(assertion)).map(|assertion| {
            let subject = joined(&[brief(dataset.text("name")), brief(assertion.text("column"))], ".");
            format!("{} failed on {subject}", brief(assertion.text("assertion")))
        }));
    }
    failures
}

/// Airflow writes a task's upstream tasks as a list, or as Python's text for one.
fn upstream_tasks(namespace: &str, airflow: &Value) -> Vec<String> {
    const KEY: &str = "task.upstream_task_ids";
    let listed = airflow.list(KEY).iter().filter_map(Value::as_str);
    let tasks = listed.chain(airflow.text(KEY).split('\'').skip(1).step_by(2)).take(LINKS);
    tasks.map(|task| format!("{namespace}/{}.{task}", brief(airflow.text("dag.dag_id")))).collect()
}
