//! The body of a request that gives only a reason.

use hivewright_core::Invalid;
use hivewright_core::text::checked;
use hivewright_store::NO_REASON;
use serde::Deserialize;
use utoipa::ToSchema;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Why {
    /// For the audit log.
    pub(super) reason: Option<String>,
}

impl Why {
    /// `None` if it is missing or blank.
    pub(super) fn given(self) -> Result<Option<String>, Invalid> {
        checked("the reason", &self.reason.unwrap_or_default())
    }

    /// As the audit log has it.
    pub(super) fn read(self) -> Result<String, Invalid> {
        Ok(self.given()?.unwrap_or_else(|| NO_REASON.to_owned()))
    }
}
