//! The roles: Scout plans, Worker runs skills, Worm proposes changes to them, and Queen decides whether those are proved.

mod error;
mod evolve;
mod gateway;
mod library;
mod memory;
pub mod meta;
mod ordered;
mod purse;
pub mod queen;
mod scout;
mod station;
pub mod telemetry;
mod toolbox;
pub mod unattended;
mod worker;
mod worm;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use error::Error;
pub use gateway::{Answer, Chat, Exchange};
use hivewright_core::Invalid;
use hivewright_core::agent::ToolCalls;
use hivewright_core::budget::Limit;
use hivewright_core::canary::Policy;
use hivewright_core::gate::Rules;
use hivewright_core::skill::{Prompter, Skill};
use hivewright_model::Client;
use hivewright_store::{Store, Version};
pub use library::Library;
pub use memory::Memory;
pub use purse::{ping, today};
pub use scout::{Order, Patrol, patrol};
pub use toolbox::Toolbox;
pub use worker::{Evaluation, deliver};

type Result<T> = std::result::Result<T, Error>;

/// Everything that the roles work with.
pub struct Colony {
    pub store: Store,
    pub models: Models,
    pub budgets: Budgets,
    pub rules: Rules,
    /// The most pairs that one replay adds.
    pub max_pairs: usize,
    pub canary: Policy,
    pub unattended: unattended::Settings,
    pub meta: meta::Settings,
    pub limits: Limits,
    pub toolbox: Toolbox,
    pub library: Library,
    pub analysers: Vec<Arc<dyn Analyser>>,
    pub progress: Arc<dyn Progress>,
    pub memory: Memory,
}

pub struct Models {
    pub scout: Seat,
    pub worker: Seat,
    pub worm: Seat,
    pub meta: Seat,
    pub judge: Seat,
    /// Takes over from the Worker's model in the gateway while that is down.
    pub fallback: Option<Seat>,
    pub connect: Option<Connect>,
}

/// Gives the seat of a model that a skill names as its own.
pub type Connect = Arc<dyn Fn(&str) -> std::result::Result<Seat, Invalid> + Send + Sync>;

impl Models {
    /// One model in every role.
    pub fn all(seat: Seat) -> Self {
        let [scout, worker, worm, meta, judge] = std::array::repeat(seat);
        Self { scout, worker, worm, meta, judge, fallback: None, connect: None }
    }

    /// The model that does a skill's work.
    pub(crate) fn working(&self, skill: &Skill) -> Result<Seat> {
        match skill.model.as_deref().zip(self.connect.as_ref()) {
            Some((name, connect)) => Ok(connect(name)?),
            None => Ok(self.worker.clone()),
        }
    }
}

/// The model that fills a role.
#[derive(Clone)]
pub struct Seat {
    pub client: Arc<Client>,
    /// The longest reply, where a skill sets no limit of its own.
    pub max_output_tokens: u32,
    /// The size of prompt past which a Worker's history is compacted.
    pub context_tokens: usize,
    pub tool_calls: ToolCalls,
}

/// Caps on a Worker. Those on turns and seconds are for each step.
#[derive(Debug, Clone, Copy, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    pub turns: usize,
    pub seconds: u64,
    pub repairs: u32,
}

impl Default for Limits {
    fn default() -> Self {
        Self { turns: 40, seconds: 1800, repairs: 2 }
    }
}

/// Code that reviews each result. Its findings are shown with the task, and Worm reads them beside failures.
pub trait Analyser: Send + Sync {
    /// One sentence for each thing that is wrong.
    fn review(&self, result: &Review<'_>) -> Vec<String>;
}

/// A result, as an [`Analyser`] sees it.
#[non_exhaustive]
pub struct Review<'a> {
    pub skill: &'a str,
    pub goal: &'a str,
    pub output: &'a str,
    /// The files that were made, by path.
    pub files: &'a BTreeMap<String, Vec<u8>>,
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
    /// What a user's task is doing just now.
    fn note(&self, _text: std::fmt::Arguments<'_>) {}
}

impl Progress for () {}

impl Colony {
    /// A colony with the usual rules, no budgets and no bundled skills.
    pub fn new(store: Store, models: Models, toolbox: Toolbox) -> Self {
        Self {
            store,
            models,
            budgets: Budgets::default(),
            rules: Rules::default(),
            max_pairs: 200,
            canary: Policy::default(),
            unattended: unattended::Settings::default(),
            meta: meta::Settings::default(),
            limits: Limits::default(),
            toolbox,
            library: Library::default(),
            analysers: Vec::new(),
            progress: Arc::new(()),
            memory: Memory::default(),
        }
    }

    fn prompter(&self, skill: Skill) -> Prompter {
        let seat = if skill.name == library::PLANNER { &self.models.scout } else { &self.models.worker };
        Prompter::new(skill, seat.max_output_tokens)
    }

    /// A skill's live version, ready to run.
    async fn live(&self, name: &str) -> Result<(Version, Prompter)> {
        let version = self.library.live_version(&self.store, name).await?;
        let skill = self.store.skill(&version.digest).await?;
        Ok((version, self.prompter(skill)))
    }
}
