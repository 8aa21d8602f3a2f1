//! What every source says about a run, in one vocabulary.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// In the order that a run goes through them.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Waiting,
    Running,
    Complete,
    Failed,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Health {
    Healthy,
    Progressing,
    Degraded,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Risk {
    Low,
    Medium,
    High,
}

/// How one run of one workflow stood at one moment.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Event {
    /// The format or system that reported it.
    pub source: String,
    /// The workflow's name, the same for each of its runs.
    pub name: String,
    /// Tells this run from the workflow's others.
    pub run: String,
    /// Counts the tries of one run, from 1.
    pub attempt: u32,
    /// The run's place among the workflow's, where the source numbers them. A rerun of an old one is then never the newest.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub number: Option<u64>,
    /// When this was so, by the source's clock.
    pub at: Timestamp,
    pub state: State,
    pub health: Health,
    /// Why, in the source's own words; empty where it gives none.
    pub reason: String,
    pub risk: Option<Risk>,
    pub started_at: Option<Timestamp>,
    /// The workflow that this one is a step of.
    pub parent: Option<String>,
    /// Workflows that must complete first.
    pub depends_on: Vec<String>,
    /// The data sets that it reads and writes, which imply dependencies.
    pub inputs: Vec<String>,
    pub outputs: Vec<String>,
    /// The share of the work that is done, where the source knows.
    pub progress: Option<f64>,
    pub schedule: Option<Schedule>,
    /// Facts that a runbook may take as parameters, such as `repository`, `namespace` or `environment`.
    /// An incident links to `url`, and names `step` as what failed.
    pub labels: BTreeMap<String, String>,
    pub metrics: BTreeMap<String, f64>,
    /// A few lines of evidence, such as the end of a log, with secrets removed.
    pub detail: String,
    /// The thing is gone, so it is no longer to be watched.
    pub deleted: bool,
}

/// When a workflow is due.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Schedule {
    pub cron: String,
    /// An IANA name; UTC without one.
    pub time_zone: Option<String>,
}

impl Schedule {
    /// Never due. An event without a schedule leaves the earlier one standing; this one ends it.
    pub const WITHDRAWN: Self = Self { cron: String::new(), time_zone: None };
}

impl Event {
    /// An event with the health that usually goes with `state`, and nothing more.
    pub fn new(
        source: &str,
        name: impl Into<String>,
        run: impl Into<String>,
        at: Timestamp,
        state: State,
    ) -> Self {
        Self {
            source: source.to_owned(),
            name: name.into(),
            run: run.into(),
            attempt: 1,
            number: None,
            at,
            state,
            health: match state {
                State::Waiting | State::Running => Health::Progressing,
                State::Complete => Health::Healthy,
                State::Failed => Health::Degraded,
            },
            reason: String::new(),
            risk: None,
            started_at: None,
            parent: None,
            depends_on: Vec::new(),
            inputs: Vec::new(),
            outputs: Vec::new(),
            progress: None,
            schedule: None,
            labels: BTreeMap::new(),
            metrics: BTreeMap::new(),
            detail: String::new(),
            deleted: false,
        }
    }
}
