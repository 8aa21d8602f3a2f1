//! What people are told about incidents and actions.

use async_trait::async_trait;
use hivewright_store::Actor;
use hivewright_store::watch::Change;
use serde::Serialize;

use super::Incident;
use crate::Result;
use crate::schedule::span;

/// Passes notices on. Each is tried once, by the process in which it arose; the audit log is the lasting record.
#[async_trait]
pub trait Notifier: Send + Sync {
    async fn notify(&self, notice: &Notice) -> std::result::Result<(), String>;
}

/// The same as the row that the audit log gets.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Notice {
    /// Such as `incident.opened` or `action.rolled_back`.
    pub event: String,
    /// The id of the incident or action, or the runbook's name.
    pub subject: String,
    pub text: String,
}

impl Notice {
    pub(crate) fn new(event: &str, subject: &str, text: String) -> Self {
        Self { event: event.to_owned(), subject: subject.to_owned(), text }
    }

    pub(super) fn opened(incident: &Incident) -> Self {
        let blocks = match incident.blocks.as_slice() {
            [] => String::new(),
            [one] => format!(" It holds up {one}."),
            [first, rest @ ..] => format!(" It holds up {first} and {} more.", rest.len()),
        };
        let advice = incident.recommendation.as_ref().map(|advice| format!(" Recommended: {advice}"));
        let url = incident.url.as_ref().map(|url| format!(" See {url}")).unwrap_or_default();
        let text =
            format!("{}.{blocks}{}{url}", incident.summary.trim_end_matches('.'), advice.unwrap_or_default());
        Self::new("incident.opened", &incident.id, text)
    }

    pub(crate) fn resolved(incident: &Incident) -> Self {
        let lasted = span(incident.updated_at.duration_since(incident.opened_at));
        Self::new("incident.resolved", &incident.id, format!("Over after {lasted}: {}", incident.summary))
    }

    pub(crate) async fn audit(&self, change: &mut Change, actor: &Actor) -> Result<()> {
        Ok(change.audit(actor, &self.event, &self.subject, &self.text).await?)
    }
}
