//! `serve`: the API, the gateway, Workers and the evolution loop, in one process.

mod api;
mod background;
mod connections;
mod gateway;
mod guard;
mod idempotency;
mod metrics;
mod problem;
mod routes;
pub(crate) mod settings;
mod watch;
mod web;
mod webhooks;

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::Duration;

use hivewright_colony::{Colony, Error};
use hivewright_core::task::Task;
use hivewright_core::{Digest, invalid};
use hivewright_store::{Role, Store};
use tokio::net::TcpListener;
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore};

use self::metrics::Metrics;
use self::problem::Problem;
use crate::config::{Config, person, variable};
use crate::tokens;
use crate::worker_pool::{Signals, WorkerPool};

/// Gateway requests and event streams that may be open at once.
const MOST_OPEN: usize = 16_384;

/// What every route and background job works with.
struct App {
    colony: Arc<Colony>,
    store: Store,
    config: Config,
    /// The hash of `HIVEWRIGHT_TOKEN`.
    env_token: Option<Digest>,
    open: Arc<Semaphore>,
    /// The length of the queue, a moment ago.
    queued: AtomicU64,
    metrics: Metrics,
    /// Signalled when this process has changed something, so that background jobs and streams need not wait for their
    /// next poll.
    changed: tokio::sync::watch::Sender<()>,
    /// Signalled when a task of a canary has ended.
    canary_task_finished: Notify,
    pool: WorkerPool,
    watch: watch::State,
    web: web::State,
}

impl App {
    fn notify_change(&self) {
        self.changed.send_replace(());
    }

    /// Counts a task that this process has run, and wakes the check of its canary.
    fn record_finished(&self, task: &Task) {
        self.metrics.count(task);
        self.notify_change();
        if task.origin.canary.is_some() {
            self.canary_task_finished.notify_one();
        }
    }

    /// A slot among the requests that stay open.
    fn reserve_slot(&self) -> Result<OwnedSemaphorePermit, Problem> {
        self.open
            .clone()
            .try_acquire_owned()
            .map_err(|_| Problem::too_many(format!("{MOST_OPEN} requests are already open"), 1))
    }
}

/// Serves until SIGINT or SIGTERM, and returns the address that it served on.
pub(crate) async fn serve(config: Config, colony: Colony, listen: Option<String>) -> Result<String, Error> {
    let listen = listen.unwrap_or_else(|| config.server.listen.clone());
    let hooks = webhooks::connect(&config.webhooks, &colony.store).await?;
    let store = colony.store.clone();
    let refused =
        |error| invalid!("cannot listen on {listen}: {error}; pass another --listen, such as 127.0.0.1:7421");
    let listener = TcpListener::bind(&listen).await.map_err(refused)?;
    let address = listener.local_addr().map_err(refused)?;
    let signals = Signals::listen()?;

    // A waiting request holds two sockets, and many systems allow a process only 1,024 unless it asks for more.
    drop(rlimit::increase_nofile_limit(4 * MOST_OPEN as u64));

    let colony = Arc::new(colony);
    let app = Arc::new(App {
        env_token: variable::<String>("HIVEWRIGHT_TOKEN")?.map(Digest::of),
        open: Arc::new(Semaphore::new(MOST_OPEN)),
        queued: AtomicU64::new(0),
        metrics: Metrics::default(),
        changed: tokio::sync::watch::Sender::new(()),
        canary_task_finished: Notify::new(),
        pool: WorkerPool::default(),
        watch: watch::State::open(&config, &colony).await?,
        web: web::State::open()?,
        store,
        colony,
        config,
    });
    let router = routes::router(&app);
    tracing::info!("Listening on http://{address}");
    if !address.ip().is_loopback() {
        tracing::warn!(
            "this address is open to other machines, and tokens travel in the clear; put a TLS proxy in front"
        );
    }
    ensure_admin_token(&app).await?;
    web::print_sign_in_link(&app, address).await?;
    background::start(&app, hooks);
    app.pool.work.spawn(connections::accept(listener, router, app.pool.clone()));

    app.pool.until_stopped(signals, Duration::from_secs(app.config.server.grace_seconds.into())).await;
    // The store stays open for work that is unfinished.
    app.store.return_allowances().await;
    Ok(address.to_string())
}

/// Makes an admin token where there is no way in.
async fn ensure_admin_token(app: &App) -> Result<(), Error> {
    let known = app.store.tokens().await?;
    if app.env_token.is_none() && !known.iter().any(|token| token.role == Role::Admin && !token.revoked) {
        let name = if known.is_empty() { "admin".to_owned() } else { format!("admin-{}", known.len() + 1) };
        match tokens::create(&app.store, &name, Role::Admin, &person()).await {
            // This is for the person at the terminal, and so is not logged.
            Ok(made) => eprintln!("Your admin token, shown this once: {}", made.token),
            Err(Error::Invalid(_)) => {
                tracing::info!("Another server has just made the admin token, and shown it")
            }
            Err(error) => return Err(error),
        }
    }
    Ok(())
}
