//! The roles: Worker runs skills, Worm proposes changes to them, and Queen decides whether those are proved.

mod error;
mod evolve;
mod ordered;
mod purse;
pub mod queen;
mod worker;
mod worm;

use std::sync::Arc;

pub use error::Error;
use hivewright_core::budget::Limit;
use hivewright_core::gate::Rules;
use hivewright_core::skill::{Prompter, Skill};
use hivewright_model::Client;
use hivewright_store::Store;
pub use purse::{ping, today};
pub use worker::Evaluation;
pub use worm::Strategy;

type Result<T> = std::result::Result<T, Error>;

/// Everything that the roles work with.
pub struct Colony {
    pub store: Store,
    pub models: Models,
    pub budgets: Budgets,
    pub rules: Rules,
    /// The most pairs that one replay adds.
    pub max_pairs: usize,
    pub strategy: Strategy,
    pub progress: Arc<dyn Progress>,
}

pub struct Models {
    pub worker: Seat,
    pub worm: Seat,
    pub judge: Seat,
}

/// The model that fills a role.
#[derive(Clone)]
pub struct Seat {
    pub client: Arc<Client>,
    /// The longest reply, where a skill sets no limit of its own.
    pub max_output_tokens: u32,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Budgets {
    pub task: Limit,
    pub evolution: Limit,
    pub day: Limit,
}

/// Shows how far a long job has got. `()` shows nothing.
pub trait Progress: Send + Sync {
    /// A stage of at most `steps` steps begins, and ends the one before it.
    fn begin(&self, _stage: &str, _steps: usize) {}
    fn step(&self) {}
    fn end(&self) {}
}

impl Progress for () {}

impl Colony {
    fn prompter(&self, skill: Skill) -> Prompter {
        Prompter::new(skill, self.models.worker.max_output_tokens)
    }
}
