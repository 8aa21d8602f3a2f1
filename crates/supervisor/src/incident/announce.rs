//! Telling people what happened, at a bounded rate.

use std::time::Duration;

use hivewright_store::Actor;
use hivewright_store::watch::{Change, Entry, Heading};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Incident, Notice};
use crate::hourly_limit::HourlyLimit;
use crate::{Result, Supervisor};

const MAX_WAITING: usize = 1000;
const NOTIFIER_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Default, Serialize, Deserialize)]
struct Announcements {
    made: HourlyLimit,
    storms: HourlyLimit,
}

impl Entry for Announcements {
    const KIND: &'static str = "announcements";

    fn heading(&self) -> Heading<'_> {
        Heading { id: "", workflow: "", is_open: true, updated_at: Timestamp::UNIX_EPOCH }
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
        notices.into_iter().for_each(|notice| self.queue_notice(notice));
        Ok(())
    }

    pub(crate) fn queue_notice(&self, notice: Notice) {
        let mut waiting = self.notices.lock();
        if !self.notifiers.is_empty() && waiting.len() < MAX_WAITING {
            waiting.push_back(notice);
        }
    }

    pub(crate) async fn deliver_notices(&self) {
        let waiting = std::mem::take(&mut *self.notices.lock());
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
