//! A workflow's present status, as people are shown it.

use jiff::Timestamp;
use serde::Serialize;

use crate::Supervisor;
use crate::event::{Health, Risk, State};
use crate::workflow::{Workflow, assess};

#[derive(Debug, Clone, Serialize)]
pub struct WorkflowStatus {
    pub name: String,
    pub source: String,
    pub state: State,
    /// Degraded also when it is stuck, timed out or missed, or its last result was a failure.
    pub health: Health,
    /// Its gravest trouble, or else what its source last said.
    pub reason: String,
    pub risk: Option<Risk>,
    pub progress: Option<f64>,
    pub expected_finish: Option<Timestamp>,
    pub usual_seconds: Option<f64>,
    pub schedule: Option<String>,
    pub next_due: Option<Timestamp>,
    pub updated_at: Timestamp,
    pub is_gone: bool,
}

impl Supervisor {
    pub(crate) fn status(&self, workflow: &Workflow) -> WorkflowStatus {
        let expected = self.settings.expectation(&workflow.name);
        let now = self.now();
        let run = workflow.current();
        let gravest = assess(workflow, expected, now).findings.into_iter().min_by_key(|finding| finding.kind);
        let cron_schedule = workflow.cron_schedule(expected);
        WorkflowStatus {
            name: workflow.name.clone(),
            source: workflow.source().to_owned(),
            state: workflow.state(),
            health: if gravest.as_ref().is_some_and(|one| one.kind.is_outage()) {
                Health::Degraded
            } else {
                workflow.health()
            },
            reason: gravest.map(|one| one.summary).or(run.map(|run| run.reason.clone())).unwrap_or_default(),
            risk: run.and_then(|run| run.risk),
            progress: workflow.progress(now),
            expected_finish: workflow.expected_finish(now),
            usual_seconds: workflow.usual().map(|usual| usual.median.as_secs_f64()),
            next_due: cron_schedule.as_ref().and_then(|times| {
                times.after(run.filter(|_| times.is_interval()).map_or(now, |run| run.began))
            }),
            schedule: cron_schedule.map(|cron_schedule| cron_schedule.text),
            updated_at: workflow.updated_at(),
            is_gone: workflow.is_gone(),
        }
    }
}
