//! All of Hivewright's state, with one code path for SQLite and PostgreSQL.
//!
//! Each method that changes something is one transaction, which includes its audit row.

mod approvals;
mod audit;
mod blobs;
mod candidates;
mod cases;
mod connection;
mod evolutions;
mod jobs;
mod replays;
mod reviews;
mod row;
mod skills;
mod spend;
pub mod strategies;
mod tasks;
pub mod watch;

pub use approvals::{Approval, Question};
pub use audit::{Actor, AuditEntry, Verification};
pub use candidates::{Candidate, Warrant};
pub use cases::Imported;
pub use connection::Store;
pub use evolutions::Evolution;
use hivewright_core::Invalid;
pub use jobs::{Claim, Job};
pub use replays::Replay;
pub use reviews::{Ask, Review, ReviewKind, ReviewState};
pub use skills::{Standing, Version};
pub use spend::{Account, JournalKey, Overdraft};

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    /// The request names something that does not exist, or that is in the wrong state.
    #[error(transparent)]
    Invalid(#[from] Invalid),
    #[error("the store failed: {0}")]
    Database(#[from] sqlx::Error),
    #[error("the store holds a record that cannot be read: {0}")]
    Record(#[from] serde_json::Error),
    #[error("the task was cancelled, or another process has taken it over")]
    ClaimLapsed,
    #[error("{0}")]
    Unusable(String),
}

type Result<T> = std::result::Result<T, StoreError>;
