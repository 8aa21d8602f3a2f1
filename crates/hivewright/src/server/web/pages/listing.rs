//! The filters and the paging of a page that is a list.

use hivewright_core::invalid;
use hivewright_store::Cursor;
use serde::{Deserialize, Serialize};

use crate::server::problem::Problem;

/// The rows on one page of a list.
pub(super) const ROWS: u32 = 50;

/// What a list's address may say. A form sends the fields that were left empty too.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct ListQuery {
    cursor: String,
    pub(super) skill: String,
    status: String,
    pub(super) q: String,
}

impl ListQuery {
    pub(super) fn after(&self) -> Result<Option<Cursor>, Problem> {
        Ok(given(&self.cursor).map(str::parse).transpose()?)
    }

    pub(super) fn status<T: serde::de::DeserializeOwned>(&self) -> Result<Option<T>, Problem> {
        let status = given(&self.status).map(|status| serde_json::from_value(status.into()));
        Ok(status.transpose().map_err(|_| invalid!("there is no such status; pick one from the list"))?)
    }
}

pub(super) fn given(text: &str) -> Option<&str> {
    Some(text).filter(|text| !text.is_empty())
}
