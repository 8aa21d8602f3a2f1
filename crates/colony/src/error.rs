//! Why a role could not finish.

use hivewright_core::Invalid;
use hivewright_core::canary::Failure;
use hivewright_model::{CallError, ModelError};
use hivewright_store::StoreError;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The request is at fault, and nothing was done.
    #[error(transparent)]
    Invalid(#[from] Invalid),
    /// The request names something that does not exist.
    #[error(transparent)]
    Missing(Invalid),
    #[error(transparent)]
    Model(#[from] ModelError),
    #[error(
        "the {budget} budget of {ceiling} cannot cover the next call; raise [budget.{budget}] in hivewright.toml"
    )]
    OverBudget { budget: &'static str, ceiling: String },
    #[error(transparent)]
    Store(StoreError),
    #[error("no case could be graded: {0}")]
    Ungraded(String),
    /// The task is left as it was.
    #[error("the task cannot go on here: {0}")]
    CannotResume(String),
    #[error("the task is waiting for a person")]
    Waiting,
    #[error("{0}")]
    Failed(String),
}

impl Error {
    /// What a canary holds against the version whose task ended so. The day's budget is no version's doing.
    pub(crate) fn failure(&self) -> Option<Failure> {
        match self {
            Self::OverBudget { budget: crate::purse::DAY, .. } | Self::Store(_) => None,
            Self::Model(error) if error.timed_out => Some(Failure::Timeout),
            _ => Some(Failure::Error),
        }
    }
}

impl From<StoreError> for Error {
    fn from(error: StoreError) -> Self {
        match error {
            StoreError::Invalid(invalid) => Self::Invalid(invalid),
            StoreError::Missing(unknown) => Self::Missing(unknown),
            other => Self::Store(other),
        }
    }
}

impl From<CallError> for Error {
    fn from(error: CallError) -> Self {
        match error {
            CallError::Model(error) => Self::Model(error),
            CallError::Ledger(error) => {
                error.downcast().map_or_else(|other| Self::Failed(other.to_string()), |own| *own)
            }
        }
    }
}

impl From<Error> for CallError {
    fn from(error: Error) -> Self {
        Self::Ledger(Box::new(error))
    }
}
