//! An incident as it is stored, with what is recommended for it.

use std::collections::HashMap;

use hivewright_core::Digest;
use hivewright_core::text::word;
use hivewright_store::watch::{Entry, Heading};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::Diagnosis;
use crate::finding::{Finding, Kind};
use crate::workflow::Workflow;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Advice {
    Retry,
    Restart,
    RollBack,
    #[default]
    Investigate,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Recommendation {
    pub advice: Advice,
    pub runbook: Option<String>,
    pub why: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Incident {
    pub id: String,
    pub workflow: String,
    pub source: String,
    pub kind: Kind,
    pub summary: String,
    pub evidence: Vec<String>,
    /// The run that failed.
    #[serde(default)]
    pub run: Option<String>,
    /// The run's page at its source.
    #[serde(default)]
    pub url: Option<String>,
    /// None until the next tick has looked at it.
    pub recommendation: Option<Recommendation>,
    pub diagnosis: Option<Diagnosis>,
    /// The incident that explains this one, and stands for it in notices and actions.
    pub cause: Option<String>,
    /// The nearest of the workflows that it waits for, and of those that wait for it.
    pub upstream: Vec<String>,
    pub blocks: Vec<String>,
    pub is_silenced: bool,
    pub is_announced: bool,
    /// The runbooks that have had their turn, and those of them that ran. A new failure gives the others another.
    pub tried: Vec<String>,
    #[serde(default)]
    pub ran: Vec<String>,
    /// A person has said no, or an action's outcome is unknown, so nothing more is proposed.
    pub is_left_to_people: bool,
    pub opened_at: Timestamp,
    pub updated_at: Timestamp,
    pub resolved_at: Option<Timestamp>,
}

impl Incident {
    pub(crate) fn open(workflow: &Workflow, finding: Finding, now: Timestamp) -> Self {
        let parts = [&workflow.name, &word(&finding.kind), &finding.summary, &now.to_string()];
        Self {
            id: format!("inc_{}", Digest::of_parts(parts.map(String::as_str)).short()),
            workflow: workflow.name.clone(),
            source: workflow.source().to_owned(),
            kind: finding.kind,
            summary: format!("{} {}", workflow.name, finding.summary),
            evidence: finding.evidence,
            run: finding.run,
            url: finding.url,
            recommendation: None,
            diagnosis: None,
            cause: None,
            upstream: Vec::new(),
            blocks: Vec::new(),
            is_silenced: false,
            is_announced: false,
            tried: Vec::new(),
            ran: Vec::new(),
            is_left_to_people: false,
            opened_at: now,
            updated_at: now,
            resolved_at: None,
        }
    }

    /// Takes the latest word on the same trouble, and says whether that was news.
    pub(crate) fn revise(&mut self, finding: Finding, now: Timestamp) -> bool {
        let summary = format!("{} {}", self.workflow, finding.summary);
        if self.summary != summary || (self.kind == Kind::Failed && self.evidence != finding.evidence) {
            self.recommendation = None;
        } else if self.evidence == finding.evidence {
            return false;
        }
        if self.run.is_some() && self.run != finding.run {
            self.tried.retain(|runbook| self.ran.contains(runbook));
        }
        if let Some(diagnosis) = &mut self.diagnosis {
            diagnosis.is_outdated = true;
        }
        self.run = finding.run;
        self.url = finding.url;
        self.summary = summary;
        self.evidence = finding.evidence;
        self.updated_at = now;
        true
    }

    /// Whether it stands for itself now: looked at, open, not silenced, and explained by no other.
    pub(crate) fn needs_attention(&self) -> bool {
        self.recommendation.is_some()
            && self.resolved_at.is_none()
            && !self.is_silenced
            && self.cause.is_none()
    }
}

/// The same incidents, with each effect just after its cause, where that is among them.
pub(crate) fn under_causes(incidents: Vec<Incident>) -> Vec<Incident> {
    let places: HashMap<String, usize> = incidents.iter().map(|it| it.id.clone()).zip(0..).collect();
    let mut placed = incidents;
    placed.sort_by_cached_key(|it| match it.cause.as_ref().and_then(|cause| places.get(cause)) {
        Some(cause) => (*cause, true),
        None => (places[&it.id], false),
    });
    placed
}

impl Entry for Incident {
    const KIND: &'static str = "incident";

    fn heading(&self) -> Heading<'_> {
        let is_open = self.resolved_at.is_none();
        Heading { id: &self.id, workflow: &self.workflow, is_open, updated_at: self.updated_at }
    }
}

impl std::fmt::Display for Recommendation {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let runbook = self.runbook.as_ref().map(|name| format!(", with the runbook {name}"));
        write!(f, "{}{}. {}", word(&self.advice).replace('_', " "), runbook.unwrap_or_default(), self.why)
    }
}
