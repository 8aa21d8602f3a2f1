//! What one process keeps in memory, shared by all clones of its store.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, AtomicU64};
use std::time::Instant;

use hivewright_core::budget::{Limit, Spend};
use tokio::sync::Mutex;

#[derive(Debug, Default)]
pub(crate) struct ProcessState {
    /// By account.
    pub(crate) allowances: Mutex<HashMap<String, Allowance>>,
    /// By the name that is rate limited.
    pub(crate) permits: parking_lot::Mutex<HashMap<String, Arc<Mutex<Permits>>>>,
    /// How many queued jobs this process has claimed.
    pub(crate) claims: AtomicU64,
    /// The latest revision that came with a version for a task.
    pub(crate) revision: AtomicI64,
    /// Audited changes queue here, so that they fill no pool, and a paused process has at most one in the database.
    pub(crate) audit_lock: Arc<Mutex<()>>,
}

/// The part of a budget that this process has drawn ahead.
#[derive(Debug, Default)]
pub(crate) struct Allowance {
    /// Counted as spent in the store, under this limit, and not yet used.
    pub(crate) credit: Spend,
    pub(crate) limit: Limit,
    /// Calls in this period, and in the one before.
    pub(crate) calls: [u64; 2],
}

/// The requests that this process may admit without asking the database.
#[derive(Debug, Default)]
pub(crate) struct Permits {
    pub(crate) left: i64,
    /// Until then the bucket is known to be empty, so a flood costs the store nothing.
    pub(crate) empty_until: Option<Instant>,
}
