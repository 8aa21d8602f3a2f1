//! Accepting connections, and closing those that stay silent.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::Body;
use axum::extract::Request;
use axum::serve::Listener;
use futures::FutureExt;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpListener;

use super::shortcut::Shortcut;
use crate::worker_pool::WorkerPool;

/// For a request's headers, and so for an idle connection too. Load balancers usually close theirs after a minute,
/// and must be the first to.
const HEADER_TIMEOUT: Duration = Duration::from_secs(75);

/// `axum::serve` has no such timeout, and copies the whole router for each connection.
pub(super) async fn accept(mut listener: TcpListener, router: Router, shortcut: Shortcut, pool: WorkerPool) {
    // Giving it its state builds every route now, rather than for each request.
    let router = TowerToHyperService::new(router.with_state::<()>(()));
    let shortcut = Arc::new(shortcut);
    let service = service_fn(move |request: Request<Incoming>| {
        let request = request.map(Body::new);
        match shortcut.takes(&request) {
            Some(route) => shortcut.clone().answer(route, Box::new(request)).map(Ok).boxed(),
            None => router.call(request).boxed(),
        }
    });
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(HEADER_TIMEOUT);
    while let Some((socket, _)) = pool.stop.run_until_cancelled(Listener::accept(&mut listener)).await {
        drop(socket.set_nodelay(true));
        let http = http.clone();
        let service = service.clone();
        let stop = pool.stop.child_token();
        pool.requests.spawn(async move {
            let mut connection = pin!(http.serve_connection(TokioIo::new(socket), service));
            if stop.run_until_cancelled(connection.as_mut()).await.is_none() {
                connection.as_mut().graceful_shutdown();
                drop(connection.await);
            }
        });
    }
}
