//! How a constraint is put to each provider, and taken off the reply again.

use std::{borrow::Cow, sync::atomic::Ordering};

use hivewright_core::{
    chat::{Constraint, Message, Speaker},
    digits::{exact_json, exact_text},
    reasoning::separate,
    text::json_text_in,
};
use reqwest::{RequestBuilder, Response};
use serde_json::{Value, json};

use super::{
    dialect::{Dialect, Format},
    failure::Failure,
    route::Route,
    schema, wire,
};

const SCHEMA_PROMPT: &str = include_str!("../../prompts/schema.txt");
const LABEL_FIELD: &str = "label";
const VALUE_FIELD: &str = "value";

#[derive(Default)]
pub(super) struct Shape {
    /// A top-level field of the request's body.
    field: Option<(&'static str, Value)>,
    schema: Option<Value>,
    /// The provider will not enforce the schema in full, so the prompt must show it.
    spell_out: bool,
    /// The field in which the caller's value was asked for.
    wrapper: Option<&'static str>,
}

impl Shape {
    pub(super) fn new(
        route: &Route,
        dialect: &dyn Dialect,
        constraint: Option<&Constraint>,
        has_tools: bool,
    ) -> Self {
        let wants_object = dialect.profile().wants_object;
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
        let format = dialect.format(&route.name.model, &schema, has_tools);
        Self { wrapper, ..Self::with_format(route, schema, format) }
    }

    pub(super) fn with_format(route: &Route, schema: Value, format: Format) -> Self {
        let is_refused = route.refuses_format.load(Ordering::Relaxed);
        let Format { field, spell_out } = if is_refused { Format::IN_PROMPT } else { format };
        Self { field, schema: Some(schema), spell_out, wrapper: None }
    }

    pub(super) fn field(&self) -> Option<&(&'static str, Value)> {
        self.field.as_ref()
    }

    /// Sends what `post` builds. If the server takes no field for a schema, it is sent again with the schema in the
    /// prompt, as later requests will be. A refusal of that kind costs nothing, so the two are one attempt.
    pub(super) async fn send(
        &mut self,
        route: &Route,
        post: impl Fn(&Self) -> Result<RequestBuilder, Failure>,
    ) -> Result<Response, Failure> {
        match wire::send(post(self)?).await {
            Err(failure) if self.field.is_some() && failure.refuses_format() => {}
            other => return other,
        }
        self.field = None;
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
