//! `serve`: the API, the gateway, Workers and the evolution loop, in one process.

mod admission;
mod api;
mod app;
mod auth;
mod background;
mod body;
mod caller;
mod case_upload;
mod connections;
mod episode;
pub(crate) mod gateway;
mod health;
mod idempotency;
mod indexing;
mod metrics;
mod middleware;
mod paging;
mod passthrough;
mod problem;
mod routes;
mod session;
pub(crate) mod settings;
mod shortcut;
mod watch;
mod web;
mod webhooks;

use std::sync::Arc;
use std::time::Duration;

use hivewright_colony::{Colony, Error};
use hivewright_core::invalid;
use hivewright_store::Role;
use tokio::net::TcpListener;

use self::app::{App, MOST_OPEN};
#[cfg(test)]
pub(crate) use self::routes::openapi;
use crate::config::{Config, person};
use crate::tokens;
use crate::worker_pool::Signals;

/// Serves until SIGINT or SIGTERM, and returns the address that it served on. It stops and fails if a newer release
/// migrates the store.
pub(crate) async fn serve(config: Config, colony: Colony, listen: Option<String>) -> Result<String, Error> {
    let listen = listen.unwrap_or_else(|| config.server.listen.clone());
    let hooks = webhooks::connect(&config.webhooks, colony.store()).await?;
    let refused =
        |error| invalid!("cannot listen on {listen}: {error}; pass another --listen, such as 127.0.0.1:7421");
    let listener = TcpListener::bind(&listen).await.map_err(refused)?;
    let address = listener.local_addr().map_err(refused)?;
    let signals = Signals::listen()?;

    // A waiting request holds two sockets, and many systems allow a process only 1,024 unless it asks for more.
    drop(rlimit::increase_nofile_limit(4 * MOST_OPEN as u64));

    let app = Arc::new(App::open(config, colony).await?);
    let (router, shortcut) = routes::router(&app);
    tracing::info!("Listening on http://{address}");
    if !address.ip().is_loopback() {
        tracing::warn!(
            "this address is open to other machines, and tokens travel in the clear; put a TLS proxy in front"
        );
    }
    for live in app.colony.queen().all_served(app.store.live_versions().await?).await? {
        live.warning().into_iter().for_each(|warning| tracing::warn!("{warning}"));
    }
    ensure_admin_token(&app).await?;
    web::print_sign_in_link(&app, address).await?;
    app.colony.gateway().prepare_for_outage().await?;
    background::start(&app, hooks);
    app.pool.requests.spawn(connections::accept(listener, router, shortcut, app.pool.clone()));

    let grace = Duration::from_secs(app.config.server.grace_seconds.into());
    let stopped = app.pool.until_stopped(&app.store, signals, grace).await;
    // The store stays open for work that is unfinished.
    app.recorder.close().await;
    stopped.map(|()| address.to_string())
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
