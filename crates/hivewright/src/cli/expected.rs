//! The flags by which a change names the state that it was made against.

use clap::Args;
use hivewright_core::lifecycle::{CandidateState, Expected};

#[derive(Args, Clone, Copy)]
pub(super) struct IfVersion {
    /// Change nothing unless this is still the live version
    #[arg(long, value_name = "N")]
    if_version: Option<u32>,
}

#[derive(Args, Clone, Copy)]
pub(super) struct IfUnchanged {
    /// Change nothing unless the candidate is still in this state, such as validated
    #[arg(long, value_name = "STATE")]
    if_state: Option<CandidateState>,
    #[command(flatten)]
    version: IfVersion,
}

impl From<IfVersion> for Expected {
    fn from(flags: IfVersion) -> Self {
        Self { state: None, version: flags.if_version }
    }
}

impl From<IfUnchanged> for Expected {
    fn from(flags: IfUnchanged) -> Self {
        Self { state: flags.if_state, ..flags.version.into() }
    }
}
