//! A task's trajectory, as a graph of its plan and a timeline.

use hivewright_core::plan::{MAX_STEPS, Plan, Step};
use hivewright_core::task::{Task, TaskStatus};
use hivewright_core::text::json_in;
use hivewright_core::toolkit::{Snapshot, is_written};
use hivewright_core::trajectory::Entry;
use hivewright_store::Timed;
use jiff::SignedDuration;

use crate::server::web::draw::{Graph, Node, Span, Timeline};
use crate::server::web::filters::milliseconds;

fn lane<'a>(entries: &'a [Timed], name: &'a str) -> impl DoubleEndedIterator<Item = &'a Entry> {
    entries.iter().filter(move |timed| timed.lane == name).map(|timed| &timed.entry)
}

/// A running task has not stored its plans yet, so they are read from Scout's replies.
fn drafted(entries: &[Timed], round: usize) -> Option<Plan> {
    let name = format!("plan {round}");
    let Entry::Reply(reply) = lane(entries, &name).next_back()? else { return None };
    serde_json::from_value(json_in(&reply.text)?)
        .ok()
        .filter(|plan: &Plan| (1..=MAX_STEPS).contains(&plan.steps.len()))
}

/// Whether a step has had its last word and left its files; `None` if it has not begun.
fn is_done(entries: &[Timed], round: usize, step: &Step) -> Option<bool> {
    let name = format!("step {round}.{}", step.id);
    let mut files = Snapshot::new();
    let last = lane(entries, &name).next_back()?;
    for timed in entries {
        if let Entry::Observation(seen) = &timed.entry {
            seen.changes.apply_to(&mut files);
        }
    }
    let has_answered = matches!(last, Entry::Reply(reply) if reply.tool_calls.is_empty());
    Some(has_answered && step.outputs.iter().all(|path| is_written(path, &files)))
}

/// The first plan, then each that replaced the rest of one.
pub(super) fn plans(task: &Task, entries: &[Timed]) -> Vec<Graph> {
    let mut plans = task.work.plans.clone();
    plans.extend(
        (plans.len() + 1..).map_while(|round| drafted(entries, round).filter(|_| !task.status.has_ended())),
    );
    let graph = |(plan, round): (&Plan, usize)| {
        let is_followed = round == plans.len() && !task.status.has_ended();
        let is_ready = |step: &Step| {
            let mut before = plan.steps.iter().filter(|it| step.depends_on.contains(&it.id));
            task.status == TaskStatus::Running && before.all(|it| is_done(entries, round, it) == Some(true))
        };
        let node = |step: &Step| {
            let state = match (is_done(entries, round, step), is_followed) {
                (Some(true), _) => "done",
                (_, true) if is_ready(step) => "running",
                (_, true) => "waiting",
                (Some(false), false) => "stopped",
                (None, false) => "not_run",
            };
            let title = format!("{}. {}", step.id, step.goal);
            let note = step.tools.join(", ");
            (step.id, Node { title, note, state: state.to_owned(), ..Node::default() })
        };
        let edges = plan.steps.iter().flat_map(|step| step.depends_on.iter().map(|from| (*from, step.id)));
        Graph::new(plan.steps.iter().map(node), edges)
    };
    plans.iter().zip(1..).map(graph).collect()
}

pub(super) fn timeline(task: &Task, entries: &[Timed]) -> Option<Timeline> {
    let span = |(position, Timed { lane, at, entry }): (usize, &Timed)| {
        let role = match entry {
            Entry::Reply(_) if lane.starts_with("plan") => "Scout",
            Entry::Reply(_) if lane.starts_with("checks") => "Judge",
            _ => "Worker",
        };
        // A check's time is not recorded, but it begins when the entry before it ends.
        let previous = entries[..position].last().map_or(task.created_at, |before| before.at);
        let (kind, what, ms) = match entry {
            Entry::Reply(reply) => ("model", "model", reply.latency_ms as i64),
            Entry::Observation(seen) => {
                (if seen.ok { "tool" } else { "failed" }, &*seen.call.name, seen.elapsed_ms as i64)
            }
            Entry::Check { passed, .. } => (
                if *passed { "check" } else { "failed" },
                "check",
                at.duration_since(previous).as_millis() as i64,
            ),
            _ => return None,
        };
        Some(Span {
            row: format!("{role} · {lane}"),
            during: (at.checked_sub(SignedDuration::from_millis(ms)).ok()?, *at),
            kind: kind.to_owned(),
            note: format!("{what}, {}", milliseconds(ms as f64)),
        })
    };
    Timeline::new(entries.iter().enumerate().filter_map(span).collect())
}
