//! The body of a request that gives only a reason.

use hivewright_core::Invalid;
use hivewright_core::text::checked;
use serde::Deserialize;
use utoipa::ToSchema;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Why {
    /// For the audit log.
    pub(super) reason: Option<String>,
}

impl Why {
    pub(super) fn read(self) -> Result<String, Invalid> {
        Ok(checked("the reason", &self.reason.unwrap_or_default())?
            .unwrap_or_else(|| "no reason given".to_owned()))
    }
}
