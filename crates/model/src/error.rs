//! Why a model call failed, sorted by what the caller should do about it.

use std::time::Duration;

use hivewright_core::budget::Spend;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fault {
    /// The provider is down, busy or slow. Trying again may work, and the failure says nothing about the prompt.
    Outage,
    /// No request will work until a person acts: a wrong key, an unknown model, no credit.
    Setup,
    /// This request is at fault: it is too long, was filtered, or has a constraint that cannot be met.
    Prompt,
}

#[derive(Debug, Clone, thiserror::Error)]
#[error("{message}")]
pub struct ModelError {
    pub fault: Fault,
    pub message: String,
    /// How long the provider asked to be left alone.
    pub retry_after: Option<Duration>,
    /// The provider may have done the work and charged for it, as after a timeout.
    pub maybe_billed: bool,
    pub timed_out: bool,
    /// The provider asked that the request not be sent again.
    pub is_final: bool,
    /// The HTTP status that the provider answered with.
    pub status: Option<u16>,
    /// OpenAI's word for the cause, whatever the provider: `context_length_exceeded`, `insufficient_quota`,
    /// `rate_limit_exceeded`, `content_filter` or `overloaded`. For any other cause, the provider's own code.
    pub code: Option<String>,
    /// The key or the credit is at fault, whatever the status.
    pub blames_account: bool,
    /// Nothing was sent, as an application asked for what this kind of provider cannot be given.
    pub is_unsendable: bool,
}

impl ModelError {
    /// What an attempt that failed so is taken to have used, of what was `reserved` for it.
    pub(crate) fn charge(&self, reserved: Spend) -> Spend {
        if self.maybe_billed {
            return reserved;
        }
        Spend { calls: (!self.is_unsendable).into(), ..Spend::default() }
    }

    pub fn new(fault: Fault, message: impl Into<String>) -> Self {
        Self {
            fault,
            message: message.into(),
            retry_after: None,
            maybe_billed: false,
            timed_out: false,
            is_final: false,
            status: None,
            code: None,
            blames_account: false,
            is_unsendable: false,
        }
    }

    /// Whether the provider objects to the request, rather than being unable to take any.
    pub fn blames_request(&self) -> bool {
        self.fault == Fault::Prompt || matches!(self.status, Some(400 | 422)) && !self.blames_account
    }
}
