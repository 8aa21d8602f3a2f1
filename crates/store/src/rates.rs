//! Rate limits that hold across processes: a bucket of one minute's requests for each name, which refills evenly.

use std::num::NonZeroU32;
use std::time::{Duration, Instant};

use crate::sql::query;
use crate::{Result, Store};

const MINUTE: i64 = 60_000_000;
/// A process takes a tenth of a second's permits at a time, which is the most that it can leave unused.
const BLOCKS_A_MINUTE: i64 = 600;

impl Store {
    /// Counts one request against `name`, or returns how long it must wait.
    pub async fn admit(&self, name: &str, per_minute: NonZeroU32) -> Option<Duration> {
        let permits = {
            let mut by_name = self.process.permits.lock();
            by_name.entry(name.to_owned()).or_default().clone()
        };
        let mut permits = permits.lock().await;
        if permits.left == 0 {
            if let Some(wait) =
                permits.empty_until.and_then(|until| until.checked_duration_since(Instant::now()))
            {
                return Some(wait);
            }
            let per_minute = i64::from(per_minute.get());
            let block = (per_minute / BLOCKS_A_MINUTE).max(1);
            // A store that cannot be written can still be read, so its failure refuses nobody here.
            if let Ok(Some(wait)) = self.take_permits(name, MINUTE * block / per_minute).await {
                permits.empty_until = Some(Instant::now() + wait);
                return Some(wait);
            }
            permits.left = block;
        }
        permits.left -= 1;
        None
    }

    /// `cost` is how many microseconds the bucket takes to refill by as much.
    async fn take_permits(&self, name: &str, cost: i64) -> Result<Option<Duration>> {
        let take = "INSERT INTO rates (name, full_at) VALUES ($1, {clock} + $2) ON CONFLICT (name) DO UPDATE
                    SET full_at = CASE WHEN rates.full_at > {clock} THEN rates.full_at ELSE {clock} END + $2
                    WHERE rates.full_at + $2 <= {clock} + $3";
        if query(take).bind(name).bind(cost).bind(MINUTE).write_to(self).await? > 0 {
            return Ok(None);
        }
        let ahead = query("SELECT full_at - {clock} FROM rates WHERE name = $1").bind(name);
        let wait = ahead.fetch_number(&mut self.pool()).await? + cost - MINUTE;
        Ok(Some(Duration::from_micros(wait.clamp(0, MINUTE) as u64)))
    }
}
