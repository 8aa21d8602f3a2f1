//! A server for the binary to call.

/// It is stopped when this is dropped.
pub(crate) struct Loopback {
    /// With no path.
    pub(crate) url: String,
    _runtime: tokio::runtime::Runtime,
}

impl Loopback {
    pub(crate) fn serve(routes: axum::Router) -> Self {
        let runtime = tokio::runtime::Runtime::new().unwrap();
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        runtime.spawn(axum::serve(listener, routes).into_future());
        Self { url, _runtime: runtime }
    }
}
