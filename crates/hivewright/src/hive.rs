//! The library's way in: the same roles and store as the command line, with your own tools and analysers.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use hivewright_colony::{Analyser, Colony, Order, queen};
use hivewright_core::Score;
use hivewright_core::task::{Feedback, Task, TaskStatus};
use hivewright_store::Actor;
use hivewright_tools::Tool;
use indicatif::MultiProgress;

use crate::config::{Config, Flags, person};
use crate::files;

/// Why a call could not be carried out. A task that ran and failed is an [`Outcome`], not an error.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct Error(hivewright_colony::Error);

type Result<T> = std::result::Result<T, Error>;

fn error(cause: impl Into<hivewright_colony::Error>) -> Error {
    Error(cause.into())
}

/// An installation, set up from the environment and `hivewright.toml` as the command is.
pub struct Hive {
    colony: Colony,
    person: Actor,
}

/// A task to run.
#[derive(Debug, Clone)]
pub struct Request {
    order: Order,
    inputs: Vec<PathBuf>,
}

/// How a task ended, or that it waits for a person.
#[derive(Debug, Clone)]
pub struct Outcome(Task);

/// What a round of evolution found.
#[derive(Debug, Clone)]
pub struct Evolution(queen::Report);

impl Hive {
    /// Opens the store and connects the models.
    pub async fn open() -> Result<Self> {
        let config = Config::load(Flags::default()).map_err(error)?;
        let store = config.open_store().await.map_err(error)?;
        Ok(Self {
            colony: config.colony(store, Arc::new(()), &MultiProgress::new()).map_err(error)?,
            person: person(),
        })
    }

    /// Adds a tool, which a skill may use by listing its name in `allowed-tools`. It runs in your process, unsandboxed.
    #[must_use]
    pub fn with_tool(mut self, tool: impl Tool + 'static) -> Self {
        self.colony.toolbox.add(Arc::new(tool));
        self
    }

    /// Adds code that reviews every result.
    #[must_use]
    pub fn with_analyser(mut self, analyser: impl Analyser + 'static) -> Self {
        self.colony.analysers.push(Arc::new(analyser));
        self
    }

    /// Adds a skill folder as version 1, unless the store already has a skill of its name.
    pub async fn add_skill(&self, folder: impl AsRef<Path>) -> Result<()> {
        let (store, loaded) = (&self.colony.store, files::read_skill(folder.as_ref()).map_err(error)?);
        if store.find_live_version(&loaded.skill.name).await.map_err(error)?.is_none() {
            store.add_skill(&loaded.skill, &loaded.blobs, &self.person).await.map_err(error)?;
        }
        Ok(())
    }

    /// Runs a task until it ends or waits for a person.
    pub async fn run(&self, Request { mut order, inputs }: Request) -> Result<Outcome> {
        order.brief.inputs = files::store_inputs(&self.colony.store, &inputs).await.map_err(error)?;
        self.colony.run(order).await.map(Outcome).map_err(error)
    }

    /// Finishes this machine's interrupted tasks, then those in the queue, such as ones that a person has approved.
    pub async fn resume(&self) -> Result<Vec<Outcome>> {
        let mut tasks = self.colony.resume().await.map_err(error)?;
        while let Some(task) = self.colony.work_next().await.map_err(error)? {
            tasks.push(task);
        }
        Ok(tasks.into_iter().map(Outcome).collect())
    }

    /// Rates a task from 0 to 1, perhaps with the right answer, which makes it a case to learn from.
    pub async fn feedback(&self, task: &Outcome, score: f64, expected: Option<&str>) -> Result<()> {
        let feedback = Score::try_from(score)
            .and_then(|score| Feedback::new(Some(score), None, expected))
            .map_err(error)?;
        self.colony.store.add_feedback(&task.0, feedback, &self.person).await.map(drop).map_err(error)
    }

    /// Searches for a better version of a skill, and tests it on held-out cases.
    pub async fn evolve(&self, skill: &str) -> Result<Evolution> {
        self.colony.evolve(skill).await.map(Evolution).map_err(error)
    }

    /// Makes an evolution's candidate live, and returns its version. It fails unless the candidate passed the gate.
    pub async fn promote(&self, evolution: &Evolution) -> Result<u32> {
        let id = evolution
            .0
            .id
            .as_ref()
            .ok_or_else(|| error(hivewright_core::invalid!("the evolution found no candidate")))?;
        Ok(queen::promote(&self.colony.store, id, None, &self.person).await.map_err(error)?.version)
    }
}

impl Request {
    pub fn new(goal: impl Into<String>) -> Self {
        let mut order = Order::default();
        order.brief.goal = goal.into();
        Self { order, inputs: Vec::new() }
    }

    /// Names the skill, instead of letting Scout pick.
    #[must_use]
    pub fn skill(mut self, name: impl Into<String>) -> Self {
        self.order.skill = Some(name.into());
        self
    }

    /// Adds a file, or a folder of them, to work on.
    #[must_use]
    pub fn input(mut self, path: impl Into<PathBuf>) -> Self {
        self.inputs.push(path.into());
        self
    }

    /// Adds a command that must succeed on the result.
    #[must_use]
    pub fn check(mut self, command: impl Into<String>) -> Self {
        self.order.brief.checks.push(command.into());
        self
    }

    /// Writes the files that are made to this folder, overwriting nothing. Without it they stay in the store.
    #[must_use]
    pub fn out(mut self, folder: impl Into<PathBuf>) -> Self {
        self.order.handling.out = Some(folder.into());
        self
    }
}

impl Outcome {
    /// The id that `hivewright task show` takes.
    pub fn id(&self) -> &str {
        self.0.id.as_str()
    }

    pub fn succeeded(&self) -> bool {
        self.0.status == TaskStatus::Succeeded
    }

    /// The model's answer, or nothing if it gave none.
    pub fn output(&self) -> &str {
        self.0.work.output.as_deref().unwrap_or_default()
    }

    /// Why the task failed.
    pub fn error(&self) -> Option<&str> {
        self.0.work.error.as_deref()
    }

    /// The paths of the files that were made.
    pub fn deliverables(&self) -> &[String] {
        &self.0.deliverables
    }

    /// What the analysers said.
    pub fn findings(&self) -> &[String] {
        &self.0.work.findings
    }
}

impl Evolution {
    pub fn passed(&self) -> bool {
        self.0.verdict == Some(hivewright_core::gate::Verdict::Passed)
    }

    /// What the evidence shows, in a sentence or two.
    pub fn summary(&self) -> &str {
        &self.0.summary
    }
}
