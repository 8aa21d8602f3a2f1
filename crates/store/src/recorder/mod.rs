//! Recording the gateway's requests: many to a transaction, and in a journal on disk while the store is out.

mod backlog;
mod entry;
mod journal;
mod thread;

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use hivewright_core::TaskId;
use hivewright_core::budget::Spend;
use hivewright_core::task::Task;
use jiff::{SignedDuration, Timestamp};
use tokio::sync::{mpsc, oneshot};
use tokio::time::{sleep, timeout};

use self::backlog::Backlog;
pub use self::backlog::JournalState;
use self::entry::Entry;
use crate::sql::now;
use crate::tasks::{self, Ended};
use crate::{Access, Result, Store, StoreError};

const MOST_AT_ONCE: usize = 256;
/// How soon, in an outage, money that was spent with no task reaches the journal.
const SPEND_PERIOD: Duration = Duration::from_secs(1);
/// How long a reader waits for this server's journal to be drained.
const OWN_PATIENCE: Duration = Duration::from_secs(10);
/// Another server's journal cannot be seen. After a brief stall it is drained within this time,
const OTHERS_PATIENCE: Duration = Duration::from_secs(1);
/// and after an outage, within this.
const OTHERS_RECOVERY: Duration = Duration::from_secs(300);
const POLL: Duration = Duration::from_millis(50);

type Queued = (Ended, oneshot::Sender<()>);

pub struct Recorder {
    store: Store,
    queue: mpsc::UnboundedSender<Queued>,
    backlog: Arc<Backlog>,
    /// Each request that is being recorded holds a clone.
    under_way: Arc<()>,
}

fn not_yet() -> StoreError {
    StoreError::Database("requests from while it was out have yet to reach it; try again shortly".into())
}

impl Recorder {
    /// Starts to drain whatever an earlier server left in `folder`. The journal takes up to `capacity` bytes.
    pub fn start(store: &Store, folder: &Path, capacity: u64) -> Result<Self> {
        let backlog = Arc::new(Backlog::open(folder, capacity));
        // Each of those in the queue is a request that waits, and their number is limited.
        let (queue, queued) = mpsc::unbounded_channel();
        let own = backlog.clone();
        thread::spawn(store, async move |store| {
            tokio::select! {
                () = write_for_ever(store.clone(), own.clone(), queued) => {}
                () = own.drain_for_ever(store) => {}
            }
        })?;
        Ok(Self { store: store.clone(), queue, backlog, under_way: Arc::default() })
    }

    /// Returns once the task is on disk, in the store or the journal, or is known to fit in neither.
    pub async fn record(&self, task: Arc<Task>) {
        let ended = Ended { task, at: now() };
        let counted = self.under_way.clone();
        // With nobody to share a commit with, handing over to the recorder's thread only adds to the wait. PostgreSQL
        // needs that thread all the same, for its connections, which nothing else can use up.
        let is_alone = Arc::strong_count(&counted) == 2 && !self.store.is_shared();
        // Boxed, so that requests do not carry room for it while they wait for a model.
        if is_alone && Box::pin(insert(&self.store, std::slice::from_ref(&ended))).await.is_ok() {
            return;
        }
        let (done, recorded) = oneshot::channel();
        drop(self.queue.send((ended, done)));
        drop(recorded.await);
    }

    pub fn state(&self) -> JournalState {
        self.backlog.state.borrow().clone()
    }

    /// Returns once all that this server has answered so far is in the store.
    pub async fn catch_up(&self) -> Result<()> {
        if self.state().waiting_bytes > 0 {
            self.store.check_outage(Access::Read)?;
        }
        let mut changes = self.backlog.state.subscribe();
        let drained = changes.wait_for(|state| state.waiting_bytes == 0);
        timeout(OWN_PATIENCE, drained).await.map(drop).map_err(|_| not_yet())
    }

    /// A task by the id that a client was given, which may still be in a journal.
    pub async fn task(&self, id: &TaskId) -> Result<Task> {
        self.store.check_outage(Access::Read)?;
        let started = Instant::now();
        let is_recent = |at: Timestamp| Timestamp::now().duration_since(at) < SignedDuration::from_hours(1);
        loop {
            let has_backlog = self.state().waiting_bytes > 0;
            let (missing, made_at) = match (self.store.task(id).await, id.made_at()) {
                (Err(missing @ StoreError::Missing(_)), Some(made_at)) => (missing, made_at),
                (read, _) => return read,
            };
            let patience = match (has_backlog, is_recent(made_at)) {
                (true, _) => OWN_PATIENCE,
                (false, true) => OTHERS_PATIENCE,
                (false, false) => Duration::ZERO,
            };
            if started.elapsed() >= patience {
                let may_be_elsewhere = self.store.is_shared() && self.store.was_out_within(OTHERS_RECOVERY);
                return Err(if has_backlog || may_be_elsewhere { not_yet() } else { missing });
            }
            sleep(POLL).await;
        }
    }

    /// Leaves what this process has spent in the store, or else in the journal.
    pub async fn close(&self) {
        if self.store.promptly(Access::Write, self.store.make_all_exact()).await.is_err() {
            self.backlog.add(Entry { tasks: Vec::new(), shares: self.store.unstored_shares() }).await;
        }
    }
}

/// A commit that was given up may still happen. A second copy of a task is then ignored.
async fn insert(store: &Store, tasks: &[Ended]) -> Result<()> {
    let write = async {
        if tasks.is_empty() {
            return Ok(());
        }
        let mut tx = store.begin().await?;
        tasks::insert_ended(&mut tx, tasks).await?;
        tx.commit().await
    };
    store.promptly(Access::Write, write).await
}

/// Requests that end while one transaction commits share the next.
async fn write_for_ever(store: Store, backlog: Arc<Backlog>, mut queued: mpsc::UnboundedReceiver<Queued>) {
    let mut batch = Vec::new();
    let mut journalled: Vec<Spend> = Vec::new();
    while timeout(SPEND_PERIOD, queued.recv_many(&mut batch, MOST_AT_ONCE)).await != Ok(0) {
        let (tasks, waiting): (Vec<Ended>, Vec<_>) = batch.drain(..).unzip();
        if insert(&store, &tasks).await.is_err() {
            let shares = store.unstored_shares();
            let spent = Vec::from_iter(shares.iter().map(|share| share.spend));
            if !tasks.is_empty() || spent != journalled {
                backlog.add(Entry { tasks, shares }).await;
                journalled = spent;
            }
        }
        for request in waiting {
            // A request that is no longer there needs no word.
            request.send(()).unwrap_or_default();
        }
    }
}
