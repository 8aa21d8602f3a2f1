//! What is asked of a model and what comes back, the same for every provider.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Speaker {
    System,
    User,
    Assistant,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Message {
    pub role: Speaker,
    pub content: String,
}

impl Message {
    pub fn new(role: Speaker, content: impl Into<String>) -> Self {
        Self { role, content: content.into() }
    }
}

/// The shape that a reply must have.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Constraint {
    /// Exactly one of these texts, with nothing around it.
    Labels(Vec<String>),
    /// JSON that fits this JSON Schema.
    Schema(serde_json::Value),
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Request {
    pub messages: Vec<Message>,
    pub constraint: Option<Constraint>,
    pub max_output_tokens: u32,
    /// Zero asks for the likeliest reply. Models that refuse a temperature are sent none.
    pub temperature: f32,
}

/// Token counts as the provider reported them.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Usage {
    /// The whole prompt, cached tokens included.
    pub input_tokens: u64,
    /// The part of `input_tokens` that was read from a cache.
    pub cached_input_tokens: u64,
    /// Everything generated, hidden reasoning included.
    pub output_tokens: u64,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reply {
    pub text: String,
    pub usage: Usage,
    /// The model was stopped by `max_output_tokens`.
    pub truncated: bool,
    /// Time spent on the attempt that succeeded, without waits for a turn or a retry.
    pub latency_ms: u64,
}
