//! Actions: a runbook carried out for one incident. Each phase is stored before it begins, and each tick goes on
//! from the stored phase.
//!
//! ```text
//! awaiting_approval → ready → running → checking → succeeded
//!                                           └→ rolling_back → rolled_back
//! ```

mod advance;
mod execute;
mod group;
mod policy;
mod propose;
mod record;

use async_trait::async_trait;
use hivewright_core::ApprovalId;
use hivewright_store::watch::{Entry, Heading};
use jiff::Timestamp;
pub use policy::Impact;
pub use record::Record;
use serde::{Deserialize, Serialize};

use crate::{Parameters, Plan};

/// Your own code as a step of a runbook, which names it with `run.action = "NAME"`. It is subject to the same
/// policy, timeout, caps and audit as a command.
#[async_trait]
pub trait Action: Send + Sync {
    fn name(&self) -> &str;

    /// Either way, the text says what happened.
    async fn run(&self, parameters: &Parameters) -> Result<String, String>;
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    AwaitingApproval,
    /// Allowed, and perhaps waiting for room under its rate cap.
    Ready,
    Running,
    Checking,
    RollingBack,
    Succeeded,
    Failed,
    RolledBack,
    /// It timed out or its process ended, so it may or may not have taken effect. It is never repeated.
    OutcomeUnknown,
    Denied,
    /// It never ran: its approval expired, or events overtook it.
    Withdrawn,
}

/// One action, from its proposal to its end.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Remedy {
    pub id: String,
    pub incident: String,
    pub workflow: String,
    pub plan: Plan,
    pub impact: Impact,
    pub phase: Phase,
    /// What `hivewright approve` takes.
    pub approval: Option<ApprovalId>,
    /// The Supervisor began it unasked.
    pub is_automatic: bool,
    /// When the phase runs out.
    pub until: Option<Timestamp>,
    pub log: Vec<LogLine>,
    pub updated_at: Timestamp,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct LogLine {
    pub at: Timestamp,
    pub phase: Phase,
    pub text: String,
}

impl Phase {
    pub fn is_open(self) -> bool {
        self <= Self::RollingBack
    }
}

impl Entry for Remedy {
    const KIND: &'static str = "action";

    fn heading(&self) -> Heading<'_> {
        Heading {
            id: &self.id,
            workflow: &self.workflow,
            is_open: self.phase.is_open(),
            updated_at: self.updated_at,
        }
    }
}
