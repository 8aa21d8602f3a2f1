//! Actions: a runbook carried out for one incident. Each phase is stored before it begins, and each tick goes on
//! from the stored phase.
//!
//! ```text
//! awaiting_approval → ready → running → checking → succeeded
//!                                           └→ rolling_back → rolled_back
//! ```

mod advance;
mod custom;
mod execute;
mod policy;
mod process_group;
mod propose;
mod record;
mod state;

pub use custom::Action;
pub use policy::Impact;
pub use record::Record;
pub use state::{ActionRun, LogLine, Phase};
