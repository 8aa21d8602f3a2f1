//! Turning what went wrong on the wire into a fault, and a message that a person can act on.

use std::{error::Error, fmt::Display, time::Duration};

use hivewright_core::{chat::Request, text::one_line};
use jiff::{Timestamp, fmt::rfc2822::DateTimeParser};
use reqwest::{StatusCode, Url, header::HeaderMap};
use serde_json::Value;

use super::server::{Server, shown};
use crate::{Fault, ModelError, Provider};

const LONGEST_QUOTE: usize = 300;

// Providers share no error codes, so the cause is found by wording, in lower case.
const OVERFLOW: &[&str] = &[
    "context_length_exceeded",              // OpenAI
    "string_above_max_length",              // OpenAI
    "exceeds the context",                  // OpenAI Responses, Ollama
    "maximum context length",               // DeepSeek, vLLM
    "maximum model length",                 // vLLM
    "prompt is too long",                   // Anthropic
    "exceed context limit",                 // Anthropic
    "exceeds the maximum number of tokens", // Gemini
    "longer than the context length",       // Ollama
    "exceed_context_size_error",            // llama.cpp
    "exceeds the available context size",   // llama.cpp
];
const FILTER: &[&str] = &[
    "content_filter",
    "content filter",
    "content_policy",
    "invalid_prompt",
    "bio_policy",
    "policy_violation",
    "content exists risk",
];
/// Anthropic refuses a blank message, which is one input's fault and should not stop a whole run.
const EMPTY: &[&str] = &["non-empty content", "blocks must be non-empty", "non-whitespace text"];
const BAD_SCHEMA: &[&str] = &["schema", "grammar"];
/// Ollama and llama.cpp report these with status 500.
const BAD_SCHEMA_AS_500: &[&str] = &["json schema", "grammar"];
/// The server could not parse what its own model wrote. Most report this with status 500.
const BAD_CALL: &[&str] = &[
    "failed to parse input",          // llama.cpp
    "failed to parse tool call",      // llama.cpp
    "output that does not match the", // llama.cpp
    "error parsing tool call",        // Ollama
    "tool_use_failed",                // Groq
];
const NO_TOOLS: &[&str] = &[
    "not support tool",                // Ollama
    "requires --jinja",                // llama.cpp, with status 500
    "--enable-auto-tool-choice",       // vLLM
    "that support tool use",           // OpenRouter, with status 404
    "not support function calling",    // DeepSeek
    "function calling is not enabled", // Gemini
    "tools is not supported",          // OpenAI
    "'tools' is not supported",        // OpenAI
    "tools are not supported",
    "tool calling is not supported",
];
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
const NO_CREDIT: &[&str] = &["insufficient_quota", "credit balance"];
/// Gemini reports this with status 400.
const BAD_KEY: &[&str] = &["api key not valid", "api key expired"];

/// What was being asked of whom.
pub(super) struct Attempt<'a> {
    pub(super) server: &'a Server,
    /// The model, or the provider where there is none.
    pub(super) subject: &'a (dyn Display + Sync),
    pub(super) url: &'a Url,
    pub(super) request: Option<&'a Request>,
}

pub(super) enum Failure {
    /// No complete HTTP response arrived.
    Transport(reqwest::Error),
    Status {
        status: StatusCode,
        hint: Option<Duration>,
        is_final: bool,
        body: String,
    },
    /// A successful status with this body, which is an error or cannot be read.
    NotAReply(String),
    /// The model or a filter declined, for this reason.
    Refused(String),
    /// The model wrote a tool call that the server withheld, for this reason.
    UnreadableCall(String),
    /// The prompt was not sent, as it cannot fit the configured context.
    TooLong {
        prompt: u64,
        context: u64,
    },
    /// The provider could not hold the model to the schema.
    OffSchema,
    /// A successful status that turns the request or the account down, for this reason.
    Rejected(String),
}

#[derive(Clone, Copy)]
enum Cause {
    Unreachable,
    Slow,
    Busy,
    Overloaded,
    RateLimit,
    Garbled,
    Key,
    Credit,
    NotFound,
    Moved,
    Unsupported,
    Overflow,
    Empty,
    Filter,
    Schema,
    BadCall,
    NoTools,
}

impl Failure {
    pub(super) fn status(status: StatusCode, headers: &HeaderMap, body: String) -> Self {
        let is_final = headers.get("x-should-retry").is_some_and(|value| value == "false");
        Self::Status { status, hint: header_hint(headers), is_final, body }
    }

    /// Whether the server takes no schema at all, as opposed to finding fault with this one.
    pub(super) fn refuses_format(&self) -> bool {
        let Self::Status { status, body, .. } = self else { return false };
        let error_body = ErrorBody::read(body);
        matches!(status.as_u16(), 400 | 404 | 422 | 500 | 501)
            && error_body.mentions(FORMAT)
            && !error_body.mentions(&["invalid schema", "invalid json schema", "invalid_json_schema"])
    }

    pub(super) fn explain(self, attempt: &Attempt<'_>) -> ModelError {
        let &Attempt { server, subject, url, request } = attempt;
        let maybe_billed = match &self {
            Self::Transport(error) => !error.is_connect(),
            Self::Status { status, .. } => *status == StatusCode::GATEWAY_TIMEOUT,
            Self::NotAReply(_) | Self::Refused(_) | Self::UnreadableCall(_) | Self::OffSchema => true,
            Self::TooLong { .. } | Self::Rejected(_) => false,
        };
        let address = shown(url);
        let mut own_code = None;
        let mut retry_after = None;
        let is_final = matches!(self, Self::Status { is_final: true, .. });
        let status = if let Self::Status { status, .. } = &self { Some(status.as_u16()) } else { None };
        let (cause, event, detail) = match self {
            Self::Transport(error) if error.is_timeout() && !error.is_connect() => {
                (Cause::Slow, format!("timed out at {address}"), String::new())
            }
            Self::Transport(error) => (
                Cause::Unreachable,
                format!("could not be reached at {address}"),
                root_cause(&error.without_url()),
            ),
            Self::Status { status, hint, body, .. } => {
                let error_body = ErrorBody::read(&body);
                // A wait of nothing would send every retry at once.
                retry_after = hint.or(error_body.hint).filter(|wait| !wait.is_zero());
                own_code = error_body.code.clone();
                let cause = error_body.cause(status.as_u16(), request);
                (cause, format!("answered HTTP {}", status.as_u16()), error_body.message)
            }
            Self::NotAReply(body) => {
                let error_body = ErrorBody::read(&body);
                (
                    error_body.cause_despite_success(),
                    "answered HTTP 200 without a valid reply".into(),
                    error_body.message,
                )
            }
            Self::Refused(reason) => (Cause::Filter, "answered HTTP 200 with a refusal".into(), reason),
            Self::UnreadableCall(reason) => (Cause::BadCall, "wrote a malformed tool call".into(), reason),
            Self::TooLong { prompt, context } => {
                let event = format!("has a context of {context} tokens, and the prompt needs about {prompt}");
                (Cause::Overflow, event, String::new())
            }
            Self::OffSchema => {
                (Cause::Schema, "wrote a reply that does not fit the schema".into(), String::new())
            }
            Self::Rejected(reason) => (Cause::Unsupported, "turned the request down".into(), reason),
        };
        // Scrubbing comes before clipping, which could cut the key in two and leave half of it.
        let quote = one_line(&server.scrub(&detail), LONGEST_QUOTE);
        let quote = if quote.is_empty() { quote } else { format!(": {}", quote.trim_end_matches('.')) };
        let message = format!("{subject} {}{quote}; {}", server.scrub(&event), cause.remedy(server));
        let maybe_billed = maybe_billed || matches!(cause, Cause::BadCall);
        let timed_out = matches!(cause, Cause::Slow) || matches!(status, Some(408 | 504));
        let code = cause.code().map(str::to_owned).or(own_code.map(|code| server.scrub(&code)));
        ModelError {
            fault: cause.fault(),
            message,
            retry_after,
            maybe_billed,
            timed_out,
            is_final,
            status,
            code,
        }
    }
}

impl Cause {
    fn fault(self) -> Fault {
        match self {
            Self::Unreachable
            | Self::Slow
            | Self::Busy
            | Self::Overloaded
            | Self::RateLimit
            | Self::Garbled => Fault::Outage,
            Self::Key | Self::Credit | Self::NotFound | Self::Moved | Self::Unsupported | Self::NoTools => {
                Fault::Setup
            }
            Self::Overflow | Self::Empty | Self::Filter | Self::Schema | Self::BadCall => Fault::Prompt,
        }
    }

    fn code(self) -> Option<&'static str> {
        match self {
            Self::Overflow => Some("context_length_exceeded"),
            Self::Credit => Some("insufficient_quota"),
            Self::RateLimit => Some("rate_limit_exceeded"),
            Self::Filter => Some("content_filter"),
            Self::Overloaded => Some("overloaded"),
            _ => None,
        }
    }

    fn remedy(self, server: &Server) -> String {
        let url = &server.url_setting;
        match self {
            Self::Unreachable => format!("check that the server is up, the network, and {url}"),
            Self::Slow => "try again later, or raise the timeout".into(),
            Self::Busy | Self::Overloaded => "try again later".into(),
            Self::RateLimit => "try again later, or lower the concurrency".into(),
            Self::Garbled => format!("try again later, or check {url}"),
            Self::Key => {
                format!("check {} and that it may use this model", server.key_setting)
            }
            Self::Credit => "add credit to the account, or raise its quota".into(),
            Self::NotFound if server.kind == Provider::Ollama => {
                format!("fetch the model with `ollama pull`, or check {url}")
            }
            Self::NotFound => format!("check the model's name and {url}"),
            Self::Moved => format!("redirects are not followed, so give the final address in {url}"),
            Self::Unsupported => "check the model's name and settings".into(),
            Self::Overflow => "shorten the input, or use a larger context".into(),
            Self::Empty => "give the input some text".into(),
            Self::Filter => "reword the input, or use another model".into(),
            Self::Schema => "simplify the schema, or use a model with structured output".into(),
            Self::BadCall => format!("raise the output limit, use another model, or {}", by_schema(server)),
            Self::NoTools => format!("use a model that takes tools, or {}", by_schema(server)),
        }
    }
}

fn by_schema(server: &Server) -> String {
    format!("set `tool_calls = \"schema\"` under `[providers.{}]` in hivewright.toml", server.name)
}

/// What an error body says.
struct ErrorBody {
    message: String,
    /// The message with the error's type and code, in lower case.
    wording: String,
    hint: Option<Duration>,
    code: Option<String>,
}

impl ErrorBody {
    fn read(body: &str) -> Self {
        let json: Value = serde_json::from_str(body).unwrap_or_default();
        let root = json.get(0).unwrap_or(&json);
        let error = root.get("error").filter(|error| !error.is_null()).unwrap_or(root);
        let said = [error, &error["message"], &error["detail"]].into_iter().find_map(Value::as_str);
        // Writing the JSON out again undoes escapes such as `\/`, behind which a key would escape scrubbing.
        let whole = || if json.is_null() { body.to_owned() } else { json.to_string() };
        let message = said.map_or_else(whole, str::to_owned);
        let mut details = error["details"].as_array().into_iter().flatten();
        let hint = details.find_map(|detail| seconds(detail["retryDelay"].as_str()?.strip_suffix('s')?));
        Self {
            wording: format!("{message} {} {}", error["type"], error["code"]).to_lowercase(),
            message,
            hint,
            code: error["code"].as_str().map(|code| one_line(code, LONGEST_QUOTE)),
        }
    }

    fn mentions(&self, phrases: &[&str]) -> bool {
        phrases.iter().any(|phrase| self.wording.contains(phrase))
    }

    /// Responses, and gateways that have already sent their status, report errors with status 200.
    fn cause_despite_success(&self) -> Cause {
        [(OVERFLOW, Cause::Overflow), (NO_CREDIT, Cause::Credit), (FILTER, Cause::Filter)]
            .into_iter()
            .find_map(|(phrases, cause)| self.mentions(phrases).then_some(cause))
            .unwrap_or(Cause::Garbled)
    }

    fn cause(&self, status: u16, request: Option<&Request>) -> Cause {
        let has_tools = request.is_some_and(|request| !request.tools.is_empty());
        let constrained = has_tools || request.is_some_and(|request| request.constraint.is_some());
        match status {
            // This comes first because it quotes the model, whose words could match any other cause.
            400 | 500 if has_tools && self.mentions(BAD_CALL) => Cause::BadCall,
            _ if has_tools && self.mentions(NO_TOOLS) => Cause::NoTools,
            _ if self.mentions(NO_CREDIT) => Cause::Credit,
            300..=399 => Cause::Moved,
            401 | 403 => Cause::Key,
            402 => Cause::Credit,
            404 | 405 => Cause::NotFound,
            408 | 409 => Cause::Busy,
            413 => Cause::Overflow,
            429 => Cause::RateLimit,
            _ if self.mentions(OVERFLOW) => Cause::Overflow,
            500 if constrained && self.mentions(BAD_SCHEMA_AS_500) => Cause::Schema,
            503 | 529 => Cause::Overloaded,
            500.. => Cause::Busy,
            _ if self.mentions(BAD_KEY) => Cause::Key,
            _ if self.mentions(EMPTY) => Cause::Empty,
            _ if self.mentions(FILTER) => Cause::Filter,
            _ if constrained && self.mentions(BAD_SCHEMA) => Cause::Schema,
            _ => Cause::Unsupported,
        }
    }
}

fn header_hint(headers: &HeaderMap) -> Option<Duration> {
    let header = |name: &str| headers.get(name)?.to_str().ok();
    let until = |date: &str| {
        let wait = Timestamp::now().duration_until(DateTimeParser::new().parse_timestamp(date).ok()?);
        // A date in the past gives no hint, so a skewed clock leads to backoff and not to a tight loop.
        Duration::try_from(wait).ok()
    };
    let milliseconds = header("retry-after-ms").and_then(seconds).map(|wait| wait / 1000);
    milliseconds.or_else(|| header("retry-after").and_then(|text| seconds(text).or_else(|| until(text))))
}

fn seconds(text: &str) -> Option<Duration> {
    Duration::try_from_secs_f64(text.trim().parse().ok()?).ok()
}

/// The outer layers only say "error sending request".
fn root_cause(error: &(dyn Error + 'static)) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}
