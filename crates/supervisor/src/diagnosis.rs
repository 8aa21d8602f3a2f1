//! A model's explanation of an incident, and the trait through which the model is called.

use async_trait::async_trait;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::facts::Citation;

/// A model that explains facts. The binary runs the `diagnose` skill.
#[async_trait]
pub trait Diagnoser: Send + Sync {
    /// The reply to a question and its facts, and the id of the task that made it, where there is one.
    async fn explain(&self, input: String) -> Result<(String, Option<String>), String>;
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Diagnosis {
    /// Empty until the model first answers. Where its answer did not hold up, this says why instead.
    pub text: String,
    /// The runbook that the model chose from those offered.
    pub runbook: Option<String>,
    /// What `hivewright feedback` takes.
    pub task: Option<String>,
    /// The facts that it cites, as they stood.
    #[serde(default)]
    pub citations: Vec<Citation>,
    /// When those facts were read.
    #[serde(default)]
    pub at: Option<Timestamp>,
    /// The incident has changed since.
    #[serde(default)]
    pub is_outdated: bool,
    /// How often the model has been asked about this incident, and when it last was.
    #[serde(default)]
    pub asked: u32,
    #[serde(default)]
    pub asked_at: Option<Timestamp>,
    /// When the model was asked, until it answers.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub waiting_since: Option<Timestamp>,
}
