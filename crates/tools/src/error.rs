//! The error that a model is shown in place of a tool's result.

use hivewright_core::Invalid;

/// Why a call failed, in words from which the model can put it right.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct ToolError(pub String);

impl From<Invalid> for ToolError {
    fn from(invalid: Invalid) -> Self {
        Self(invalid.0)
    }
}
