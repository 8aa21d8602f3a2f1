//! How a constraint is put to each provider, and taken off the reply again.

use std::borrow::Cow;

use hivewright_core::{
    chat::{Constraint, Message, Request, Speaker},
    text::json_in,
};
use serde_json::{Value, json};

use super::{
    dialect::{self, object},
    schema,
};
use crate::{ModelName, Provider};

const SCHEMA_PROMPT: &str = include_str!("../../prompts/schema.txt");
const LABEL_FIELD: &str = "label";
const VALUE_FIELD: &str = "value";

#[derive(Default)]
pub(super) struct Shape {
    /// Top-level fields of the request body.
    pub(super) fields: serde_json::Map<String, Value>,
    /// A schema that the provider will not enforce in full, and that the prompt must therefore show.
    spelled_out: Option<Value>,
    /// The field in which the caller's value was asked for.
    wrapper: Option<&'static str>,
}

impl Shape {
    pub(super) fn new(provider: Provider, constraint: Option<&Constraint>) -> Self {
        use Provider::*;
        let wants_object = matches!(provider, OpenAi | OpenAiResponses | Anthropic | DeepSeek);
        let (schema, wrapper) = match constraint {
            None => return Self::default(),
            Some(Constraint::Labels(labels)) => {
                (schema::in_field(LABEL_FIELD, json!({"type": "string", "enum": labels})), Some(LABEL_FIELD))
            }
            Some(Constraint::Schema(schema)) if wants_object && schema["type"] != "object" => {
                (schema::in_field(VALUE_FIELD, schema.clone()), Some(VALUE_FIELD))
            }
            Some(Constraint::Schema(schema)) => (schema.clone(), None),
        };
        let (field, spell_out) = match provider {
            OpenAi | OpenAiCompatible | Local => {
                let format =
                    object([("type", "json_schema".into()), ("json_schema", openai_format(&schema))]);
                (Some(("response_format", format)), false)
            }
            OpenAiResponses => {
                let mut format = openai_format(&schema);
                format["type"] = json!("json_schema");
                (Some(("text", object([("format", format)]))), false)
            }
            Anthropic => match schema::for_anthropic(&schema) {
                Some(reduced) => {
                    let format = json!({"type": "json_schema", "schema": reduced.schema});
                    (Some(("output_config", json!({"format": format}))), reduced.lossy)
                }
                None => (None, true),
            },
            Gemini => {
                let config = json!({"responseMimeType": "application/json", "responseJsonSchema": schema});
                (Some(("generationConfig", config)), false)
            }
            DeepSeek => (Some(("response_format", json!({"type": "json_object"}))), true),
            Ollama => (Some(("format", schema.clone())), false),
        };
        let fields = field.into_iter().map(|(name, value)| (name.to_owned(), value)).collect();
        Self { fields, spelled_out: spell_out.then_some(schema), wrapper }
    }

    /// The caller's messages. A schema goes after the system text, so that prefix caches still match.
    pub(super) fn messages<'a>(&self, given: &'a [Message]) -> Cow<'a, [Message]> {
        let Some(schema) = &self.spelled_out else { return given.into() };
        let mut messages = given.to_vec();
        let note = format!("{SCHEMA_PROMPT}{schema}");
        match messages.iter_mut().find(|message| message.role == Speaker::System) {
            Some(system) => system.content = format!("{}\n\n{note}", system.content),
            None => messages.insert(0, Message::new(Speaker::System, note)),
        }
        messages.into()
    }

    /// A request's body without its sampling settings. The constraint's fields are moved into it.
    pub(super) fn body(&mut self, name: &ModelName, request: &Request) -> Value {
        let mut body = dialect::conversation(name, &self.messages(&request.messages), &request.tools);
        for (field, value) in std::mem::take(&mut self.fields) {
            body[field] = value;
        }
        // Gemini takes both of these in the URL.
        if name.provider != Provider::Gemini {
            body["model"] = name.model.as_str().into();
            body["stream"] = false.into();
        }
        body
    }

    /// Whether a reply must be whole before the caller can be given it.
    pub(super) fn wraps(&self) -> bool {
        self.wrapper.is_some()
    }

    /// The value inside the wrapper. Any other reply is left as it is, for the caller's grader to judge.
    pub(super) fn unwrap_reply(&self, text: String) -> String {
        let inside = |field| match (field, json_in(&text)?) {
            (LABEL_FIELD, reply) => reply[field].as_str().map(str::to_owned),
            (_, Value::Object(reply)) if reply.len() == 1 => reply.get(field).map(Value::to_string),
            _ => None,
        };
        self.wrapper.and_then(inside).unwrap_or(text)
    }
}

fn openai_format(schema: &Value) -> Value {
    let strict = schema::for_strict_mode(schema);
    let is_strict = strict.is_some();
    let schema = strict.unwrap_or_else(|| schema.clone());
    object([("name", "reply".into()), ("strict", is_strict.into()), ("schema", schema)])
}
