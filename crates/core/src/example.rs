//! An example: an input and its right answer, shown to a model before the input that it is to answer.

use serde::{Deserialize, Serialize};

use crate::input::{Conversation, Input};
use crate::template::Variables;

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
    #[serde(default, skip_serializing_if = "Variables::is_empty")]
    variables: Variables,
}

impl From<ExampleRecord> for Example {
    fn from(ExampleRecord { input, output, context, conversation, variables }: ExampleRecord) -> Self {
        Self { input: Input { context, conversation, variables, ..input.into() }, output }
    }
}

impl From<Example> for ExampleRecord {
    fn from(Example { input, output }: Example) -> Self {
        Self {
            input: input.text,
            output,
            context: input.context,
            conversation: input.conversation,
            variables: input.variables,
        }
    }
}
