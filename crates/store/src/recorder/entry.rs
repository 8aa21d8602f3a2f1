//! What a journal's entry holds, and putting it into the store any number of times with the effect of one.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use crate::shares::{self, Share};
use crate::sql::Connection;
use crate::tasks::{self, Ended};
use crate::{Result, Store, StoreError, forgotten, skills};

/// It may wait on disk through an upgrade, so its JSON is a released format.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Entry {
    pub(super) tasks: Vec<Ended>,
    pub(super) shares: Vec<Share>,
}

impl Entry {
    /// Adds a later entry.
    pub(super) fn add(&mut self, later: Self) {
        self.tasks.extend(later.tasks);
        for share in later.shares {
            self.shares.retain(|known| known.process != share.process || known.account != share.account);
            self.shares.push(share);
        }
    }

    /// Returns how many tasks were left out because this store does not have their version.
    pub(super) async fn store_in(mut self, store: &Store) -> Result<usize> {
        // The audit lock keeps a user from being deleted between the check and the insert.
        let mut change = store.begin_audited().await?;
        forgotten::leave_out(&mut change.tx, &mut self.tasks).await?;
        let count = self.tasks.len();
        self.leave_out_foreign(&mut change.tx).await?;
        tasks::insert_ended(&mut change.tx, &self.tasks).await?;
        for share in &self.shares {
            shares::raise(&mut change.tx, share).await?;
        }
        change.finish().await?;
        Ok(count - self.tasks.len())
    }

    /// After an older backup is restored, one such task would keep all the others out for ever.
    async fn leave_out_foreign(&mut self, connection: &mut Connection) -> Result<()> {
        let mut is_known = HashMap::new();
        let mut kept = Vec::new();
        for ended in std::mem::take(&mut self.tasks) {
            let key = (ended.task.skill.clone(), ended.task.version);
            if !is_known.contains_key(&key) {
                let found = match skills::numbered(connection, &key.0, key.1).await {
                    Err(StoreError::Missing(_)) => false,
                    found => found.map(|_| true)?,
                };
                is_known.insert(key.clone(), found);
            }
            kept.extend(is_known[&key].then_some(ended));
        }
        self.tasks = kept;
        Ok(())
    }
}
