//! What every tool has in common.

use async_trait::async_trait;
use hivewright_core::chat::ToolSpec;
use hivewright_core::toolkit::Effect;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{ToolError, Workspace};

/// Something that a model may call. Programs implement the `hivewright` crate's trait of the same name instead.
#[async_trait]
pub trait Tool: Send + Sync {
    /// The name, description and parameters that the model sees.
    fn spec(&self) -> ToolSpec;

    /// How far the tool's effects reach.
    fn effect(&self) -> Effect;

    /// Whether a person must approve each call.
    fn is_risky(&self) -> bool {
        false
    }

    /// Does the work, and returns what the model is told. The future is dropped if the task is cancelled.
    async fn call(&self, workspace: &Workspace, arguments: Value) -> Result<String, ToolError>;
}

pub(crate) fn spec(name: &str, description: &str, parameters: Value) -> ToolSpec {
    ToolSpec { name: name.to_owned(), description: description.to_owned(), parameters }
}

pub(crate) fn parse<T: DeserializeOwned>(arguments: Value) -> Result<T, ToolError> {
    serde_json::from_value(arguments).map_err(|error| {
        ToolError(format!("the arguments are wrong: {error}; call it again with the right ones"))
    })
}
