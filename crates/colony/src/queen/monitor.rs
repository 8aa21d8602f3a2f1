//! Looking after every canary and watch that is under way.

use std::time::Duration;

use hivewright_core::canary::{Harm, Move};
use hivewright_core::input::Input;
use hivewright_core::retrieval::OwnExample;
use hivewright_store::Rollout;

use super::canary::CanaryCheck;
use super::decisions::Queen;
use crate::budget::Accounts;
use crate::versions::Versions;
use crate::{Error, Result, Runnable};

const PROBE_TOKENS: u32 = 16;
const PROBE_PATIENCE: Duration = Duration::from_secs(20);

pub struct CanaryMonitor<'a> {
    pub(crate) queen: Queen<'a>,
    pub(crate) versions: Versions<'a>,
    pub(crate) accounts: Accounts<'a>,
}

impl CanaryMonitor<'_> {
    /// Checks every canary and watch once, and says whether there was any. One that cannot be weighed does not hold
    /// up the others.
    pub async fn check_all(&self) -> Result<bool> {
        let rollouts = self.queen.store.rollouts_under_way().await?;
        let mut outcome = Ok(());
        for rollout in &rollouts {
            outcome = self.check(rollout).await.and(outcome);
        }
        outcome.map(|()| !rollouts.is_empty())
    }

    async fn check(&self, rollout: &Rollout) -> Result<()> {
        let store = self.queen.store;
        let candidate = store.candidate(&rollout.candidate).await?;
        let base = self.versions.load_numbered(&rollout.skill, rollout.base_version).await?;
        let proposed = self.versions.load(&candidate.digest).await?;
        let check = CanaryCheck::new(&self.queen, rollout, candidate, base.skill(), proposed.skill()).await?;
        if let (Some(version), Move::RollBack(Harm::Errors | Harm::Timeouts)) = (rollout.version, check.next)
            && let Some(excuse) = self.excuse(rollout, &check, &base, &proposed).await?
        {
            tracing::warn!("{} is not rolled back for its failures: {excuse}", rollout.skill);
            return Ok(store.excuse_failures(&rollout.skill, version).await?);
        }
        check.carry_out().await
    }

    /// A watch has no control arm to show an outage or a bad request, so both versions are tried on one that failed.
    async fn excuse(
        &self,
        rollout: &Rollout,
        check: &CanaryCheck<'_>,
        old: &Runnable,
        new: &Runnable,
    ) -> Result<Option<&'static str>> {
        let store = self.queen.store;
        let mut input = Input::from("Hello.");
        for id in &check.affected.1 {
            let task = store.task(id).await?;
            if task.work.failure.is_some() {
                input = task.brief.input;
                break;
            }
        }
        let (old, new) = futures::join!(self.fails(old, &input), self.fails(new, &input));
        Ok(match (old?, new?) {
            (true, _) => Some("its earlier version fails too"),
            (false, false) if store.may_doubt(rollout).await? => {
                Some("they have stopped, and it is rolled back if they return")
            }
            (false, _) => None,
        })
    }

    async fn fails(&self, version: &Runnable, input: &Input) -> Result<bool> {
        let mut request = version.request(input, "", OwnExample::Allowed, None).await?;
        request.max_output_tokens = request.max_output_tokens.min(PROBE_TOKENS);
        let budget = self.accounts.daily();
        let probe = budget.call(&version.model()?.client, &request, "probe");
        Ok(matches!(tokio::time::timeout(PROBE_PATIENCE, probe).await, Err(_) | Ok(Err(Error::Model(_)))))
    }
}
