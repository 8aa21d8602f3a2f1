//! `[supervisor.workflows.NAME]` in the settings file.

use std::collections::BTreeMap;

use serde::Deserialize;

/// What a person expects of a workflow, beyond what its events say.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Expectation {
    pub cron: Option<String>,
    pub time_zone: Option<String>,
    pub grace_seconds: Option<u32>,
    pub timeout_seconds: Option<u32>,
    pub stuck_seconds: Option<u32>,
    /// From when a run was due, or from when it began if there is no schedule.
    pub deadline_seconds: Option<u32>,
    pub depends_on: Vec<String>,
    pub labels: BTreeMap<String, String>,
    pub limits: BTreeMap<String, Limit>,
}

#[derive(Debug, Clone, Copy, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limit {
    pub min: Option<f64>,
    pub max: Option<f64>,
    pub warn_hours: Option<u16>,
}
