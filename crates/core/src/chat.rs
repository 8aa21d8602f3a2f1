//! What is asked of a model and what comes back, the same for every provider.

use serde::{Deserialize, Serialize};

use crate::digits::{exact_json, exact_text};
use crate::media::Media;
use crate::reasoning::{Separated, separate};
use crate::text::clip_middle;

const MAX_REASONING_CHARS: usize = 4000;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Speaker {
    System,
    #[default]
    User,
    Assistant,
    /// The result of a tool call.
    Tool,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Message {
    pub role: Speaker,
    pub content: String,
    /// The calls that an assistant made.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tool_calls: Vec<ToolCall>,
    /// The call that a tool's message answers.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub answers: Option<ToolCall>,
    /// An assistant's [`Reply::native`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub native: Option<serde_json::Value>,
    /// Set in a request. They come before the text.
    #[serde(skip_deserializing, skip_serializing_if = "Vec::is_empty")]
    pub media: Vec<Media>,
    /// Set in a request, on the input's own turns.
    #[serde(skip)]
    pub original: Option<Original>,
}

/// Which of an input's turns a message is. The gateway sends the application's own JSON in its place, so that images
/// and unknown fields get through.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Original {
    /// Among the input's messages, not counting system messages.
    pub position: usize,
    /// How many bytes of the content are the input's. Any after them were added, such as what a repair is to mend.
    pub length: usize,
}

impl Message {
    pub fn new(role: Speaker, content: impl Into<String>) -> Self {
        Self { role, content: content.into(), ..Self::default() }
    }

    /// Its media, each after its name if there are several, and then its text. Providers refuse an empty part.
    pub fn pieces(&self) -> impl Iterator<Item = Piece<'_>> {
        let named = self.media.iter().flat_map(|media| {
            (self.media.len() > 1)
                .then_some(Piece::Text(&media.name))
                .into_iter()
                .chain([Piece::Media(media)])
        });
        named.chain((!self.content.is_empty()).then_some(Piece::Text(&self.content)))
    }
}

pub enum Piece<'a> {
    Text(&'a str),
    Media(&'a Media),
}

/// A tool, as a model is told of it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ToolSpec {
    pub name: String,
    pub description: String,
    /// A JSON Schema for an object.
    pub parameters: serde_json::Value,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ToolCall {
    pub id: String,
    pub name: String,
    /// As the model wrote them, which may be empty, cut off or not JSON.
    pub arguments: String,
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

#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Request {
    pub messages: Vec<Message>,
    /// What the model may call. A request has tools or a constraint, never both.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tools: Vec<ToolSpec>,
    pub constraint: Option<Constraint>,
    pub max_output_tokens: u32,
    /// Zero asks for the likeliest reply. Models that refuse a temperature are sent none.
    pub temperature: f32,
}

impl Request {
    /// Gives them to the user's last message.
    #[must_use]
    pub fn with_media(mut self, media: &[Media]) -> Self {
        if let Some(last) = self.messages.iter_mut().rfind(|message| message.role == Speaker::User) {
            last.media = media.to_vec();
        }
        self
    }
}

/// Token counts as the provider reported them.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Usage {
    /// The whole prompt, cached tokens included.
    pub input_tokens: u64,
    /// The part of `input_tokens` that was read from a cache.
    pub cached_input_tokens: u64,
    /// The part of `input_tokens` that was written to a cache.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub cache_write_tokens: u64,
    /// Everything generated, hidden reasoning included.
    pub output_tokens: u64,
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

impl std::ops::AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.input_tokens = self.input_tokens.saturating_add(other.input_tokens);
        self.cached_input_tokens = self.cached_input_tokens.saturating_add(other.cached_input_tokens);
        self.cache_write_tokens = self.cache_write_tokens.saturating_add(other.cache_write_tokens);
        self.output_tokens = self.output_tokens.saturating_add(other.output_tokens);
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reply {
    pub text: String,
    /// What the model thought first. It is kept for a person to read, and is never graded or parsed.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub reasoning: String,
    /// The text before its reasoning was taken out, which is what an application at the gateway gets.
    #[serde(skip)]
    pub as_written: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tool_calls: Vec<ToolCall>,
    /// What the provider needs back unchanged with this message, such as thinking and its signatures.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub native: Option<serde_json::Value>,
    pub usage: Usage,
    /// The model was stopped by `max_output_tokens`.
    pub truncated: bool,
    /// Time spent on the attempt that succeeded, without waits for a turn or a retry.
    pub latency_ms: u64,
}

impl Reply {
    /// Moves any reasoning out of the text.
    pub fn set_reasoning_apart(&mut self) {
        if let Some(Separated { reasoning, answer }) = separate(&self.text) {
            let written = std::mem::replace(&mut self.text, answer);
            self.as_written.get_or_insert(written);
            self.reasoning = format!("{}\n{reasoning}", self.reasoning);
        }
        self.reasoning = clip_middle(self.reasoning.trim(), MAX_REASONING_CHARS);
    }

    /// The text, then a line for each call, so that replies with calls can be rated and compared.
    pub fn transcript(&self) -> String {
        let calls = self.tool_calls.iter().map(|call| {
            let arguments = exact_json(&call.arguments).map(|mut json| {
                json.sort_all_objects();
                exact_text(&json)
            });
            format!("{}({})", call.name, arguments.as_deref().unwrap_or(&call.arguments))
        });
        Some(self.text.clone())
            .filter(|text| !text.is_empty())
            .into_iter()
            .chain(calls)
            .collect::<Vec<_>>()
            .join("\n")
    }
}
