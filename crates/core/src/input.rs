//! What a skill is given to answer, whether it came from a file, a command or the wire.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::chat::{Message, Speaker, ToolSpec};
use crate::text::{MAX_JSON_DEPTH, MAX_TEXT_BYTES, checked, json_depth};
use crate::toolkit::Snapshot;
use crate::{Digest, Invalid, invalid};

/// A longer conversation is answered, but not kept.
const MAX_STORED_CONVERSATION_BYTES: usize = 4 * MAX_TEXT_BYTES;

/// A task, a case and an example each hold one. The JSON names are those of a task.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(default)]
pub struct Input {
    /// The user's last message.
    #[serde(rename = "goal")]
    pub text: String,
    pub context: Option<String>,
    #[serde(rename = "inputs")]
    #[schema(value_type = std::collections::BTreeMap<String, crate::toolkit::Attachment>)]
    pub files: Snapshot,
    /// For a request through the gateway, the rest of what was sent.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Object>)]
    pub conversation: Option<Box<Conversation>>,
}

/// What an application sent around the user's last message.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Conversation {
    pub before: Vec<Message>,
    /// The calls that the model has made since, and their results.
    pub after: Vec<Message>,
    /// The application's own tools, which it runs itself.
    pub tools: Vec<ToolSpec>,
    /// An image or too much text was left out of this record, so it cannot be replayed.
    pub partial: bool,
    /// The JSON Schema that the application asked the reply to fit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub schema: Option<Value>,
}

impl<T: Into<String>> From<T> for Input {
    fn from(text: T) -> Self {
        Self { text: text.into(), ..Self::default() }
    }
}

impl Input {
    /// This input with its texts trimmed, if it is within the limits.
    pub(crate) fn checked(self) -> Result<Self, Invalid> {
        Ok(Self {
            text: checked("the goal", &self.text)?.ok_or_else(|| invalid!("the goal is empty"))?,
            context: checked("the context", self.context.as_deref().unwrap_or_default())?,
            ..self
        })
    }

    /// Whether it is one message and nothing else.
    pub fn is_plain(&self) -> bool {
        self.context.is_none() && self.files.is_empty() && self.conversation.is_none()
    }

    /// Whether part of it is missing from this record.
    pub fn is_partial(&self) -> bool {
        self.conversation.as_ref().is_some_and(|conversation| conversation.partial)
    }

    /// Stored cases are known by this, so it must not change for an input that can be written today.
    pub fn id(&self) -> Digest {
        match &self.conversation {
            Some(conversation) => Digest::of(serde_json::json!([self.text, conversation]).to_string()),
            None if self.is_plain() => Digest::of(&self.text),
            None => Digest::of(serde_json::json!([self.text, self.context, self.files]).to_string()),
        }
    }

    /// The user's last message, with its context.
    pub fn last_message(&self) -> String {
        match &self.context {
            Some(context) => format!("{}\n\nContext:\n{context}", self.text),
            None => self.text.clone(),
        }
    }

    pub fn before(&self) -> &[Message] {
        self.conversation.as_ref().map_or(&[], |conversation| &conversation.before)
    }

    pub fn after(&self) -> &[Message] {
        self.conversation.as_ref().map_or(&[], |conversation| &conversation.after)
    }

    /// The tools that the application runs itself.
    pub fn tools(&self) -> &[ToolSpec] {
        self.conversation.as_ref().map_or(&[], |conversation| &conversation.tools)
    }

    /// The application's system messages, wherever they stand.
    pub fn system_texts(&self) -> impl Iterator<Item = &str> {
        let all = self.before().iter().chain(self.after());
        all.filter(|message| message.role == Speaker::System).map(|message| message.content.as_str())
    }

    /// Leaves out a conversation that is too long or too deeply nested to store.
    pub fn trim_for_storage(&mut self) {
        let Some(conversation) = &mut self.conversation else { return };
        let record = serde_json::json!(conversation);
        if json_depth(&record) > MAX_JSON_DEPTH || record.to_string().len() > MAX_STORED_CONVERSATION_BYTES {
            **conversation = Conversation { partial: true, ..Conversation::default() };
        }
    }
}
