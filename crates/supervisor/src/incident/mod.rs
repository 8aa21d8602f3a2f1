//! Incidents: one for each kind of trouble that a workflow has, for as long as it has it.

mod advise;
mod announce;
mod group;
mod notice;
mod state;
mod storage;
mod triage;

pub use notice::{Notice, Notifier};
pub(crate) use state::under_causes;
pub use state::{Advice, Incident, Recommendation};
