//! Worker: runs a version, for a user or to be graded.

mod agent_loop;
mod attachments;
mod attempts;
mod briefing;
mod clock;
mod content;
mod delivery;
mod direct;
mod evaluator;
mod files;
mod grading;
mod in_program;
mod job;
mod outages;
mod planning;
mod rambling;
mod relatives;
mod revision;
mod run;
mod sampling;
mod step_log;
mod student;
mod tasks;
mod tool_call;
mod unrunnable;
mod verify;

pub(crate) use briefing::section;
pub use delivery::deliver;
pub(crate) use delivery::{Delivery, deliver_as_asked};
pub(crate) use evaluator::Evaluator;
pub(crate) use job::{Job, Mode, Responder, Runtime};
pub use sampling::Sampler;
pub use tasks::Worker;
