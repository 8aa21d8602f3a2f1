//! Telling people what happened, at a bounded rate.

use std::sync::PoisonError;
use std::time::Duration;

use async_trait::async_trait;
use hivewright_store::Actor;
use hivewright_store::watch::{Change, Entry, Heading};
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::Incident;
use crate::schedule::span;
use crate::{Result, Supervisor};

const MAX_WAITING: usize = 1000;
const NOTIFIER_TIMEOUT: Duration = Duration::from_secs(10);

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

/// When something was done in the last hour.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Hourly(Vec<Timestamp>);

#[derive(Default, Serialize, Deserialize)]
struct Announcements {
    made: Hourly,
    storms: Hourly,
}

impl Entry for Announcements {
    const KIND: &'static str = "announcements";

    fn heading(&self) -> Heading<'_> {
        Heading { id: "", workflow: "", is_open: true, updated_at: Timestamp::UNIX_EPOCH }
    }
}

impl Hourly {
    /// Counts one more, unless that would make more than `most`.
    pub(crate) fn take(&mut self, most: u32, now: Timestamp) -> bool {
        self.0.retain(|at| now.duration_since(*at) < SignedDuration::from_hours(1));
        let has_room = self.0.len() < most as usize;
        self.0.extend(has_room.then_some(now));
        has_room
    }
}

impl Notice {
    pub(crate) fn new(event: &str, subject: &str, text: String) -> Self {
        Self { event: event.to_owned(), subject: subject.to_owned(), text }
    }

    fn opened(incident: &Incident) -> Self {
        let blocks = match incident.blocks.as_slice() {
            [] => String::new(),
            [one] => format!(" It holds up {one}."),
            [first, rest @ ..] => format!(" It holds up {first} and {} more.", rest.len()),
        };
        let advice = incident.recommendation.as_ref().map(|advice| format!(" Recommended: {advice}"));
        let text =
            format!("{}.{blocks}{}", incident.summary.trim_end_matches('.'), advice.unwrap_or_default());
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

impl Supervisor {
    /// Announces the incidents that need attention, the gravest first. Those past the hour's allowance wait for it.
    pub(crate) async fn announce(&self, open: &[Incident]) -> Result<()> {
        let is_news = |incident: &Incident| incident.needs_attention() && !incident.is_announced;
        let mut waiting: Vec<&Incident> = open.iter().filter(|incident| is_news(incident)).collect();
        if waiting.is_empty() {
            return Ok(());
        }
        waiting.sort_by_key(|incident| {
            (incident.kind, std::cmp::Reverse(incident.blocks.len()), incident.opened_at)
        });
        let mut change = self.store.begin_watch().await?;
        let now = self.now();
        let mut notices = Vec::new();
        let mut record = change.find::<Announcements>("").await?.unwrap_or_default();
        for (place, seen) in waiting.iter().enumerate() {
            let Some(incident) = change.find::<Incident>(&seen.id).await?.filter(is_news) else { continue };
            if !record.made.take(self.settings.notices_per_hour, now) {
                let left = waiting.len() - place;
                let text = format!(
                    "{left} more incidents are open than can be announced; `hivewright watch incidents` lists them"
                );
                notices.extend(
                    record.storms.take(1, now).then(|| Notice::new("incident.storm", "supervisor", text)),
                );
                break;
            }
            notices.push(Notice::opened(&incident));
            change.put(&Incident { is_announced: true, ..incident }).await?;
        }
        change.put(&record).await?;
        self.commit(change, notices, &Actor::Supervisor).await
    }

    /// Commits a change with its audit rows, and then passes those on.
    pub(crate) async fn commit(&self, mut change: Change, notices: Vec<Notice>, actor: &Actor) -> Result<()> {
        for notice in &notices {
            notice.audit(&mut change, actor).await?;
        }
        change.commit().await?;
        notices.into_iter().for_each(|notice| self.post(notice));
        Ok(())
    }

    pub(crate) fn post(&self, notice: Notice) {
        let mut waiting = self.notices.lock().unwrap_or_else(PoisonError::into_inner);
        if !self.notifiers.is_empty() && waiting.len() < MAX_WAITING {
            waiting.push_back(notice);
        }
    }

    pub(crate) async fn deliver(&self) {
        let waiting = std::mem::take(&mut *self.notices.lock().unwrap_or_else(PoisonError::into_inner));
        for notice in &waiting {
            for notifier in &self.notifiers {
                let sent = tokio::time::timeout(NOTIFIER_TIMEOUT, notifier.notify(notice)).await;
                if let Err(error) = sent.unwrap_or_else(|_| Err("it took too long".to_owned())) {
                    tracing::warn!(
                        "a notifier did not pass on {} for {}: {error}",
                        notice.event,
                        notice.subject
                    );
                }
            }
        }
    }
}
