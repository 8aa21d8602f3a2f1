//! A process that runs until it is told to stop: its Workers, its other duties, and its orderly end.

use std::sync::Arc;
use std::time::{Duration, Instant};

use hivewright_colony::{Colony, Error};
use hivewright_core::task::Task;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

/// How soon work that another process has queued is noticed.
const LOOKOUT: Duration = Duration::from_millis(100);
const AFTER_FAILURE: Duration = Duration::from_secs(2);

#[derive(Clone, Default)]
pub(crate) struct Shift {
    /// Cancelled when the process is asked to stop.
    pub(crate) stop: CancellationToken,
    /// Work that a stop waits for.
    pub(crate) work: TaskTracker,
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
        tracing::warn!("{what} failed, and will be tried again: {error}");
        sleep(AFTER_FAILURE).await;
    }
    outcome.unwrap_or(false)
}

impl Shift {
    /// Each duty has a thread, so that a slow one holds up no other.
    pub(crate) fn spawn(&self, duty: impl AsyncFnOnce() + Send + 'static) {
        let runtime = tokio::runtime::Handle::current();
        self.work.spawn_blocking(move || runtime.block_on(duty()));
    }

    /// Starts `count` Workers, which run tasks and other processes' replays, and call `ended` after each task.
    pub(crate) fn staff(
        &self,
        colony: &Arc<Colony>,
        count: u8,
        ended: impl Fn(&Task) + Clone + Send + 'static,
    ) {
        for n in 0..count {
            let (colony, stop, ended) = (colony.clone(), self.stop.clone(), ended.clone());
            self.spawn(async move || work(&colony, &stop, n == 0, ended).await);
        }
        if count > 0 {
            let (colony, stop) = (colony.clone(), self.stop.clone());
            self.work.spawn(async move { stop.run_until_cancelled(look_out(&colony, count)).await });
        }
    }

    /// Returns after a signal, once the work under way is done or has had its `grace`.
    pub(crate) async fn until_stopped(&self, mut signals: Signals, grace: Duration) {
        signals.next().await;
        tracing::info!("Stopping once what is under way is done; a second signal stops at once");
        self.stop.cancel();
        self.work.close();
        tokio::select! {
            () = self.work.wait() => {}
            () = signals.next() => {}
            () = sleep(grace) => tracing::warn!("some work is unfinished, and goes on at the next start or in another process"),
        }
    }
}

/// A Worker finishes its task before it stops. The first also finishes those that an earlier process left.
async fn work(colony: &Colony, stop: &CancellationToken, resumes: bool, ended: impl Fn(&Task)) {
    if resumes {
        was_busy(
            "resuming",
            colony.resume().await.map(|tasks| tasks.iter().inspect(|task| ended(task)).count() > 0),
        )
        .await;
    }
    while !stop.is_cancelled() {
        let is_busy = was_busy("a task", colony.work_next().await.map(|task| task.inspect(&ended).is_some()))
            .await
            || was_busy("a pair of another process's replay", colony.help_next().await).await;
        if !is_busy {
            stop.run_until_cancelled(colony.work_waiting()).await;
        }
    }
}

/// One reader watches the store for all the idle Workers.
async fn look_out(colony: &Colony, workers: u8) {
    let mut offered = None::<Instant>;
    loop {
        let look = async {
            if offered.is_none_or(|at| at.elapsed() > colony.store.renewal()) {
                colony.offer_help(workers.into()).await?;
                offered = Some(Instant::now());
            }
            colony.look_for_work().await.map(|()| true)
        };
        was_busy("looking for work", look.await).await;
        sleep(LOOKOUT).await;
    }
}
