//! All of Hivewright's state, with one code path for SQLite and PostgreSQL.
//!
//! Each method that changes something is one transaction, which includes its audit row. Those that may change very many
//! rows take several (`batches.rs`).

mod allowance;
mod answers;
mod approvals;
mod audit;
mod audits;
mod availability;
mod batches;
mod blobs;
mod browse;
mod canaries;
mod candidates;
mod case_rows;
mod case_writes;
mod cases;
mod connection;
mod curation;
mod encoding;
mod episodes;
mod evaluations;
mod evolutions;
mod feedback;
mod feedback_effects;
mod feedback_undo;
mod first_release;
mod forgotten;
mod format;
mod groups;
mod importing;
mod imports;
mod jobs;
mod judge_checks;
mod leases;
mod lists;
mod measures;
mod migrations;
mod naming;
mod offers;
mod open;
mod operations;
mod outbox;
mod page;
mod process_state;
mod promotion;
mod rates;
mod receipts;
mod recorded;
mod recorder;
mod records;
mod removal;
mod renewal;
mod replays;
mod requests;
mod retention;
mod retractions;
mod rollouts;
mod round_locks;
mod routes;
mod routing;
mod samples;
mod sessions;
mod shares;
mod signals;
mod skills;
mod spend;
mod sql;
pub mod strategies;
mod students;
mod tallies;
mod tasks;
mod tokens;
mod trajectories;
mod transfer;
mod turns;
mod unattended;
mod upstreams;
pub mod watch;

pub use approvals::{Approval, ApprovalRequest, ApprovalState, Question};
pub use audit::{Actor, AuditEntry, NO_REASON, Verification};
pub use audits::{Audit, Served, StudentTraffic};
pub use availability::Access;
pub use browse::{CaseCounts, Timed};
pub use candidates::{Candidate, Decision};
pub use connection::Store;
pub use curation::{Edited, Removed};
pub use episodes::RatedEpisode;
pub use evaluations::KeptRun;
pub use evolutions::Evolution;
pub use feedback_undo::UndoneCase;
use hivewright_core::Invalid;
use hivewright_core::lifecycle::Conflict;
pub use importing::Imported;
pub use jobs::{Claim, Job};
pub use leases::Lease;
pub use lists::{ListQuery, Listing};
pub use measures::{Measure, Measurement};
pub use offers::{Offer, Peer};
pub use operations::{Operation, OperationKind, Stage};
pub use outbox::Delivery;
pub use page::{Cursor, Page};
pub use promotion::Warrant;
pub use receipts::Receipt;
pub use recorded::RecordedAnswer;
pub use recorder::{JournalState, Recorder};
pub use records::{Role, Standing, Token, Version};
pub use replays::Replay;
pub use requests::Unrated;
pub use retention::Forgotten;
pub use rollouts::{Incident, Progress, Rollout};
pub use routes::{CanaryRoute, Route, Routes};
pub use samples::Agreement;
pub use spend::{Account, JournalKey};
pub use students::{StudentRecord, Withdrawal};
pub use tallies::{DayTally, TrailMark};
pub use tasks::TaskFilter;
pub use trajectories::Steps;
pub use transfer::Contents;
pub use unattended::LastRound;

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    /// The request breaks a rule.
    #[error(transparent)]
    Invalid(#[from] Invalid),
    #[error(transparent)]
    Conflict(#[from] Conflict),
    /// The request names something that does not exist.
    #[error(transparent)]
    Missing(Invalid),
    #[error("the store failed: {0}")]
    Database(String),
    #[error("the store holds a record that cannot be read: {0}")]
    Record(#[from] serde_json::Error),
    #[error("the work was cancelled, or another process has taken it over")]
    ClaimLapsed,
    #[error("{0}")]
    Unusable(String),
}

type Result<T> = std::result::Result<T, StoreError>;
