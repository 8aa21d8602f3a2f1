//! The Supervisor, as part of the server.

mod diagnosis;
mod hooks;
mod reads;

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::http::StatusCode;
use hivewright_colony::{Colony, Error};
use hivewright_core::invalid;
use hivewright_supervisor::{Error as Failure, Supervisor};

use super::App;
use super::problem::Problem;
use super::routes::Routes;
use crate::config::{Config, variable};

type AppState = axum::extract::State<Arc<App>>;

/// Held as `App::watch`.
pub(super) struct State {
    pub(super) supervisor: Supervisor,
    /// By format. A format that has none has no webhook.
    secrets: BTreeMap<String, String>,
}

impl State {
    pub(super) async fn open(config: &Config, colony: &Arc<Colony>) -> Result<Self, Error> {
        let supervisor = Supervisor::new(colony.store.clone(), config.supervisor.clone())?;
        let mut secrets = BTreeMap::new();
        for (format, name) in &config.supervisor.secrets {
            if format != hooks::PING {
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

pub(super) fn routes() -> Routes {
    hooks::routes().merge(reads::routes())
}

impl From<Failure> for Problem {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Overloaded => Self::too_many(failure, 1),
            Failure::TooLarge(_) => Self::new(StatusCode::PAYLOAD_TOO_LARGE, failure),
            Failure::Invalid(why) => why.into(),
            Failure::Store(error) => error.into(),
        }
    }
}
