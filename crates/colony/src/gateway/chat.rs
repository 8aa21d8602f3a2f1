//! An application's request, and what it gets back.

use hivewright_core::chat::Reply;
use hivewright_core::input::Input;
use hivewright_core::task::{Origin, Task};
use hivewright_model::Remainder;
use serde_json::Value;
use tokio::sync::mpsc::Sender;

use crate::Result;

/// A Chat Completions request for a skill.
pub struct Chat {
    pub skill: String,
    pub origin: Origin,
    pub input: Input,
    /// As it was sent.
    pub body: Value,
    /// Why only a model that is sent `body` itself can answer it, if that is so.
    pub untranslatable: Option<String>,
    pub temperature: Option<f32>,
    pub max_output_tokens: Option<u32>,
    /// Where chunks go as they come, if a stream is wanted.
    pub sink: Option<Sender<Value>>,
}

pub struct Exchange {
    pub task: Task,
    pub answer: Result<Answer>,
    /// A Worker did the work.
    pub was_queued: bool,
}

pub enum Answer {
    /// In the upstream's own words.
    Relayed(Remainder),
    Translated(Reply),
}
