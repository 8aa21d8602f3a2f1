//! The Supervisor: knows the state of workflows, explains what is wrong, and acts only within policy.
//!
//! ```text
//! Source → Event → Workflow → findings → Incident → recommendation → policy → approval → Action
//! ```
//!
//! All of its state is in the store, so any number of processes can share it and none loses anything by stopping.
//! Start with [`Supervisor`], or with `examples/framework.rs`, which plugs in a [`Source`], a [`Detector`], an
//! [`Action`] and a [`Notifier`]. Unlike the `hivewright` crate, this one may change in any release, so pin a
//! revision. `docs/library.md` lists the ways of extending the Supervisor that are stable.

mod action;
mod ask;
mod desk;
pub mod detect;
mod diagnose;
mod duties;
pub mod event;
mod graph;
mod incident;
mod ingest;
mod memory;
mod own_tasks;
mod ping;
mod process;
mod report;
mod runbook;
mod schedule;
mod settings;
pub mod sources;
mod supervisor;
mod turn;
mod vanished;
mod view;
mod workflow;

pub use action::{Action, Impact, LogLine, Phase, Record, Remedy};
pub use ask::{Answer, Citation, Diagnoser};
pub use async_trait::async_trait;
pub use detect::Detector;
pub use diagnose::Diagnosis;
pub use graph::{Graph, Node};
pub use hivewright_core::Invalid;
pub use hivewright_store::Store;
pub use incident::{Advice, Incident, Kind, Notice, Notifier, Recommendation};
pub use jiff::Timestamp;
pub use memory::Admission;
pub use ping::{Ping, Signal};
pub use process::run_to_end;
pub use runbook::{Http, Parameters, Plan, Runbook, Step};
pub use schedule::span;
pub use settings::{Mode, Settings};
pub use sources::Source;
pub use supervisor::{Error, Supervisor};
pub use tokio_util::sync::CancellationToken;
pub use view::{Detail, Overview, RunbookStanding, Standing};
pub use workflow::{Fault, Run, Summary};

type Result<T> = std::result::Result<T, Error>;
