//! Why the Supervisor could not do what was asked.

use hivewright_core::Invalid;
use hivewright_store::StoreError;

pub(crate) type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The request is at fault, and nothing was done.
    #[error(transparent)]
    Invalid(#[from] Invalid),
    /// Nothing was done, and the same request will succeed later. Over HTTP this is 429.
    #[error("the Supervisor is taking in all that its memory budget allows; try again shortly")]
    Overloaded,
    #[error("the payload is over the limit of {} KiB; raise supervisor.memory_mb", .0 / 1024)]
    TooLarge(usize),
    #[error(transparent)]
    Store(StoreError),
}

impl From<StoreError> for Error {
    fn from(error: StoreError) -> Self {
        match error {
            StoreError::Invalid(invalid) => Self::Invalid(invalid),
            other => Self::Store(other),
        }
    }
}
