//! A lock in the store, which lets one process at a time propose actions.
//!
//! Two incidents may need the same action, such as two pods of one deployment. Only a process that sees every open
//! action, with none being added, can tell that the second needs no action of its own.

use hivewright_store::watch::{Entry, Heading};
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::schedule::later;
use crate::{Incident, Mode, Result, Supervisor};

/// A lock whose process has ended expires after this long.
const LEASE: SignedDuration = SignedDuration::from_secs(30);

#[derive(Default, PartialEq, Serialize, Deserialize)]
struct ProposalLock {
    until: Timestamp,
}

impl Entry for ProposalLock {
    const KIND: &'static str = "turn";

    fn heading(&self) -> Heading<'_> {
        Heading { id: "", workflow: "", is_open: true, updated_at: Timestamp::UNIX_EPOCH }
    }
}

impl Supervisor {
    /// Proposes the recommended runbooks, unless another process is doing just that.
    pub(crate) async fn propose_under_lock(&self, open: &[Incident]) -> Result<()> {
        let has_runbook = |incident: &Incident| incident.recommendation.iter().any(|it| it.runbook.is_some());
        if self.settings.mode == Mode::Recommend || !open.iter().any(has_runbook) {
            return Ok(());
        }
        let own = ProposalLock { until: later(self.now(), LEASE) };
        if !self.compare_and_set(|held| held.until <= self.now(), &own).await? {
            return Ok(());
        }
        let proposed = self.propose_recommended(open).await;
        self.compare_and_set(|held| *held == own, &ProposalLock::default()).await?;
        proposed
    }

    /// Replaces the stored lock if it is as wanted, and says whether it was.
    async fn compare_and_set(
        &self,
        is_wanted: impl FnOnce(&ProposalLock) -> bool,
        next: &ProposalLock,
    ) -> Result<bool> {
        let mut change = self.store.begin_watch().await?;
        if !is_wanted(&change.find::<ProposalLock>("").await?.unwrap_or_default()) {
            return Ok(false);
        }
        change.put(next).await?;
        Ok(change.commit().await.map(|()| true)?)
    }
}
