//! The roles: Scout plans, Worker runs skills, Worm proposes changes to them, and Queen decides whether those are proved.
//!
//! [`Colony`] owns what a process has, and hands each part only what it may touch.

mod analyser;
mod blocking;
mod budget;
mod colony;
mod distillation;
mod encoders;
mod encoding;
mod error;
mod evaluation;
pub mod evolution;
mod gateway;
mod judge_standing;
mod library;
mod media;
pub mod meta;
mod models;
mod ordered;
mod planner;
mod polling;
mod process_lock;
mod program;
mod progress;
pub mod queen;
mod refits;
mod reply_cache;
mod runnable;
mod scout;
mod settings;
mod task_log;
pub mod telemetry;
mod toolbox;
pub mod unattended;
mod versions;
mod worker;
mod worm;

pub use analyser::{Analyser, Review};
pub use budget::{ping, today};
pub use colony::Colony;
pub use distillation::{Auditor, StudentStatus, Teacher, live_student};
pub use encoders::{ConnectEncoder, Encoders};
pub(crate) use error::Result;
pub use error::{BudgetKind, Error};
pub use evaluation::{Disagreement, Eval, EvalOptions, JudgeCheck, Sample, Side, kept_evaluation};
pub use gateway::{Answer, Chat, Exchange, Gateway, Reservation};
pub use library::Library;
pub use models::{Connect, ModelConfig, Models};
pub use program::{Program, ProgramCall, Programs};
pub use progress::Progress;
pub use reply_cache::ReplyCache;
pub use runnable::Runnable;
pub use scout::{Patrol, Scout, TaskRequest, patrol};
pub use settings::{BudgetLimits, Limits, LoopSettings, ReplaySettings, Settings};
pub use toolbox::Toolbox;
pub use worker::{Sampler, Worker, deliver};
