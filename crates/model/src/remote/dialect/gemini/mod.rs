//! Gemini's `generateContent`.

mod parts;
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

const FILTERED: &[&str] = &[
    "SAFETY",
    "RECITATION",
    "LANGUAGE",
    "BLOCKLIST",
    "PROHIBITED_CONTENT",
    "SPII",
    "ESCALATION",
    "MODEL_ARMOR",
    "IMAGE_SAFETY",
    "IMAGE_PROHIBITED_CONTENT",
    "IMAGE_RECITATION",
];

pub(super) struct Gemini;

impl Dialect for Gemini {
    fn profile(&self) -> &'static Profile {
        &Profile {
            kind: Provider::Gemini,
            telemetry_name: "gcp.gemini",
            key_variable: "GEMINI_API_KEY",
            base_url_variable: Some("GOOGLE_GEMINI_BASE_URL"),
            usual_base_url: Some("https://generativelanguage.googleapis.com"),
            version: "/v1beta",
            wants_object: false,
            cache_write_factor: 1.0,
            errors: &[
                (Cause::Overflow, "exceeds the maximum number of tokens"),
                (Cause::NoTools, "function calling is not enabled"),
                // These come with status 400.
                (Cause::Key, "api key not valid"),
                (Cause::Key, "api key expired"),
                (Cause::Key, "user location is not supported"),
            ],
            endings: &[
                (Ending::CutShort, &["MAX_TOKENS", "CONTINUATION"]),
                (Ending::Filtered, FILTERED),
                (Ending::BrokeOff, &["OTHER", "MALFORMED_RESPONSE"]),
                (
                    Ending::WithheldCall,
                    &["MALFORMED_FUNCTION_CALL", "UNEXPECTED_TOOL_CALL", "TOO_MANY_TOOL_CALLS"],
                ),
                (Ending::Rejected, &["MISSING_THOUGHT_SIGNATURE", "PUP_LIMITED_DISABLED"]),
            ],
            ..Profile::OPENAI
        }
    }

    fn path(&self, model: &str, streams: bool) -> String {
        let method = if streams { "streamGenerateContent?alt=sse" } else { "generateContent" };
        format!("models/{}:{method}", model.trim_start_matches("models/"))
    }

    fn authorize(&self, request: RequestBuilder, key: Option<&str>) -> RequestBuilder {
        key.into_iter().fold(request, |request, key| request.header("x-goog-api-key", key))
    }

    /// Google serves OpenAI's API beside its own, and takes the key there as OpenAI does.
    fn forwarded(&self, path: &str) -> (String, Provider) {
        (format!("openai/{path}"), Provider::OpenAi)
    }

    fn format(&self, model: &str, schema: &Value, has_tools: bool) -> Format {
        if has_tools && request::is_before_3(model) {
            return Format::IN_PROMPT;
        }
        let config = json!({"responseMimeType": "application/json", "responseJsonSchema": schema});
        Format::enforced("generationConfig", config)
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
        Some(&parts::PARTS)
    }
}
