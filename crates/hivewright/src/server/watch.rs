//! The Supervisor, as part of the server.

use std::sync::Arc;

use hivewright_colony::{Colony, Error};

use super::App;
use super::routes::Routes;
use crate::config::Config;

/// Held as `App::watch`.
pub(super) struct State;

impl State {
    pub(super) async fn open(_config: &Config, _colony: &Colony) -> Result<Self, Error> {
        Ok(Self)
    }
}

/// Routes as in `api/`. `security(())` marks one that needs no token, because it has a secret of its own.
pub(super) fn routes() -> Routes {
    Routes::new()
}

/// Runs on a thread of its own, so it need not be `Send`. A stop waits for it to return once `app.stop` is cancelled.
pub(super) async fn run(app: Arc<App>) {
    let State = &app.watch;
}
