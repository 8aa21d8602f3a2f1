//! The library: the same roles and store as the command line, with your own tools and analysers.
//!
//! Every public type is this module's own and has no public field, so that the inner crates stay free to change.

mod analyser;
mod task;
mod tool;

use std::path::Path;
use std::sync::Arc;

use hivewright_colony::evolution::OnPass;
use hivewright_colony::{Colony, queen};
use hivewright_core::feedback::Feedback;
use hivewright_core::gate::Verdict;
use hivewright_core::lifecycle::Expected;
use hivewright_core::{Score, invalid};
use hivewright_store::Actor;
use indicatif::MultiProgress;

pub use self::analyser::{Analyser, Review};
pub use self::task::{Outcome, Request};
pub use self::tool::{Effect, Tool, ToolError, ToolSpec, Workspace};
use crate::config::{Config, Flags, Reach, person};
use crate::files;

/// Why a call could not be carried out. A task that ran and failed is an [`Outcome`], not an error.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct Error(hivewright_colony::Error);

type Result<T> = std::result::Result<T, Error>;

/// A `From` would make the inner error types public.
fn error(cause: impl Into<hivewright_colony::Error>) -> Error {
    Error(cause.into())
}

/// An installation, set up from the environment and `hivewright.toml` as the command is.
pub struct Hive {
    colony: Colony,
    person: Actor,
}

/// What a round of evolution found.
#[derive(Debug, Clone)]
pub struct Evolution(queen::Report);

impl Hive {
    /// Opens the store, creating it if need be, and connects the models. It needs a Tokio runtime.
    ///
    /// It asks nobody whether to trust a `hivewright.toml` in the current folder. The file is obeyed unless
    /// `hivewright trust --ignore` was run there, and the command's notice is a warning in `tracing`.
    pub async fn open() -> Result<Self> {
        let config = Config::load(Flags::default(), |_, _| Ok(None), Reach::Everything).map_err(error)?;
        let store = config.open_store().await.map_err(error)?;
        let colony = config.colony(store, Arc::new(()), &MultiProgress::new()).map_err(error)?;
        Ok(Self { colony, person: person() })
    }

    /// Adds a tool, which a skill may use by listing its name in `allowed-tools`. It runs in your process, unsandboxed.
    #[must_use]
    pub fn with_tool(mut self, tool: impl Tool + 'static) -> Self {
        self.colony.add_tool(Arc::new(tool::Adapter(tool)));
        self
    }

    /// Adds code that reviews every result.
    #[must_use]
    pub fn with_analyser(mut self, analyser: impl Analyser + 'static) -> Self {
        self.colony.add_analyser(Arc::new(analyser::Adapter(analyser)));
        self
    }

    /// Adds a skill folder as version 1. A stored skill of the same name stays as it is, with all that it has learned.
    pub async fn add_skill(&self, folder: impl AsRef<Path>) -> Result<()> {
        let store = self.colony.store();
        let loaded = files::read_skill(folder.as_ref()).map_err(error)?;
        if !store.is_name_taken(&loaded.skill.name).await.map_err(error)? {
            store.add_skill(&loaded.skill, &loaded.blobs, &self.person).await.map_err(error)?;
        }
        Ok(())
    }

    /// Runs a task until it ends or waits for a person.
    pub async fn run(&self, request: Request) -> Result<Outcome> {
        let request = request.into_task_request(self.colony.store()).await.map_err(error)?;
        self.colony.run(request).await.map(Outcome).map_err(error)
    }

    /// Finishes this machine's interrupted tasks, then those in the queue, such as ones that a person has approved.
    pub async fn resume(&self) -> Result<Vec<Outcome>> {
        let mut tasks = self.colony.worker().resume().await.map_err(error)?;
        while let Some(task) = self.colony.worker().work_next().await.map_err(error)? {
            tasks.push(task);
        }
        Ok(tasks.into_iter().map(Outcome).collect())
    }

    /// Rates the task with this [id](Outcome::id) from 0 to 1, perhaps with the right answer. That makes it a case to
    /// learn from.
    pub async fn feedback(&self, task: &str, score: f64, expected: Option<&str>) -> Result<()> {
        let feedback = Score::try_from(score).and_then(|score| Feedback::new(Some(score), None, expected));
        let store = self.colony.store();
        let feedback = feedback.map_err(error)?;
        let task = store.task(&task.to_owned().into()).await.map_err(error)?;
        store.add_feedback(&task, feedback, &self.person).await.map(drop).map_err(error)
    }

    /// Searches for a better version of a skill, and tests it on held-out cases. It makes nothing live.
    pub async fn evolve(&self, skill: &str) -> Result<Evolution> {
        let outcome = self.colony.evolution().round(skill, OnPass::Report).await.map_err(error)?;
        Ok(Evolution(outcome.report))
    }

    /// Makes an evolution's candidate live, and returns its version. It fails unless the candidate passed the gate.
    pub async fn promote(&self, evolution: &Evolution) -> Result<u32> {
        let id =
            evolution.0.id.as_ref().ok_or_else(|| error(invalid!("the evolution found no candidate")))?;
        Ok(self
            .colony
            .queen()
            .promote(id, None, Expected::default(), &self.person)
            .await
            .map_err(error)?
            .version)
    }
}

impl std::fmt::Debug for Hive {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Hive").finish_non_exhaustive()
    }
}

impl Evolution {
    /// Whether a candidate was proved on held-out cases, so that [`Hive::promote`] will take it.
    pub fn passed(&self) -> bool {
        self.0.verdict == Some(Verdict::Passed)
    }

    /// What the evidence shows, in a sentence or two.
    pub fn summary(&self) -> &str {
        &self.0.summary
    }
}
