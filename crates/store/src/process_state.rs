//! What one process keeps in memory, shared by all clones of its store.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::Instant;

use hivewright_core::budget::{Limit, Spend};
use tokio::sync::Mutex;
use tokio_util::sync::CancellationToken;

use crate::routes::Routes;

#[derive(Debug, Default)]
pub(crate) struct ProcessState {
    pub(crate) allowances: parking_lot::Mutex<Allowances>,
    /// Held while an allowance is written to the store.
    pub(crate) allowance_write: Mutex<()>,
    /// By the name that is rate limited.
    pub(crate) permits: parking_lot::Mutex<HashMap<String, Arc<Mutex<Permits>>>>,
    /// How many queued jobs this process has claimed.
    pub(crate) claims: AtomicU64,
    /// A search has found the index behind, and it has not caught up since.
    pub(crate) is_search_awaited: AtomicBool,
    pub(crate) routing: parking_lot::Mutex<KnownRoutes>,
    /// Held while the routes are read.
    pub(crate) routing_read: Mutex<()>,
    pub(crate) availability: parking_lot::Mutex<Availability>,
    /// When the last read of the store's format began.
    pub(crate) format_read_at: parking_lot::Mutex<Option<Instant>>,
    /// Cancelled once a newer release is known to have migrated the store.
    pub(crate) superseded: CancellationToken,
    /// Audited changes queue here, so that they fill no pool, and a paused process has at most one in the database.
    pub(crate) audit_lock: Arc<Mutex<()>>,
}

#[derive(Debug)]
pub(crate) struct Allowances {
    /// This process, among those that share a budget.
    pub(crate) process: i64,
    pub(crate) by_account: HashMap<String, Allowance>,
    /// A task is making the stored totals exact from time to time.
    pub(crate) has_timer: bool,
}

impl Default for Allowances {
    fn default() -> Self {
        Self { process: fastrand::i64(..), by_account: HashMap::new(), has_timer: false }
    }
}

/// This process's part in a budget.
#[derive(Debug, Default)]
pub(crate) struct Allowance {
    /// Spent, or reserved by calls under way.
    pub(crate) used: Spend,
    /// The store counts at least this much for the process. What is beyond `used` was drawn ahead, under `limit`.
    pub(crate) stored: Spend,
    pub(crate) limit: Limit,
    /// What other processes had spent, when that was last read.
    pub(crate) others: Spend,
    /// Of the last share that was sent anywhere, and of the last that is known to be in the store.
    pub(crate) serial: i64,
    pub(crate) stored_serial: i64,
    /// Calls in this period, and in the one before.
    pub(crate) calls: [u64; 2],
}

/// The requests that this process may admit without asking the database.
#[derive(Debug, Default)]
pub(crate) struct Permits {
    pub(crate) left: i64,
    /// Until then the bucket is known to be empty, so a flood costs the store nothing.
    pub(crate) empty_until: Option<Instant>,
    /// When the bucket would be full again if no other process took from it.
    pub(crate) full_at: Option<Instant>,
}

#[derive(Debug, Default)]
pub(crate) struct KnownRoutes {
    /// With the time at which their read began.
    pub(crate) last: Option<(Routes, Instant)>,
    /// When this process last committed a change to them.
    pub(crate) changed_at: Option<Instant>,
}

#[derive(Debug, Default)]
pub(crate) struct Availability {
    pub(crate) outage: Option<Outage>,
    /// When the last outage ended.
    pub(crate) back_at: Option<Instant>,
}

#[derive(Debug)]
pub(crate) struct Outage {
    pub(crate) cause: String,
    /// Otherwise only writes fail.
    pub(crate) stops_reads: bool,
}
