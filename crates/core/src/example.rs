//! An example: an input and its right answer, shown to a model before the input that it is to answer.

use serde::{Deserialize, Serialize};

use crate::input::{Conversation, Input};
use crate::text::estimate_tokens;

/// About what a chat template adds to each message.
const TOKENS_A_MESSAGE: usize = 5;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "ExampleRecord", into = "ExampleRecord")]
pub struct Example {
    /// It has no files.
    pub input: Input,
    pub output: String,
}

/// Part of a version's hash, so whatever a plain example lacks is left out.
#[derive(Serialize, Deserialize)]
struct ExampleRecord {
    input: String,
    output: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    context: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    conversation: Option<Box<Conversation>>,
}

impl From<ExampleRecord> for Example {
    fn from(ExampleRecord { input, output, context, conversation }: ExampleRecord) -> Self {
        Self { input: Input { context, conversation, ..input.into() }, output }
    }
}

impl From<Example> for ExampleRecord {
    fn from(Example { input, output }: Example) -> Self {
        Self { input: input.text, output, context: input.context, conversation: input.conversation }
    }
}

impl Example {
    /// An estimate that includes the framing of its messages.
    pub fn tokens(&self) -> usize {
        let turns = self.input.before().iter().chain(self.input.after());
        let last = self.input.last_message();
        let texts = turns.map(|turn| &turn.content).chain([&last, &self.output]);
        texts.map(|text| estimate_tokens(text) + TOKENS_A_MESSAGE).sum()
    }
}
