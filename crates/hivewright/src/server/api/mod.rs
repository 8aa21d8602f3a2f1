//! The REST API. Each route calls what the command of the same name calls.

mod approvals;
mod audit;
mod candidates;
mod cases;
mod events;
mod feedback;
mod files;
mod installation;
mod skills;
mod status;
mod tasks;

use std::sync::Arc;

use axum::http::StatusCode;
use axum::{Extension, Json};
use hivewright_core::case::checked;
use hivewright_core::{Invalid, invalid};
use hivewright_store::Cursor;
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};

use super::App;
use super::guard::Caller;
use super::problem::Problem;
use super::routes::Routes;

type AppState = axum::extract::State<Arc<App>>;
type Authenticated = Extension<Caller>;
/// A reply with a status other than 200.
type WithStatus<T> = Result<(StatusCode, Json<T>), Problem>;

const MOST_LISTED: u32 = 1000;

pub(super) fn routes() -> Routes {
    [
        tasks::routes(),
        files::routes(),
        feedback::routes(),
        events::routes(),
        skills::routes(),
        cases::routes(),
        candidates::routes(),
        approvals::routes(),
        audit::routes(),
        status::routes(),
        installation::routes(),
    ]
    .into_iter()
    .fold(Routes::new(), Routes::merge)
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Paging {
    /// The `next` of the page before.
    #[param(pattern = r"^[0-9]{1,18}\.[a-z0-9_.]*$")]
    cursor: Option<String>,
    #[param(minimum = 1, maximum = 500, default = 50)]
    limit: Option<u32>,
}

impl Paging {
    fn read(self) -> Result<(Option<Cursor>, u32), Invalid> {
        let limit = page_size(self.limit)?;
        Ok((self.cursor.as_deref().map(str::parse).transpose()?, limit))
    }
}

pub(super) fn page_size(limit: Option<u32>) -> Result<u32, Invalid> {
    match limit.unwrap_or(50) {
        limit @ 1..=500 => Ok(limit),
        limit => Err(invalid!("limit is from 1 to 500, not {limit}")),
    }
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Why {
    /// For the audit log.
    reason: Option<String>,
}

impl Why {
    fn read(self) -> Result<String, Invalid> {
        Ok(checked("the reason", &self.reason.unwrap_or_default())?
            .unwrap_or_else(|| "no reason given".to_owned()))
    }
}
