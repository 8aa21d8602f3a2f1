//! The server's background jobs.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use futures::future::{join, join_all};
use hivewright_colony::{Error, patrol};
use hivewright_core::task::TaskStatus;
use hivewright_store::Access;
use jiff::{SignedDuration, Timestamp};
use tokio::time::sleep;

use super::app::App;
use super::indexing::update_search_index;
use super::webhooks::Hook;
use crate::worker_pool::was_busy;

/// How soon a change by another process is noticed.
const POLL: Duration = Duration::from_millis(500);
/// How often a busy server with no canary or watch looks whether it has one.
const WITHOUT_ROLLOUTS: Duration = Duration::from_millis(200);
const LONGEST_IDLE: Duration = Duration::from_secs(60);
const OPERATIONS_AT_ONCE: usize = 4;
const HOUR: Duration = Duration::from_secs(3600);

pub(super) fn start(app: &Arc<App>, hooks: Vec<Hook>) {
    let own = app.clone();
    app.pool.start_workers(&app.colony, app.config.server.workers, move |task| own.record_finished(task));
    spawn(app, async |app| app.watch.supervisor.run(&app.pool.stop).await);
    until_stopped(app, check_canaries);
    until_stopped(app, housekeeping);
    // Each thread keeps memory of its own, so jobs whose steps are brief share one.
    until_stopped(app, async |app| {
        join(poll_format(app), polling(app, "counting the queue", async || count_queue(app).await)).await;
    });
    until_stopped(app, prepare_for_outage);
    until_stopped(app, async |app| {
        let rounds = backing_off(app, "the loop", async || app.colony.operations().queue_rounds().await);
        join(rounds, queue_refits(app)).await;
    });
    until_stopped(app, async |app| {
        backing_off(app, "the judge", async || Ok(app.colony.sampler().judge_sample().await? > 0)).await
    });
    until_stopped(app, async |app| backing_off(app, "auditing students", async || audit(app).await).await);
    // An evolution keeps what it has paid for, and goes on at the next start.
    until_stopped(app, run_operations);
    until_stopped(app, update_search_index);
    for hook in hooks {
        until_stopped(app, async move |app| {
            polling(app, "a webhook", async || hook.deliver(&app.store).await).await
        });
    }
}

fn spawn(app: &Arc<App>, job: impl AsyncFnOnce(Arc<App>) + Send + 'static) {
    let own = app.clone();
    app.pool.spawn_thread(async move || job(own).await);
}

/// A job that can be dropped at any point.
fn until_stopped(app: &Arc<App>, job: impl AsyncFnOnce(&App) + Send + 'static) {
    spawn(app, async move |app| app.pool.stop.run_until_cancelled(job(&app)).await.unwrap_or_default());
}

async fn polling(app: &App, what: &str, step: impl AsyncFn() -> Result<bool, Error>) {
    loop {
        if was_busy(what, step().await).await { app.notify_change() } else { sleep(POLL).await }
    }
}

/// Looks twice a second while there is traffic, and ever less often while there is none.
async fn backing_off(app: &App, what: &str, step: impl AsyncFn() -> Result<bool, Error>) {
    let mut changed = app.changed.subscribe();
    let mut idle = POLL;
    loop {
        let is_busy = was_busy(what, step().await).await;
        sleep(POLL).await;
        let has_changed = is_busy || tokio::time::timeout(idle, changed.changed()).await.is_ok();
        idle = if has_changed { POLL } else { (idle * 2).min(LONGEST_IDLE) };
    }
}

/// Several at once, so that one whose model hangs holds up no other.
async fn run_operations(app: &App) {
    let operations = app.colony.operations();
    let looking = tokio::sync::Mutex::new(());
    let next = async || {
        let _turn = looking.lock().await;
        loop {
            match operations.claim_next().await {
                Ok(Some(claimed)) => return claimed,
                Ok(None) => sleep(POLL).await,
                Err(error) => drop(was_busy("looking for an operation", Err(error)).await),
            }
        }
    };
    let run_in_turn = async |_| {
        loop {
            was_busy("an operation", operations.run(next().await).await.map(|()| true)).await;
            app.notify_change();
        }
    };
    join_all((0..OPERATIONS_AT_ONCE).map(run_in_turn)).await;
}

/// Goes on until it has caught up with the traffic.
async fn audit(app: &App) -> Result<bool, Error> {
    let mut any = false;
    while app.colony.auditor().audit_all().await? {
        any = true;
    }
    Ok(any)
}

/// In at most a fiftieth of this thread's time, since it counts rows.
async fn queue_refits(app: &App) {
    loop {
        let started = Instant::now();
        let queued = app.colony.operations().queue_refits().await.map(|()| true);
        let took = started.elapsed();
        was_busy("looking for students to refit", queued).await;
        sleep((took * 49).clamp(2 * POLL, LONGEST_IDLE)).await;
    }
}

async fn count_queue(app: &App) -> Result<bool, Error> {
    app.queued.store(app.store.count_jobs(TaskStatus::Queued).await?, Ordering::Relaxed);
    Ok(false)
}

/// This is how a server with no requests finds out about an outage, or about a newer release's migration.
async fn poll_format(app: &App) {
    loop {
        // Either is logged where it is noticed.
        drop(app.store.promptly(Access::Read, app.store.poll_format()).await);
        sleep(POLL).await;
    }
}

/// In at most a tenth of this thread's time, since a corrected case has every version read again.
async fn prepare_for_outage(app: &App) {
    loop {
        let started = Instant::now();
        let prepare = async {
            app.store.check_outage(Access::Read)?;
            app.colony.gateway().prepare_for_outage().await.map(|()| true)
        };
        if was_busy("reading the live versions", prepare.await).await {
            sleep((started.elapsed() * 9).clamp(POLL, 20 * POLL)).await;
        }
    }
}

/// Weighs canaries as soon as anything has happened, in at most a fifth of this thread's time.
async fn check_canaries(app: &App) {
    let mut changed = app.changed.subscribe();
    let mut last = None::<(i64, Instant)>;
    let mut has_rollouts = true;
    loop {
        let started = Instant::now();
        let check = async {
            let beat = app.store.heartbeat().await?;
            // Time alone ends a watch or an approval.
            if last.is_none_or(|(then, at)| then != beat || at.elapsed() > 10 * POLL) {
                has_rollouts = app.colony.canary_monitor().check_all().await?;
                last = Some((beat, started));
            }
            Ok(true)
        };
        if was_busy("weighing a canary", check.await).await {
            sleep((started.elapsed() * 4).min(4 * POLL)).await;
        }
        if has_rollouts {
            drop(tokio::time::timeout(POLL, changed.changed()).await);
        } else {
            drop(tokio::time::timeout(WITHOUT_ROLLOUTS, app.canary_task_finished.notified()).await);
        }
    }
}

/// Retention, and Scout's patrol.
async fn housekeeping(app: &App) {
    loop {
        let round = async {
            if let Some(days) = app.config.server.retention_days {
                app.store
                    .expire_tasks(Timestamp::now() - SignedDuration::from_hours(24 * i64::from(days.get())))
                    .await?;
            }
            app.store.sweep().await?;
            let found = patrol(&app.store, Timestamp::now()).await?;
            if !found.forgotten.is_empty() || !found.clusters.is_empty() {
                let forgotten = found.forgotten.len();
                let clusters = found.clusters.len();
                tracing::info!(
                    "Scout found {forgotten} forgotten tasks and {clusters} clusters of poor results; see `hivewright patrol`"
                );
            }
            Ok(true)
        };
        sleep(if was_busy("housekeeping", round.await).await { HOUR } else { LONGEST_IDLE }).await;
    }
}
