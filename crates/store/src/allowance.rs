//! Drawing on a budget that every call shares, without a write for each.
//!
//! A busy process takes a little more than it needs, serves the next calls from that, and gives the rest back twice a
//! second. The stored total is never below what was spent or reserved, so the ceiling holds across processes and
//! through a crash.

use std::mem::take;
use std::time::Duration;

use hivewright_core::budget::{Spend, Usd};
use tokio::sync::{MappedMutexGuard, MutexGuard};

use crate::process_state::Allowance;
use crate::spend::{adjust, stored_total};
use crate::{Account, Result, Store};

const PERIOD: Duration = Duration::from_millis(500);
/// With fewer calls in a period, each is written as it happens.
const BUSY_CALLS: u64 = 8;
const MOST_CALLS_AHEAD: u64 = 256;
/// A process takes nothing ahead unless the budget has this many times as much left.
const MARGIN: u64 = 8;

impl Allowance {
    fn calls_ahead(&self) -> u64 {
        let pace = self.calls[0].max(self.calls[1]);
        if pace < BUSY_CALLS { 0 } else { (pace / 2).min(MOST_CALLS_AHEAD) }
    }

    fn covers(&self, spend: Spend) -> bool {
        spend - self.credit == Spend::default()
    }
}

fn times(spend: Spend, n: u64) -> Spend {
    Spend {
        calls: spend.calls.saturating_mul(n),
        tokens: spend.tokens.saturating_mul(n),
        usd: Usd(spend.usd.0.saturating_mul(n)),
    }
}

impl Store {
    /// Sets `most` aside, or returns the ceiling that it would break, in words. What is never settled stays spent.
    pub async fn draw(&self, account: &Account, most: Spend) -> Result<Option<String>> {
        let mut allowance = self.allowance(&account.name).await;
        allowance.calls[0] += 1;
        if allowance.limit == account.limit && allowance.covers(most) {
            allowance.credit = allowance.credit - most;
            return Ok(None);
        }
        let mut tx = self.begin().await?;
        let total = adjust(&mut tx, &account.name, most, allowance.credit).await?;
        if let Some(ceiling) = account.limit.broken_by(total) {
            return Ok(Some(ceiling));
        }
        let ahead = Some(times(most, allowance.calls_ahead())).filter(|&ahead| {
            ahead.calls > 0 && account.limit.broken_by(total + times(ahead, MARGIN)).is_none()
        });
        if let Some(ahead) = ahead {
            adjust(&mut tx, &account.name, ahead, Spend::default()).await?;
        }
        // A commit that fails may still have happened, and credit must not be given back twice.
        allowance.credit = Spend::default();
        tx.commit().await?;
        allowance.credit = ahead.unwrap_or_default();
        allowance.limit = account.limit;
        Ok(None)
    }

    /// Replaces what was drawn with what was used.
    pub async fn settle_drawn(&self, account: &Account, drawn: Spend, used: Spend) -> Result<()> {
        let mut allowance = self.allowance(&account.name).await;
        allowance.credit = allowance.credit + drawn;
        if allowance.calls_ahead() > 0 && allowance.covers(used) {
            allowance.credit = allowance.credit - used;
            return Ok(());
        }
        self.write_back(&account.name, &mut allowance, used).await
    }

    /// What this process has drawn ahead is left out, and what others have is included. It only reads.
    pub async fn spent(&self, account: &str) -> Result<Spend> {
        // Credit and the stored total change together under this lock, so it is held until both are read.
        let allowances = self.process.allowances.lock().await;
        let stored = stored_total(&mut self.pool(), account).await?;
        Ok(allowances.get(account).map_or(stored, |allowance| stored - allowance.credit))
    }

    /// Makes the stored totals exact, as far as this process can. What cannot be given back stays spent.
    pub async fn return_allowances(&self) {
        for (name, allowance) in self.process.allowances.lock().await.iter_mut() {
            drop(self.write_back(name, allowance, Spend::default()).await);
        }
    }

    /// Takes the unused credit off the stored total, and adds `used` to it.
    async fn write_back(&self, name: &str, allowance: &mut Allowance, used: Spend) -> Result<()> {
        let credit = take(&mut allowance.credit);
        if credit == used {
            return Ok(());
        }
        // Money that was spent is counted, whatever has become of the lease under which it was.
        let mut tx = self.pool.begin().await.inspect_err(|_| allowance.credit = credit - used)?;
        adjust(&mut tx, name, used, credit).await?;
        tx.commit().await
    }

    async fn allowance(&self, name: &str) -> MappedMutexGuard<'_, Allowance> {
        let all = self.process.allowances.lock().await;
        if all.is_empty() {
            tokio::spawn(self.clone().return_allowances_periodically());
        }
        MutexGuard::map(all, |all| all.entry(name.to_owned()).or_default())
    }

    /// Runs until this process has gone quiet.
    async fn return_allowances_periodically(self) {
        loop {
            tokio::time::sleep(PERIOD).await;
            self.return_allowances().await;
            let mut all = self.process.allowances.lock().await;
            all.values_mut().for_each(|allowance| allowance.calls = [0, allowance.calls[0]]);
            all.retain(|_, allowance| allowance.calls[1] > 0 || allowance.credit != Spend::default());
            if all.is_empty() {
                return;
            }
        }
    }
}
