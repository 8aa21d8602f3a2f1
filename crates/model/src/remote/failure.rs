//! Turning what went wrong on the wire into a fault, and a message that a person can act on.

use std::{error::Error, fmt::Display, time::Duration};

use hivewright_core::{chat::Request, text::one_line};
use jiff::{Timestamp, fmt::rfc2822::DateTimeParser};
use reqwest::{StatusCode, Url, header::HeaderMap};

use super::cause::Cause;
use super::dialect::prompt::Refusal;
use super::error_body::{ErrorBody, seconds};
use super::server::{Server, shown};
use crate::ModelError;

const LONGEST_QUOTE: usize = 300;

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
    /// The request was not sent.
    Unsent(Refusal),
    /// The provider could not hold the model to the schema.
    OffSchema,
    /// A successful status that turns the request or the account down, for this reason.
    Rejected(String),
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        Self::Unsent(refusal)
    }
}

impl Failure {
    pub(super) fn status(status: StatusCode, headers: &HeaderMap, body: String) -> Self {
        let is_final = headers.get("x-should-retry").is_some_and(|value| value == "false");
        Self::Status { status, hint: header_hint(headers), is_final, body }
    }

    /// The body of an error with which a server may be turning one field down.
    fn objection(&self) -> Option<ErrorBody> {
        let Self::Status { status, body, .. } = self else { return None };
        matches!(status.as_u16(), 400 | 404 | 422 | 500 | 501).then(|| ErrorBody::read(body))
    }

    pub(super) fn refuses_format(&self) -> bool {
        self.objection().is_some_and(|body| body.refuses_format())
    }

    pub(super) fn refuses_stream(&self) -> bool {
        self.objection().is_some_and(|body| body.refuses_stream())
    }

    pub(super) fn is_output_limit(&self) -> bool {
        let (Self::Status { status: StatusCode::BAD_REQUEST, body, .. } | Self::NotAReply(body)) = self
        else {
            return false;
        };
        let body = ErrorBody::read(body);
        body.is_report && body.names(Cause::OutputLimit)
    }

    pub(super) fn explain(self, attempt: &Attempt<'_>) -> ModelError {
        let &Attempt { server, subject, url, request } = attempt;
        let maybe_billed = match &self {
            Self::Transport(error) => !error.is_connect(),
            Self::Status { status, .. } => *status == StatusCode::GATEWAY_TIMEOUT,
            Self::NotAReply(_) | Self::Refused(_) | Self::UnreadableCall(_) | Self::OffSchema => true,
            Self::Unsent(_) | Self::Rejected(_) => false,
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
                let cause = error_body.cause(status.as_u16(), request);
                own_code = error_body.code;
                (cause, format!("answered HTTP {}", status.as_u16()), error_body.message)
            }
            Self::NotAReply(body) => {
                let error_body = ErrorBody::read_despite_success(&body);
                let cause = error_body.cause_despite_success(request);
                own_code = error_body.code;
                (cause, "answered HTTP 200 without a valid reply".into(), error_body.message)
            }
            Self::Refused(reason) => (Cause::Filter, "answered HTTP 200 with a refusal".into(), reason),
            Self::UnreadableCall(reason) => (Cause::BadCall, "wrote a malformed tool call".into(), reason),
            Self::Unsent(Refusal::TooLong { prompt, context }) => {
                let event = format!("has a context of {context} tokens, and the prompt needs about {prompt}");
                (Cause::Overflow, event, String::new())
            }
            Self::Unsent(Refusal::Unsendable(what)) => (
                Cause::Unsendable,
                format!("cannot be given {}", one_line(&what, LONGEST_QUOTE)),
                String::new(),
            ),
            Self::OffSchema => {
                (Cause::Schema, "wrote a reply that does not fit the schema".into(), String::new())
            }
            Self::Rejected(reason) => (Cause::Unsupported, "turned the request down".into(), reason),
        };
        // Scrubbing comes before clipping, which could cut the key in two and leave half of it.
        let quoted = |text: &str| one_line(&server.scrub(text), LONGEST_QUOTE);
        let quote = quoted(&detail);
        let quote = if quote.is_empty() { quote } else { format!(": {}", quote.trim_end_matches('.')) };
        ModelError {
            fault: cause.fault(),
            message: format!("{subject} {}{quote}; {}", server.scrub(&event), remedy(cause, server)),
            retry_after,
            maybe_billed: maybe_billed || matches!(cause, Cause::BadCall | Cause::OutputLimit),
            timed_out: cause == Cause::Slow || matches!(status, Some(408 | 504)),
            is_final,
            status,
            code: cause.code().map(str::to_owned).or(own_code.as_deref().map(quoted)),
            blames_account: matches!(cause, Cause::Key | Cause::Credit),
            is_unsendable: cause == Cause::Unsendable,
        }
    }
}

fn remedy(cause: Cause, server: &Server) -> String {
    let url = &server.url_setting;
    let by_schema =
        format!("set `tool_calls = \"schema\"` under `[providers.{}]` in hivewright.toml", server.name);
    match cause {
        Cause::Unreachable => format!("check that the server is up, the network, and {url}"),
        Cause::Slow => "try again later, or raise the timeout".into(),
        Cause::Busy | Cause::Overloaded => "try again later".into(),
        Cause::RateLimit => "try again later, or lower the concurrency".into(),
        Cause::Garbled => format!("try again later, or check {url}"),
        Cause::Key => format!("check {} and that it may use this model", server.key_setting),
        Cause::Credit => "add credit to the account, or raise its quota".into(),
        Cause::NotFound => format!("{} {url}", server.dialect.profile().missing_model),
        Cause::Moved => format!("redirects are not followed, so give the final address in {url}"),
        Cause::Unsupported => "check the model's name and settings".into(),
        Cause::Unsendable => "leave it out, or use another model".into(),
        Cause::Overflow => "shorten the input, or use a larger context".into(),
        Cause::OutputLimit => "raise the output limit".into(),
        Cause::Empty => "give the input some text".into(),
        Cause::Filter => "reword the input, or use another model".into(),
        Cause::Schema => "simplify the schema, or use a model with structured output".into(),
        Cause::BadCall => format!("raise the output limit, use another model, or {by_schema}"),
        Cause::NoMedia => "use a model that takes a file of this kind and size".into(),
        Cause::NoTools => format!("use a model that takes tools, or {by_schema}"),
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

/// The outer layers only say "error sending request".
fn root_cause(error: &(dyn Error + 'static)) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}
