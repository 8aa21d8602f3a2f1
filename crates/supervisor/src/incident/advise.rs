//! What to do about an incident when no runbook fits.

use super::{Advice, Incident, Recommendation};
use crate::Kind;
use crate::workflow::Workflow;

/// Words in a reason that point away from the workflow's own code.
const TRANSIENT: [&str; 8] = [
    "timed out",
    "timed_out",
    "timeout",
    "evicted",
    "connection",
    "unreachable",
    "runner_system",
    "rate limit",
];
/// Words in a reason that point at what was deployed.
const DEPLOYED: [&str; 4] =
    ["crashloopbackoff", "imagepull", "createcontainerconfigerror", "progressdeadline"];

pub(super) fn advise(incident: &Incident, workflow: &Workflow) -> Recommendation {
    let reason =
        workflow.latest_result().and_then(|run| run.fault.as_ref()).map(|fault| fault.reason.to_lowercase());
    let says =
        |words: &[&str]| reason.as_ref().is_some_and(|reason| words.iter().any(|word| reason.contains(word)));
    let (advice, why) = match incident.kind {
        Kind::Failed if says(&DEPLOYED) => (Advice::RollBack, "What was deployed does not start."),
        Kind::Failed if says(&TRANSIENT) => (Advice::Retry, "Faults of this kind tend to pass."),
        Kind::Failed if workflow.flakiness().is_some() => (Advice::Retry, "It often passes after failing."),
        Kind::Failed => (Advice::Investigate, "Nothing suggests that another try would go better."),
        Kind::TimedOut | Kind::Stuck => (Advice::Restart, "It is unlikely to end by itself."),
        Kind::Missed => (Advice::Investigate, "Check that its scheduler runs, and in which time zone."),
        Kind::Deadline | Kind::Slow => (Advice::Investigate, "Look at the bottleneck on its critical path."),
        Kind::Regressed if workflow.suspect_version().is_some() => {
            (Advice::RollBack, "The version before it did better.")
        }
        Kind::Regressed => {
            (Advice::Investigate, "Look at its latest tasks, its model and what it is being sent.")
        }
        Kind::Trend => (Advice::Investigate, "Make room, or find what drives the metric."),
        Kind::Flaky => (Advice::Investigate, "Compare a run that failed with one that passed."),
        Kind::Anomaly => (Advice::Investigate, "See what changed at that time."),
    };
    Recommendation { advice, runbook: None, why: why.to_owned() }
}
