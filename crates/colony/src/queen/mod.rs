//! Queen: replays a candidate beside the live version, canaries it, reports the evidence, and lets only proof promote.

mod answers;
mod canary;
mod decisions;
mod draw;
mod monitor;
mod replay;
mod report;
mod serving;
mod sharing;
mod student;
mod summary;
mod trial;
mod warrant;

pub use answers::Answered;
pub use decisions::Queen;
pub use monitor::CanaryMonitor;
pub use replay::Replayer;
pub use report::{Arm, Evidence, Report};
pub use serving::{ServedVersion, ServingModels};
pub use sharing::ReplayHelper;
pub(crate) use sharing::{pair_slots, peer};
pub use student::StudentReport;
pub(crate) use trial::proved_gain;
