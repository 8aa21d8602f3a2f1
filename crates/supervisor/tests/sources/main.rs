//! The readers, the webhook checks and the two pollers.

mod ci;
mod data;
mod files;
mod infrastructure;
#[cfg(unix)]
mod kubectl;
mod kubernetes;
mod prometheus;
mod public;
mod secrets;

use hivewright_core::text::word;
use hivewright_supervisor::event::Event;
use hivewright_supervisor::sources::inspect;
use jiff::Timestamp;
use serde_json::Value;

fn time(text: &str) -> Timestamp {
    text.parse().expect("a time")
}

fn now() -> Timestamp {
    time("2026-10-01T12:00:00Z")
}

fn lines(documents: &[Value]) -> String {
    documents.iter().map(|document| format!("{document}\n")).collect()
}

/// Also checks that the order of the documents, and a second copy of each, change nothing.
fn read(format: &str, documents: &[Value]) -> Vec<Event> {
    let events = inspect(format, lines(documents).as_bytes(), now()).expect("a readable file");
    let mut mixed = [documents, documents].concat();
    for seed in 0..5 {
        fastrand::Rng::with_seed(seed).shuffle(&mut mixed);
        assert_eq!(inspect(format, lines(&mixed).as_bytes(), now()).as_ref(), Ok(&events));
    }
    events
}

fn refusal(format: &str, text: &str) -> String {
    inspect(format, text.as_bytes(), now()).expect_err("a refusal").0
}

fn verdict(event: &Event) -> String {
    format!("{} {} {}", word(&event.state), word(&event.health), event.reason).trim_end().to_owned()
}

fn rows(events: &[Event]) -> Vec<String> {
    events.iter().map(|event| format!("{} {}", event.name, verdict(event))).collect()
}
