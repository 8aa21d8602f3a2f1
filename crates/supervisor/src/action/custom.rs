//! Runbook steps that are written in Rust.

use async_trait::async_trait;

use crate::Parameters;

/// Your own code as a step of a runbook, which names it with `run.action = "NAME"`. It is subject to the same
/// policy, timeout, caps and audit as a command.
#[async_trait]
pub trait Action: Send + Sync {
    fn name(&self) -> &str;

    /// Either way, the text says what happened.
    async fn run(&self, parameters: &Parameters) -> Result<String, String>;
}
