//! A case as a list or a preview shows it.

use serde::Serialize;

use crate::case::Case;
use crate::chat::{Message, Speaker};
use crate::grader::Weighted;
use crate::template::Variables;

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Listed {
    pub id: String,
    /// The user's last message.
    pub input: String,
    pub expected: Option<String>,
    pub note: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub group: Option<String>,
    #[serde(skip_serializing_if = "Variables::is_empty")]
    pub variables: Variables,
    /// Its images, PDFs and sounds, by their paths beside the sheet if they came from one.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<String>,
    /// Every turn of a conversation, the user's last included.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub messages: Vec<Message>,
    /// The names of the application's tools.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tools: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub alternatives: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub graders: Vec<Weighted>,
}

impl From<&Case> for Listed {
    fn from(case: &Case) -> Self {
        let input = &case.input;
        let last = || [Message::new(Speaker::User, &input.text)];
        let messages = input.conversation.as_ref().map(|_| [input.before(), &last(), input.after()].concat());
        Self {
            id: case.id().to_string(),
            input: input.text.clone(),
            expected: case.expected.clone(),
            note: case.note.clone(),
            group: case.group.clone(),
            variables: input.variables.clone(),
            files: match case.file_paths.is_empty() {
                true => input.files.keys().cloned().collect(),
                false => case.file_paths.clone(),
            },
            messages: messages.unwrap_or_default(),
            tools: input.tools().iter().map(|tool| tool.name.clone()).collect(),
            alternatives: case.alternatives.clone(),
            graders: case.graders.clone(),
        }
    }
}
