//! The Supervisor's part of the server's state.

use std::collections::BTreeMap;
use std::sync::Arc;

use hivewright_colony::{Colony, Error};
use hivewright_core::invalid;
use hivewright_supervisor::Supervisor;

use crate::config::{Config, variable};

/// The name under which the secret for pings stands among the formats' secrets.
pub(super) const PING: &str = "ping";

/// Held as `App::watch`.
pub(in crate::server) struct State {
    pub(in crate::server) supervisor: Supervisor,
    /// By format. A format that has none has no webhook.
    pub(super) secrets: BTreeMap<String, String>,
}

impl State {
    pub(in crate::server) async fn open(config: &Config, colony: &Arc<Colony>) -> Result<Self, Error> {
        let supervisor = Supervisor::new(colony.store().clone(), config.supervisor.clone())?;
        let mut secrets = BTreeMap::new();
        for (format, name) in &config.supervisor.secrets {
            if format != PING {
                supervisor
                    .source(format)
                    .map_err(|error| invalid!("[supervisor.secrets]: {error}, or ping"))?;
            }
            // The name is not quoted, in case it is the secret itself.
            let unset =
                || invalid!("[supervisor.secrets] {format} must name an environment variable that is set");
            secrets.insert(format.clone(), variable(name)?.ok_or_else(unset)?);
        }
        Ok(Self { supervisor: config.with_model(supervisor, || Some(colony.clone())), secrets })
    }
}
