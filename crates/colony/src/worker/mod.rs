//! Worker: runs a skill, for a user or to be graded.

mod briefing;
mod eval;
mod examiner;
mod files;
mod job;
mod judge;
mod lane;
mod outages;
mod sampling;
mod step;
mod tasks;
mod verify;

pub(crate) use briefing::section;
pub use eval::Evaluation;
pub(crate) use examiner::{Examiner, gradable};
pub use files::deliver;
pub(crate) use job::{Draft, Job};
pub(crate) use lane::Lane;
