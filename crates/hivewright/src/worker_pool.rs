//! A process that runs until it is told to stop: its Workers, its background jobs, and its graceful shutdown.

use std::sync::Arc;
use std::time::{Duration, Instant};

use hivewright_colony::{Colony, Error};
use hivewright_core::task::Task;
use hivewright_store::Store;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

/// How soon work that another process has queued is noticed.
const POLL: Duration = Duration::from_millis(100);
const RETRY_DELAY: Duration = Duration::from_secs(2);
/// After the grace period, how long requests have to store their tasks and tell their clients.
const LAST_WORDS: Duration = Duration::from_secs(3);

/// A process's Workers, and all the other work that its shutdown stops or waits for.
#[derive(Clone, Default)]
pub(crate) struct WorkerPool {
    /// Cancelled when the process is to stop.
    pub(crate) stop: CancellationToken,
    /// Work that a stop waits for.
    pub(crate) work: TaskTracker,
    /// Cancelled when the grace period is over.
    pub(crate) cut_off: CancellationToken,
    /// Connections and the gateway's requests. A stop waits for them too, and a little longer, since nothing resumes them.
    pub(crate) requests: TaskTracker,
}

/// SIGINT and SIGTERM, from the moment that this is made.
pub(crate) struct Signals([Signal; 2]);

impl Signals {
    pub(crate) fn listen() -> Result<Self, Error> {
        let listen_for =
            |kind| signal(kind).map_err(|error| Error::Failed(format!("cannot listen for signals: {error}")));
        Ok(Self([listen_for(SignalKind::interrupt())?, listen_for(SignalKind::terminate())?]))
    }

    async fn next(&mut self) {
        let [interrupt, terminate] = &mut self.0;
        tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} }
    }
}

/// Whether a step found something to do. A failure is logged, and followed by a pause.
pub(crate) async fn was_busy(what: &str, outcome: Result<bool, Error>) -> bool {
    if let Err(error) = &outcome {
        // The process is about to stop for that, and says so once.
        if !matches!(error, Error::Store(cause) if cause.is_superseded()) {
            tracing::warn!("{what} failed, and will be tried again: {error}");
        }
        sleep(RETRY_DELAY).await;
    }
    outcome.unwrap_or(false)
}

impl WorkerPool {
    /// Gives `work` a thread, so that it holds up no request and no other job if it is slow, as when it hashes or
    /// parses a large file.
    pub(crate) fn spawn_thread<T: Send + 'static>(
        &self,
        work: impl AsyncFnOnce() -> T + Send + 'static,
    ) -> JoinHandle<T> {
        let runtime = tokio::runtime::Handle::current();
        self.work.spawn_blocking(move || runtime.block_on(work()))
    }

    /// Starts `count` Workers, which run tasks and other processes' replays, and call `on_finished` after each task.
    /// The pool stops by itself if a newer release migrates the store.
    pub(crate) fn start_workers(
        &self,
        colony: &Arc<Colony>,
        count: u8,
        on_finished: impl Fn(&Task) + Clone + Send + Sync + 'static,
    ) {
        self.work.spawn(stop_once_superseded(colony.store().clone(), self.stop.clone()));
        for _ in 0..count {
            let colony = colony.clone();
            let pool = self.clone();
            let on_finished = on_finished.clone();
            self.work.spawn(async move { pool.run_worker(&colony, on_finished).await });
        }
        if count > 0 {
            let colony = colony.clone();
            let stop = self.stop.clone();
            self.work.spawn(async move { stop.run_until_cancelled(poll_for_work(&colony, count)).await });
        }
    }

    /// Returns after a signal or a stop of its own, once the work under way is done or has had its `grace`. It is an
    /// error if a newer release has migrated `store`.
    pub(crate) async fn until_stopped(
        &self,
        store: &Store,
        mut signals: Signals,
        grace: Duration,
    ) -> Result<(), Error> {
        if self.stop.run_until_cancelled(signals.next()).await.is_some() {
            tracing::info!("Stopping once what is under way is done; a second signal stops at once");
        }
        self.stop.cancel();
        self.work.close();
        self.requests.close();
        tokio::select! {
            () = self.finish(grace) => {}
            () = signals.next() => {}
        }
        Ok(store.check_superseded()?)
    }

    async fn finish(&self, grace: Duration) {
        let all = async {
            // A request may start other work, so that is waited for last.
            self.requests.wait().await;
            self.work.wait().await;
        };
        if timeout(grace, all).await.is_err() {
            tracing::warn!(
                "some work is unfinished: requests get an error, and tasks go on at the next start or in another process"
            );
            self.cut_off.cancel();
            drop(timeout(LAST_WORDS, self.requests.wait()).await);
        }
    }

    /// A Worker finishes its task before it stops.
    async fn run_worker(&self, colony: &Arc<Colony>, on_finished: impl Fn(&Task)) {
        while !self.stop.is_cancelled() {
            let done = self.next_task(colony).await.map(|task| task.inspect(&on_finished).is_some());
            let is_busy = was_busy("a task", done).await
                || was_busy("a pair of another process's replay", self.next_pair(colony).await).await;
            if !is_busy {
                self.stop.run_until_cancelled(colony.work_waiting()).await;
            }
        }
    }

    async fn next_task(&self, colony: &Arc<Colony>) -> Result<Option<Task>, Error> {
        let Some(claim) = colony.worker().claim_next().await? else { return Ok(None) };
        let is_light = colony.worker().is_light(&claim.task).await;
        let own = colony.clone();
        let work = async move { own.worker().work(claim).await };
        // A task of its own, so that a panic ends one task and not its Worker.
        let running = if is_light { tokio::spawn(work) } else { self.spawn_thread(async move || work.await) };
        joined(running).await.map(Some)
    }

    async fn next_pair(&self, colony: &Arc<Colony>) -> Result<bool, Error> {
        if !colony.replay_helper().has_offers().await? {
            return Ok(false);
        }
        let own = colony.clone();
        joined(self.spawn_thread(async move || own.replay_helper().run_next().await)).await
    }
}

async fn joined<T>(work: JoinHandle<Result<T, Error>>) -> Result<T, Error> {
    work.await.map_err(|panic| Error::Failed(panic.to_string()))?
}

async fn stop_once_superseded(store: Store, stop: CancellationToken) {
    if stop.run_until_cancelled(store.until_superseded()).await.is_some() {
        tracing::warn!("stopping, because a newer Hivewright has migrated the store");
        stop.cancel();
    }
}

/// One reader watches the store for all the idle Workers.
async fn poll_for_work(colony: &Colony, workers: u8) {
    was_busy("freeing interrupted tasks", colony.worker().free_orphans().await.map(|()| true)).await;
    let mut offered = None::<Instant>;
    loop {
        let poll = async {
            colony.store().poll_format().await?;
            if offered.is_none_or(|at| at.elapsed() > colony.store().renewal()) {
                colony.replay_helper().announce(workers.into()).await?;
                offered = Some(Instant::now());
            }
            colony.look_for_work().await.map(|()| true)
        };
        was_busy("looking for work", poll.await).await;
        sleep(POLL).await;
    }
}
