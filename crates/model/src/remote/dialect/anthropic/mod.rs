//! Anthropic's Messages.

mod blocks;
mod cache;
mod reply;
mod request;

use reqwest::RequestBuilder;
use serde_json::{Value, json};

use super::interface::{Dialect, Format, Profile};
use super::native::Parts;
use super::prompt::{Prompt, Refusal};
use super::reply::{Delta, ReplyCalls, ReplyText};
use crate::Provider;
use crate::remote::cause::{Cause, Ending};
use crate::remote::schema;

pub(super) struct Anthropic;

impl Dialect for Anthropic {
    fn profile(&self) -> &'static Profile {
        &Profile {
            kind: Provider::Anthropic,
            telemetry_name: "anthropic",
            key_variable: "ANTHROPIC_API_KEY",
            base_url_variable: Some("ANTHROPIC_BASE_URL"),
            usual_base_url: Some("https://api.anthropic.com"),
            version: "/v1",
            errors: &[
                (Cause::Overflow, "prompt is too long"),
                (Cause::Overflow, "exceed context limit"),
                // A blank message is one input's fault, and should not stop a whole run.
                (Cause::Empty, "non-empty content"),
                (Cause::Empty, "blocks must be non-empty"),
                (Cause::Empty, "non-whitespace text"),
                // These come with status 400 or 429.
                (Cause::Credit, "credit balance"),
                (Cause::Credit, "api usage limits"),
                (Cause::Credit, "enforced_spend_limit_reached"),
                (Cause::Credit, "billing_error"),
                (Cause::RateLimit, "rate_limit_error"),
                (Cause::Overloaded, "overloaded"),
            ],
            endings: &[
                (Ending::CutShort, &["max_tokens", "model_context_window_exceeded"]),
                (Ending::Filtered, &["refusal"]),
                (Ending::OffSchema, &["schema_enforcement_failed"]),
            ],
            ..Profile::OPENAI
        }
    }

    fn path(&self, _model: &str, _streams: bool) -> String {
        "messages".into()
    }

    fn authorize(&self, request: RequestBuilder, key: Option<&str>) -> RequestBuilder {
        let request = request.header("anthropic-version", "2023-06-01");
        key.into_iter().fold(request, |request, key| request.header("x-api-key", key))
    }

    fn format(&self, _model: &str, schema: &Value, _has_tools: bool) -> Format {
        let Some(reduced) = schema::for_anthropic(schema) else { return Format::IN_PROMPT };
        let config = json!({"format": {"type": "json_schema", "schema": reduced.schema}});
        Format { field: Some(("output_config", config)), spell_out: reduced.lossy }
    }

    fn request(&self, prompt: &mut Prompt<'_>) -> Result<Value, Refusal> {
        request::body(prompt)
    }

    fn assemble(&self, whole: &mut Value, event: Value) -> Vec<Delta> {
        reply::assemble(whole, event)
    }

    fn read_text<'a>(&self, body: &'a Value) -> Option<ReplyText<'a>> {
        reply::read_text(body)
    }

    fn read_calls(&self, body: &Value) -> ReplyCalls {
        reply::read_calls(body)
    }

    fn parts(&self) -> Option<&'static Parts> {
        Some(&blocks::BLOCKS)
    }
}
