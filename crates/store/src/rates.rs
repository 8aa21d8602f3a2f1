//! Rate limits that hold across processes: a bucket of one minute's requests for each name, which refills evenly.

use std::num::NonZeroU32;
use std::time::{Duration, Instant};

use crate::process_state::Permits;
use crate::sql::query;
use crate::{Access, Result, Store};

const MINUTE: i64 = 60_000_000;
/// A process takes a tenth of a second's permits at a time, which is the most that it can leave unused.
const BLOCKS_A_MINUTE: i64 = 600;

fn micros(time: i64) -> Duration {
    Duration::from_micros(time.clamp(0, MINUTE) as u64)
}

impl Permits {
    /// How long until the bucket would have `cost`, if no other process took from it.
    fn wait_for(&self, cost: i64) -> Option<Duration> {
        (self.full_at? + micros(cost)).checked_duration_since(Instant::now() + micros(MINUTE))
    }
}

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
            let cost = MINUTE * block / per_minute;
            let own_wait = permits.wait_for(cost);
            let take = Box::pin(self.promptly(Access::Write, self.take_permits(name, cost)));
            // While the store is out, each process holds the whole limit by itself.
            if let Some(wait) = take.await.unwrap_or(own_wait) {
                permits.empty_until = Some(Instant::now() + wait);
                return Some(wait);
            }
            permits.full_at = permits.full_at.max(Some(Instant::now())).map(|at| at + micros(cost));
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
        Ok(Some(micros(wait)))
    }
}
