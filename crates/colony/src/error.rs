//! Why a role could not finish.

use hivewright_core::Invalid;
use hivewright_core::budget::Limit;
use hivewright_core::canary::Failure;
use hivewright_core::evidence::Graded;
use hivewright_core::lifecycle::Conflict;
use hivewright_core::task::Task;
use hivewright_model::{CallError, Fault, ModelError};
use hivewright_store::StoreError;

pub(crate) type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum BudgetKind {
    Task,
    Evolution,
    Day,
}

/// Its name in the settings file.
impl std::fmt::Display for BudgetKind {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::Task => "task",
            Self::Evolution => "evolution",
            Self::Day => "day",
        })
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The request is at fault, and nothing was done.
    #[error(transparent)]
    Invalid(#[from] Invalid),
    #[error(transparent)]
    Conflict(#[from] Conflict),
    /// The request names something that does not exist.
    #[error(transparent)]
    Missing(Invalid),
    #[error(transparent)]
    Model(#[from] ModelError),
    #[error(
        "the {budget} budget of {ceiling} cannot cover the next call; raise [budget.{budget}] in hivewright.toml, or the --max flag if you gave one"
    )]
    OverBudget {
        budget: BudgetKind,
        ceiling: String,
        /// The call would be refused even if nothing had been spent.
        never_fits: bool,
    },
    #[error(transparent)]
    Store(StoreError),
    #[error("no case could be graded: {0}")]
    Ungraded(String),
    /// The model answered, and its repairs ran out.
    #[error("{0}")]
    ChecksFailed(String),
    /// The task is left as it was.
    #[error("the task cannot go on here: {0}")]
    CannotResume(String),
    #[error("{0}")]
    OutOfTime(String),
    #[error("the task is waiting for a person")]
    Waiting,
    #[error("the server stopped before the reply was complete")]
    Stopped,
    #[error("{0}")]
    Failed(String),
}

impl Error {
    /// The failure of a job in which nothing could be graded.
    pub(crate) fn ungraded<'a>(results: impl IntoIterator<Item = &'a Graded>) -> Self {
        let problem = results
            .into_iter()
            .filter(|graded| graded.score.is_none())
            .find_map(|graded| graded.problem.as_deref());
        Self::Ungraded(problem.unwrap_or("there was none to run").to_owned())
    }

    /// What is held against the version whose `task` ended so. The day's budget is not its doing, and nor is a limit or
    /// a parameter of the caller's, unless a control arm is there to tell.
    pub(crate) fn failure(&self, task: &Task) -> Option<Failure> {
        let is_callers = match self {
            Self::OverBudget { budget: BudgetKind::Day, .. } | Self::Store(_) => return None,
            Self::Model(error) if error.timed_out => return Some(Failure::Timeout),
            Self::Model(error) => error.blames_request() && error.fault != Fault::Prompt,
            Self::OverBudget { .. } => task.handling.budget != Limit::default(),
            other => matches!(other, Self::Invalid(_)),
        };
        (!is_callers || task.origin.canary.is_some()).then_some(Failure::Error)
    }
}

impl From<StoreError> for Error {
    fn from(error: StoreError) -> Self {
        match error {
            StoreError::Invalid(invalid) => Self::Invalid(invalid),
            StoreError::Conflict(conflict) => Self::Conflict(conflict),
            StoreError::Missing(unknown) => Self::Missing(unknown),
            other => Self::Store(other),
        }
    }
}

impl From<CallError> for Error {
    fn from(error: CallError) -> Self {
        match error {
            CallError::Model(error) if error.is_unsendable => Self::Invalid(Invalid(error.message)),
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
