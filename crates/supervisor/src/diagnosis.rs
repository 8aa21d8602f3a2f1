//! A model's explanation of an incident, and the trait through which the model is called.

use async_trait::async_trait;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// A model that explains facts. The binary runs the `diagnose` skill.
#[async_trait]
pub trait Diagnoser: Send + Sync {
    /// The reply to a question and its facts, and the id of the task that made it, where there is one.
    async fn explain(&self, input: String) -> Result<(String, Option<String>), String>;
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Diagnosis {
    /// Empty while the model is at work.
    pub text: String,
    /// The runbook that the model chose from those offered.
    pub runbook: Option<String>,
    /// What `hivewright feedback` takes.
    pub task: Option<String>,
    /// When the model was asked, until it answers.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub waiting_since: Option<Timestamp>,
}
