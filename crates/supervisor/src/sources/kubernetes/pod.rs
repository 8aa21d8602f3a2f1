//! What a Pod's status says.

use hivewright_core::Invalid;
use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::batch;
use super::object::{Status, condition, event, owner};
use crate::event::Health::{Degraded, Healthy, Progressing};
use crate::event::{Event, State};
use crate::sources::payload::{Fields, joined, labels, metrics};

/// How long after its grace period a pod that has ended, or that finalizers hold, counts as stalled.
const STALLED_AFTER: SignedDuration = SignedDuration::from_mins(15);

pub(super) fn read(pod: &Value, gone: bool, now: Timestamp) -> Result<Event, Invalid> {
    const TIMES: [&str; 3] =
        ["state.running.startedAt", "state.terminated.finishedAt", "lastState.terminated.finishedAt"];
    let changed = containers(pod).filter_map(|container| container.latest(&TIMES)).max();
    let mut event = event(pod, "pod", verdict(pod, now), changed, now)?;
    event.deleted = gone;
    event.parent = owner(pod, "Job").map(|job| batch::workflow_of(pod, job));
    let deployment = owner(pod, "ReplicaSet")
        .and_then(|set| set.strip_suffix(&pod.id("metadata.labels.pod-template-hash"))?.strip_suffix('-'));
    let troubled = containers(pod).find(|container| failure_reason(container).is_some());
    event.labels.extend(labels([
        ("node", pod.text("spec.nodeName")),
        ("deployment", deployment.unwrap_or_default()),
        ("statefulset", owner(pod, "StatefulSet").unwrap_or_default()),
        ("daemonset", owner(pod, "DaemonSet").unwrap_or_default()),
        ("job", owner(pod, "Job").unwrap_or_default()),
        ("container", troubled.map_or("", |container| container.text("name"))),
    ]));
    let restarts = containers(pod).filter_map(|container| container.number("restartCount"));
    event.metrics = metrics([("restarts", restarts.reduce(|sum, count| sum + count))]);
    event.detail = evidence(pod);
    Ok(event)
}

fn verdict(pod: &Value, now: Timestamp) -> Status<'_> {
    let phase = pod.text("status.phase");
    let stated = pod.at("status.reason").as_str();
    let failure_reason = containers(pod).find_map(failure_reason);
    let main = pod.list("status.containerStatuses");
    let ready = phase == "Running" && !main.is_empty() && main.iter().all(|container| container.is("ready"));
    let state = match phase {
        "Pending" | "" => State::Waiting,
        "Succeeded" => State::Complete,
        "Failed" => State::Failed,
        _ => State::Running,
    };
    if pod.has("metadata.deletionTimestamp") && stated.is_none() {
        let overdue = |due| now.duration_since(due) > STALLED_AFTER;
        let held = state >= State::Complete || !pod.list("metadata.finalizers").is_empty();
        let stalled = held && pod.time("metadata.deletionTimestamp").is_some_and(overdue);
        let health = match (stalled, ready || state >= State::Complete) {
            (true, _) => Degraded,
            (false, true) => Healthy,
            (false, false) => Progressing,
        };
        // Containers that are told to stop often exit with an error, which is no failure of theirs.
        return Status(state.min(State::Complete), health, "Terminating");
    }
    let unscheduled = condition(pod, "PodScheduled", "False").map(|condition| condition.text("reason"));
    match (state, failure_reason, unscheduled) {
        (State::Complete, ..) => Status(state, Healthy, "Completed"),
        (State::Failed, ..) => Status(state, Degraded, stated.or(failure_reason).unwrap_or(phase)),
        _ if phase == "Unknown" => Status(state, Degraded, stated.unwrap_or(phase)),
        _ if ready => Status(state, Healthy, phase),
        (_, Some(reason), _) => Status(state, Degraded, reason),
        (_, _, Some(reason @ "SchedulingGated")) => Status(state, Progressing, reason),
        (_, _, Some(reason)) => Status(state, Degraded, reason),
        (State::Running, ..) => Status(state, Progressing, "ContainersNotReady"),
        (State::Waiting, ..) => {
            let waiting = containers(pod).find_map(|container| container.at("state.waiting.reason").as_str());
            Status(state, Progressing, waiting.unwrap_or("Pending"))
        }
    }
}

fn containers(pod: &Value) -> impl Iterator<Item = &Value> {
    pod.list("status.initContainerStatuses").iter().chain(pod.list("status.containerStatuses"))
}

/// Kubernetes' word for what is wrong with a container now.
fn failure_reason(container: &Value) -> Option<&str> {
    fn crash(end: &Value) -> Option<&str> {
        let failed = end["reason"] == "OOMKilled" || end.number("exitCode").is_some_and(|code| code != 0.0);
        failed.then(|| end["reason"].as_str().unwrap_or("Error"))
    }
    match container.text("state.waiting.reason") {
        _ if container.has("state.terminated") => crash(container.at("state.terminated")),
        _ if container.is("ready") => None,
        // A crash counts until the container is ready again, or a crash loop would look cured at each restart.
        "" | "ContainerCreating" | "PodInitializing" => crash(container.at("lastState.terminated")),
        reason => Some(reason),
    }
}

fn evidence(pod: &Value) -> String {
    let mut lines = vec![pod.text("status.message").to_owned()];
    let unmet = ["PodScheduled", "Ready"].into_iter().filter_map(|kind| condition(pod, kind, "False"));
    lines.extend(unmet.map(|condition| condition.text("message").to_owned()));
    for container in containers(pod).filter(|container| failure_reason(container).is_some()) {
        for state in
            ["state.waiting", "state.terminated", "lastState.terminated"].map(|key| container.at(key))
        {
            let code = state.number("exitCode").map(|code| format!("exit code {code}")).unwrap_or_default();
            if state.is_object() {
                lines.push(joined(
                    &[container.text("name"), state.text("reason"), &code, state.text("message")],
                    ": ",
                ));
            }
        }
    }
    lines.retain(|line| !line.is_empty());
    lines.join("\n")
}
