//! What the body of an error says, in any provider's form.

use std::time::Duration;

use hivewright_core::chat::Request;
use serde_json::Value;

use super::cause::Cause;
use super::dialect;

const BAD_SCHEMA: &[&str] = &["schema", "grammar"];
/// Ollama and llama.cpp report these with status 500.
const BAD_SCHEMA_AS_500: &[&str] = &["json schema", "grammar"];
const BAD_MEDIA: &[&str] = &["image", "pdf", "audio", "document", "file"];
/// How servers name the field for a schema, or the feature, when they turn it down.
const FORMAT: &[&str] = &[
    "response_format",
    "response format",
    "json_schema",
    "text.format",
    "output_config",
    "structured output",
    "json mode",
];
/// How servers say that they will never take a field.
const NOT_TAKEN: &[&str] = &[
    "support",
    "cannot",
    "not allowed",
    "not permitted",
    "not implemented",
    "unknown",
    "unrecognized",
    "must be",
];

pub(super) struct ErrorBody {
    pub(super) message: String,
    /// The message with the error's type and codes, in lower case.
    wording: String,
    pub(super) hint: Option<Duration>,
    pub(super) code: Option<String>,
    /// The HTTP status that it gives as its code.
    status: Option<u16>,
    /// It is JSON that reports an error.
    pub(super) is_report: bool,
}

impl ErrorBody {
    pub(super) fn read(body: &str) -> Self {
        let json: Value = serde_json::from_str(body).unwrap_or_default();
        let root = json.get(0).unwrap_or(&json);
        let error = root.get("error").filter(|error| !error.is_null()).unwrap_or(root);
        let said = [error, &error["message"], &error["detail"]].into_iter().find_map(Value::as_str);
        // Writing the JSON out again undoes escapes such as `\/`, behind which a key would escape scrubbing.
        let whole = || if json.is_null() { body.to_owned() } else { json.to_string() };
        let message = said.map_or_else(whole, str::to_owned);
        let mut details = error["details"].as_array().into_iter().flatten();
        let hint = details.find_map(|detail| seconds(detail["retryDelay"].as_str()?.strip_suffix('s')?));
        let codes = [&error["code"], &error["details"]["error_code"]];
        let errors = [&root["error"], &root["choices"][0]["error"], codes[0]];
        Self {
            is_report: said.is_some() || errors.iter().any(|error| !error.is_null()),
            wording: format!("{message} {} {} {}", error["type"], codes[0], codes[1]).to_lowercase(),
            message,
            hint,
            code: codes.into_iter().find_map(Value::as_str).map(str::to_owned),
            status: error["code"].as_u64().and_then(|code| code.try_into().ok()),
        }
    }

    /// With status 200 it may be a damaged reply, and a model's words in that name no cause.
    pub(super) fn read_despite_success(body: &str) -> Self {
        let read = Self::read(body);
        let may_be_reply = !read.is_report && body.trim_start().starts_with(['{', '[']);
        if may_be_reply { Self { wording: String::new(), ..read } } else { read }
    }

    fn mentions(&self, phrases: &[&str]) -> bool {
        phrases.iter().any(|phrase| self.wording.contains(phrase))
    }

    pub(super) fn names(&self, cause: Cause) -> bool {
        dialect::phrases(cause).any(|phrase| self.wording.contains(phrase))
    }

    /// Whether the server takes no schema at all, as opposed to finding fault with this one.
    pub(super) fn refuses_format(&self) -> bool {
        self.mentions(FORMAT)
            && !self.mentions(&["invalid schema", "invalid json schema", "invalid_json_schema"])
    }

    pub(super) fn refuses_stream(&self) -> bool {
        // Whole words, as many an error speaks of an upstream.
        let mut words = self.wording.split(|c: char| !c.is_ascii_alphabetic());
        words.any(|word| word.starts_with("stream")) && self.mentions(NOT_TAKEN)
    }

    /// Responses, and any stream that has already sent its status, report errors with status 200.
    pub(super) fn cause_despite_success(&self, request: Option<&Request>) -> Cause {
        use Cause::*;
        let has_tools = request.is_some_and(|request| !request.tools.is_empty());
        let named = [BadCall, Overflow, OutputLimit, Credit, Filter, RateLimit, Overloaded]
            .into_iter()
            .find(|&cause| (has_tools || cause != BadCall) && self.names(cause));
        let by_status = self.status.filter(|status| (400..600).contains(status));
        named.or(by_status.map(|status| self.cause(status, request))).unwrap_or(Garbled)
    }

    pub(super) fn cause(&self, status: u16, request: Option<&Request>) -> Cause {
        use Cause::*;
        let has_tools = request.is_some_and(|request| !request.tools.is_empty());
        let constrained = has_tools || request.is_some_and(|request| request.constraint.is_some());
        let has_media = request.is_some_and(|request| request.messages.iter().any(|it| !it.media.is_empty()));
        match status {
            // This comes first because it quotes the model, whose words could match any other cause.
            400 | 500 if has_tools && self.names(BadCall) => BadCall,
            _ if has_tools && self.names(NoTools) => NoTools,
            _ if self.names(NoMedia) => NoMedia,
            _ if self.names(Credit) => Credit,
            300..=399 => Moved,
            401 | 403 => Key,
            402 => Credit,
            404 | 405 => NotFound,
            408 | 409 => Busy,
            413 => Overflow,
            429 => RateLimit,
            _ if self.names(Overflow) => Overflow,
            400 | 415 | 422 if has_media && self.mentions(BAD_MEDIA) => NoMedia,
            500 if constrained && self.mentions(BAD_SCHEMA_AS_500) => Schema,
            503 | 529 => Overloaded,
            500.. if self.names(Overloaded) => Overloaded,
            500.. => Busy,
            _ => {
                let named = [Key, OutputLimit, Empty, Filter].into_iter().find(|&cause| self.names(cause));
                named.unwrap_or(if constrained && self.mentions(BAD_SCHEMA) { Schema } else { Unsupported })
            }
        }
    }
}

pub(super) fn seconds(text: &str) -> Option<Duration> {
    Duration::try_from_secs_f64(text.trim().parse().ok()?).ok()
}
