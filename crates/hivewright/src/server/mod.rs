//! `serve`: the API, the gateway, Workers and the evolution loop, in one process.

mod api;
mod duties;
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

use axum::serve::ListenerExt;
use governor::{DefaultKeyedRateLimiter, Quota, RateLimiter};
use hivewright_colony::{Colony, Error};
use hivewright_core::{Digest, invalid};
use hivewright_store::{Role, Store};
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use self::metrics::Metrics;
use self::problem::Problem;
use crate::config::{Config, person, variable};
use crate::tokens;

/// Gateway requests and event streams that may be open at once.
const MOST_OPEN: usize = 16_384;

/// What every route and duty works with.
struct App {
    colony: Colony,
    store: Store,
    config: Config,
    /// The hash of `HIVEWRIGHT_TOKEN`.
    own_token: Option<Digest>,
    rates: DefaultKeyedRateLimiter<String>,
    open: Arc<Semaphore>,
    /// The length of the queue, a moment ago.
    queued: AtomicU64,
    metrics: Metrics,
    /// Signalled when this process has changed something, so that duties and streams need not wait for their next poll.
    stirred: tokio::sync::watch::Sender<()>,
    /// Cancelled when the server is asked to stop.
    stop: CancellationToken,
    /// Work that a stop waits for.
    work: TaskTracker,
    watch: watch::State,
    web: web::State,
}

impl App {
    fn stir(&self) {
        self.stirred.send_replace(());
    }

    /// A place among the requests that stay open.
    fn take_place(&self) -> Result<OwnedSemaphorePermit, Problem> {
        self.open
            .clone()
            .try_acquire_owned()
            .map_err(|_| Problem::too_many(format!("{MOST_OPEN} requests are already open"), 1))
    }
}

/// Serves until SIGINT or SIGTERM, and returns the address that it served on.
pub(crate) async fn serve(config: Config, colony: Colony, listen: Option<String>) -> Result<String, Error> {
    let listen = listen.unwrap_or_else(|| config.server.listen.clone());
    let (hooks, store) = (webhooks::connect(&config.webhooks, &colony.store).await?, colony.store.clone());
    let refused =
        |error| invalid!("cannot listen on {listen}: {error}; pass another --listen, such as 127.0.0.1:7421");
    let listener = TcpListener::bind(&listen).await.map_err(refused)?;
    let address = listener.local_addr().map_err(refused)?;
    let listen_for =
        |kind| signal(kind).map_err(|error| Error::Failed(format!("cannot listen for signals: {error}")));
    let (mut interrupt, mut terminate) =
        (listen_for(SignalKind::interrupt())?, listen_for(SignalKind::terminate())?);
    let mut asked_to_stop =
        async || tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} };

    let app = Arc::new(App {
        own_token: variable::<String>("HIVEWRIGHT_TOKEN")?.map(Digest::of),
        rates: RateLimiter::keyed(Quota::per_minute(config.server.requests_per_minute)),
        open: Arc::new(Semaphore::new(MOST_OPEN)),
        queued: AtomicU64::new(0),
        metrics: Metrics::default(),
        stirred: tokio::sync::watch::Sender::new(()),
        stop: CancellationToken::new(),
        work: TaskTracker::new(),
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
    first_token(&app).await?;
    web::greet(&app, address).await?;
    duties::start(&app, hooks);
    let listener = listener.tap_io(|connection| drop(connection.set_nodelay(true)));
    app.work.spawn(
        axum::serve(listener, router)
            .with_graceful_shutdown(app.stop.clone().cancelled_owned())
            .into_future(),
    );

    asked_to_stop().await;
    tracing::info!("Stopping once what is under way is done; a second signal stops at once");
    app.stop.cancel();
    app.work.close();
    tokio::select! {
        () = app.work.wait() => {}
        () = asked_to_stop() => {}
        () = tokio::time::sleep(Duration::from_secs(app.config.server.grace_seconds.into())) => {
            tracing::warn!("some work is unfinished, and goes on at the next start");
        }
    }
    Ok(address.to_string())
}

/// Makes an admin token where there is no way in.
async fn first_token(app: &App) -> Result<(), Error> {
    let known = app.store.tokens().await?;
    if app.own_token.is_none() && !known.iter().any(|token| token.role == Role::Admin && !token.revoked) {
        let name = if known.is_empty() { "admin".to_owned() } else { format!("admin-{}", known.len() + 1) };
        let made = tokens::create(&app.store, &name, Role::Admin, &person()).await?;
        // This is for the person at the terminal, and so is not logged.
        eprintln!("Your admin token, shown this once: {}", made.token);
    }
    Ok(())
}
