//! A command's result, as JSON and as text, with its exit status.

use hivewright_colony::Error;
use serde::Serialize;
use serde_json::{Value, json};

use super::terminal::print_json;

pub(super) type Result<T> = std::result::Result<T, Error>;
/// The result of a `watch` command, which fails with the Supervisor's errors.
pub(super) type WatchResult = std::result::Result<Output, hivewright_supervisor::Error>;

const FAILED: u8 = 1;
const BAD_INPUT: u8 = 2;
const BELOW_STANDARD: u8 = 3;

/// What a command has to say.
pub(super) struct Output {
    pub(super) json: Value,
    /// Prints in place of `json`.
    pub(super) large: Option<Box<dyn Fn()>>,
    pub(super) text: String,
    /// The work was done but failed, for this reason.
    pub(super) failure: Option<String>,
    /// The exit status that goes with a failure.
    pub(super) status: u8,
}

impl Output {
    pub(super) fn new(value: impl Serialize, text: impl Into<String>) -> Self {
        Self { json: json!(value), large: None, text: text.into(), failure: None, status: FAILED }
    }

    /// For a value with a part for every case. It is printed as it is written, since its tree would be several times
    /// its size.
    pub(super) fn large(value: impl Serialize + 'static, text: String) -> Self {
        Self { large: Some(Box::new(move || print_json(&value))), ..Self::new((), text) }
    }

    pub(super) fn print_json(&self) {
        self.large.as_ref().map_or_else(|| print_json(&self.json), |print| print());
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
