//! Charging the day's budget for a request that goes to a provider as it is, with no skill and no task.

use hivewright_core::budget::Spend;
use hivewright_store::{Account, Store};

use crate::budget::{check_day, today};
use crate::{BudgetLimits, Result};

/// What is set aside for one such request. If it is never settled, it stays spent.
pub struct Reservation {
    store: Store,
    day: Account,
    most: Spend,
}

impl Reservation {
    pub async fn make(store: &Store, limits: &BudgetLimits, most: Spend) -> Result<Self> {
        let day = Account { name: today(), limit: limits.day };
        check_day(&day, most, store.draw_promptly(&day, most).await?)?;
        Ok(Self { store: store.clone(), day, most })
    }

    pub async fn settle(self, used: Spend) {
        self.store.settle_promptly(&self.day, self.most, used).await;
    }
}
