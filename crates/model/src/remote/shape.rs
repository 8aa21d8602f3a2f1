//! How a constraint is put to each provider, and taken off the reply again.

use std::{borrow::Cow, sync::atomic::Ordering};

use hivewright_core::{
    chat::{Constraint, Message, Request, Speaker},
    digits::{exact_json, exact_text},
    reasoning::separate,
    text::json_text_in,
};
use reqwest::{RequestBuilder, Response};
use serde_json::{Value, json};

use super::{
    dialect::{self, object},
    failure::Failure,
    route::Route,
    schema, wire,
};
use crate::Provider;

const SCHEMA_PROMPT: &str = include_str!("../../prompts/schema.txt");
const LABEL_FIELD: &str = "label";
const VALUE_FIELD: &str = "value";

#[derive(Default)]
pub(super) struct Shape {
    /// Top-level fields of the request body.
    pub(super) fields: serde_json::Map<String, Value>,
    schema: Option<Value>,
    /// The provider will not enforce the schema in full, so the prompt must show it.
    spell_out: bool,
    /// The field in which the caller's value was asked for.
    wrapper: Option<&'static str>,
}

impl Shape {
    pub(super) fn new(route: &Route, constraint: Option<&Constraint>) -> Self {
        use Provider::*;
        let provider = route.server.kind;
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
            _ if route.refuses_format.load(Ordering::Relaxed) => (None, true),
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
        Self { fields, schema: Some(schema), spell_out, wrapper }
    }

    /// Sends what `post` builds. If the server takes no field for a schema, it is sent again with the schema in the
    /// prompt, as later requests will be. A refusal of that kind costs nothing, so the two are one attempt.
    pub(super) async fn send(
        &mut self,
        route: &Route,
        post: impl Fn(&mut Self) -> Result<RequestBuilder, Failure>,
    ) -> Result<Response, Failure> {
        let has_field = !self.fields.is_empty();
        match wire::send(post(self)?).await {
            Err(failure) if has_field && failure.refuses_format() => {}
            other => return other,
        }
        self.fields.clear();
        self.spell_out = true;
        let response = wire::send(post(self)?).await?;
        if !route.refuses_format.swap(true, Ordering::Relaxed) {
            tracing::warn!(
                "{} does not take a schema for its reply, so schemas go in the prompt",
                route.name
            );
        }
        Ok(response)
    }

    /// The caller's messages. A schema goes after the system text, so that prefix caches still match.
    pub(super) fn messages<'a>(&self, given: &'a [Message]) -> Cow<'a, [Message]> {
        let Some(schema) = self.schema.as_ref().filter(|_| self.spell_out) else { return given.into() };
        let mut messages = given.to_vec();
        let note = format!("{SCHEMA_PROMPT}{schema}");
        match messages.iter_mut().find(|message| message.role == Speaker::System) {
            Some(system) => system.content = format!("{}\n\n{note}", system.content),
            None => messages.insert(0, Message::new(Speaker::System, note)),
        }
        messages.into()
    }

    /// A request's body without its sampling settings. The constraint's fields are moved into it.
    pub(super) fn body(&mut self, kind: Provider, model: &str, request: &Request) -> Value {
        let mut body = dialect::conversation(kind, model, &self.messages(&request.messages), &request.tools);
        for (field, value) in std::mem::take(&mut self.fields) {
            body[field] = value;
        }
        // Gemini takes both of these in the URL.
        if kind != Provider::Gemini {
            body["model"] = model.into();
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
        let inside = |field| {
            let separated = separate(&text);
            let answer = separated.as_ref().map_or(&text, |separated| &separated.answer);
            let json = json_text_in(answer)?;
            if field == LABEL_FIELD {
                return serde_json::from_str::<Value>(json).ok()?[field].as_str().map(str::to_owned);
            }
            exact_json(json).ok()?.as_object().filter(|reply| reply.len() == 1)?.get(field).map(exact_text)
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
