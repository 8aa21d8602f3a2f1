//! A command's result, as JSON and as text, with its exit status.

use hivewright_colony::Error;
use serde::Serialize;
use serde_json::{Value, json};

pub(super) type Result<T> = std::result::Result<T, Error>;
/// The result of a `watch` command, which fails with the Supervisor's errors.
pub(super) type WatchResult = std::result::Result<Output, hivewright_supervisor::Error>;

const FAILED: u8 = 1;
const BAD_INPUT: u8 = 2;
const BELOW_STANDARD: u8 = 3;

/// What a command has to say.
pub(super) struct Output {
    pub(super) json: Value,
    pub(super) text: String,
    /// The work was done but failed, for this reason.
    pub(super) failure: Option<String>,
    /// The exit status that goes with a failure.
    pub(super) status: u8,
}

impl Output {
    pub(super) fn new(value: impl Serialize, text: impl Into<String>) -> Self {
        Self { json: json!(value), text: text.into(), failure: None, status: FAILED }
    }

    pub(super) fn failing(self, failure: Option<String>) -> Self {
        Self { failure, ..self }
    }

    /// The work was done, and the quality that was asked for was not reached.
    pub(super) fn falling_short(self, failure: Option<String>) -> Self {
        Self { failure, status: BELOW_STANDARD, ..self }
    }
}

impl From<Error> for Output {
    fn from(error: Error) -> Self {
        Self {
            status: if matches!(error, Error::Invalid(_) | Error::Missing(_) | Error::Conflict(_)) {
                BAD_INPUT
            } else {
                FAILED
            },
            ..Self::new(json!({ "error": error.to_string() }), "").failing(Some(error.to_string()))
        }
    }
}
