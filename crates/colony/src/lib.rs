//! The roles: Scout plans, Worker runs skills, Worm proposes changes to them, and Queen decides whether those are proved.
//!
//! [`Colony`] owns what a process has, and hands each part only what it may touch.

mod analyser;
mod budget;
mod colony;
mod error;
pub mod evolution;
mod gateway;
mod library;
pub mod meta;
mod models;
mod ordered;
mod planner;
mod polling;
mod process_lock;
mod progress;
pub mod queen;
mod runnable;
mod scout;
mod settings;
pub mod telemetry;
mod toolbox;
pub mod unattended;
mod versions;
mod worker;
mod worm;

pub use analyser::{Analyser, Review};
pub use budget::{ping, today};
pub use colony::Colony;
pub(crate) use error::Result;
pub use error::{BudgetKind, Error};
pub use gateway::{Answer, Chat, Exchange, Gateway};
pub use library::Library;
pub use models::{Connect, ModelConfig, Models};
pub use progress::Progress;
pub use runnable::Runnable;
pub use scout::{Patrol, Scout, TaskRequest, patrol};
pub use settings::{BudgetLimits, Limits, LoopSettings, ReplaySettings, Settings};
pub use toolbox::Toolbox;
pub use worker::{Eval, Evaluation, Sampler, Worker, deliver};
