//! A program's own tools.

use std::fmt::Display;
use std::path::Path;

use async_trait::async_trait;
use hivewright_core::{chat, toolkit};
use serde_json::Value;

/// Something that a model may call. The [crate's example](crate) has one.
pub trait Tool: Send + Sync {
    /// The name, description and parameters that the model sees.
    fn spec(&self) -> ToolSpec;

    /// How far the tool's effects reach.
    fn effect(&self) -> Effect;

    /// Whether a person must approve each call.
    fn is_risky(&self) -> bool {
        false
    }

    /// Does the work, and returns what the model is told. Write it as an `async fn`.
    ///
    /// `arguments` is a JSON object as the model wrote it, which need not fit the schema. The future is dropped if the
    /// task is cancelled.
    fn call(
        &self,
        workspace: &Workspace<'_>,
        arguments: Value,
    ) -> impl Future<Output = Result<String, ToolError>> + Send;
}

/// A tool, as a model is told of it.
#[derive(Debug, Clone)]
pub struct ToolSpec(chat::ToolSpec);

impl ToolSpec {
    /// `parameters` is a JSON Schema for an object.
    pub fn new(name: impl Into<String>, description: impl Into<String>, parameters: Value) -> Self {
        Self(chat::ToolSpec { name: name.into(), description: description.into(), parameters })
    }
}

/// How far a tool's effects reach, which decides what may be done again after a crash or in a replay.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Effect {
    /// It changes nothing, and reads at most the workspace.
    Reads,
    /// It changes only the workspace, which can be put back as it was.
    Workspace,
    /// It reads from the outside world, and changes nothing there. A replay answers it from the task's record if it can.
    OutsideRead,
    /// It may change the outside world. A replay never makes the call, and after a crash a person is asked.
    OutsideWrite,
}

/// Why a call failed. The model is told, and the task goes on.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{0}")]
pub struct ToolError(String);

impl ToolError {
    /// Use words from which the model can put it right.
    pub fn new(message: impl Display) -> Self {
        Self(message.to_string())
    }
}

/// The folder that holds a task's files.
#[derive(Debug)]
pub struct Workspace<'a>(&'a hivewright_tools::Workspace);

impl Workspace<'_> {
    /// Where it is for this call. A model may have put links in it, which only [`read`](Self::read) and
    /// [`write`](Self::write) guard against.
    pub fn path(&self) -> &Path {
        self.0.path()
    }

    /// Reads a file. No path or link leads out of the workspace.
    pub fn read(&self, path: &str) -> Result<Vec<u8>, ToolError> {
        self.0.read(path).map_err(ToolError::new)
    }

    /// Writes a file, with the folders that lead to it. No path or link leads out of the workspace.
    pub fn write(&self, path: &str, bytes: impl AsRef<[u8]>) -> Result<(), ToolError> {
        self.0.write(path, bytes.as_ref()).map_err(ToolError::new)
    }
}

pub(super) struct Adapter<T>(pub(super) T);

#[async_trait]
impl<T: Tool> hivewright_tools::Tool for Adapter<T> {
    fn spec(&self) -> chat::ToolSpec {
        self.0.spec().0
    }

    fn effect(&self) -> toolkit::Effect {
        match self.0.effect() {
            Effect::Reads => toolkit::Effect::Reads,
            Effect::Workspace => toolkit::Effect::Workspace,
            Effect::OutsideRead => toolkit::Effect::OutsideRead,
            Effect::OutsideWrite => toolkit::Effect::OutsideWrite,
        }
    }

    fn is_risky(&self) -> bool {
        self.0.is_risky()
    }

    async fn call(
        &self,
        workspace: &hivewright_tools::Workspace,
        arguments: Value,
    ) -> Result<String, hivewright_tools::ToolError> {
        self.0
            .call(&Workspace(workspace), arguments)
            .await
            .map_err(|error| hivewright_tools::ToolError(error.0))
    }
}
