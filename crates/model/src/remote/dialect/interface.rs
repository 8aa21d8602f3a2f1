//! What each kind of provider has to say about itself.

use reqwest::RequestBuilder;
use serde_json::Value;

use super::native::Parts;
use super::prompt::{Prompt, Refusal};
use super::reply::{Delta, ReplyCalls, ReplyText};
use crate::Provider;
use crate::remote::cause::{Cause, Ending};

pub(crate) trait Dialect: Sync {
    fn profile(&self) -> &'static Profile;

    /// The address as a URL, where its own SDK takes less than one.
    fn base_url(&self, given: &str) -> String {
        given.to_owned()
    }

    /// What follows the API's version in the URL, with any query.
    fn path(&self, model: &str, streams: bool) -> String;

    fn authorize(&self, request: RequestBuilder, key: Option<&str>) -> RequestBuilder {
        key.into_iter().fold(request, RequestBuilder::bearer_auth)
    }

    /// Where a forwarded request for `path` goes, and whose way of giving the key applies there.
    fn forwarded(&self, path: &str) -> (String, Provider) {
        (path.to_owned(), self.profile().kind)
    }

    /// The API that must take a request with tools in this one's place.
    fn for_tools(&self, _model: &str, _reasoning_effort: Option<&str>) -> Option<Provider> {
        None
    }

    /// How a reply is held to a schema.
    fn format(&self, model: &str, schema: &Value, has_tools: bool) -> Format;

    /// An application's `response_format`, where the API can take all that it says.
    fn own_format(&self, _response_format: &Value) -> Option<Format> {
        None
    }

    /// The body. It takes the settings that it can spell out of `prompt`, and any that are left are refused.
    fn request(&self, prompt: &mut Prompt<'_>) -> Result<Value, Refusal>;

    /// Adds one event of a stream to `whole`, which ends up as the reply would be without a stream.
    fn assemble(&self, whole: &mut Value, event: Value) -> Vec<Delta>;

    /// `None` if the body is not this API's reply.
    fn read_text<'a>(&self, body: &'a Value) -> Option<ReplyText<'a>>;

    fn read_calls(&self, body: &Value) -> ReplyCalls;

    /// For an API that wants parts of its reply back on the next turn.
    fn parts(&self) -> Option<&'static Parts> {
        None
    }
}

/// The facts about a kind of provider that need no code.
pub(crate) struct Profile {
    pub(crate) kind: Provider,
    /// Its `gen_ai.provider.name` in OpenTelemetry's conventions.
    pub(crate) telemetry_name: &'static str,
    pub(crate) key_variable: &'static str,
    pub(crate) needs_key: bool,
    pub(crate) base_url_variable: Option<&'static str>,
    pub(crate) usual_base_url: Option<&'static str>,
    /// What its own SDK adds to the base URL.
    pub(crate) version: &'static str,
    /// An application's request can be passed through to it.
    pub(crate) speaks_chat: bool,
    /// Its stream is lines of JSON, and not server-sent events.
    pub(crate) streams_lines: bool,
    /// The root of a reply's schema must be an object.
    pub(crate) wants_object: bool,
    pub(crate) cache_write_factor: f64,
    /// What to do about a model that it does not have, in words that the setting for its address follows.
    pub(crate) missing_model: &'static str,
    /// Providers share no error codes, so a cause is found by wording, in lower case.
    pub(crate) errors: &'static [(Cause, &'static str)],
    pub(crate) endings: &'static [(Ending, &'static [&'static str])],
}

impl Profile {
    /// OpenAI's, from which each of the others differs in a few facts.
    pub(super) const OPENAI: Self = Self {
        kind: Provider::OpenAi,
        telemetry_name: "openai",
        key_variable: "OPENAI_API_KEY",
        needs_key: true,
        base_url_variable: Some("OPENAI_BASE_URL"),
        usual_base_url: Some("https://api.openai.com/v1"),
        version: "",
        speaks_chat: false,
        streams_lines: false,
        wants_object: true,
        cache_write_factor: 1.25,
        missing_model: "check the model's name and",
        errors: &[],
        endings: &[],
    };
}

pub(crate) struct Format {
    /// A top-level field of the body.
    pub(crate) field: Option<(&'static str, Value)>,
    /// The provider will not enforce the schema in full, so the prompt must show it.
    pub(crate) spell_out: bool,
}

impl Format {
    pub(crate) const IN_PROMPT: Self = Self { field: None, spell_out: true };

    pub(super) fn enforced(field: &'static str, value: Value) -> Self {
        Self { field: Some((field, value)), spell_out: false }
    }
}
