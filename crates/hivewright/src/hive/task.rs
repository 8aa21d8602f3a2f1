//! A task as a program asks for it, and as it comes back.

use std::path::PathBuf;

use hivewright_colony::{Error, TaskRequest};
use hivewright_core::invalid;
use hivewright_core::task::{Task, TaskStatus};
use hivewright_store::Store;

use crate::files;

/// A task to run.
#[derive(Debug, Clone)]
pub struct Request {
    task: TaskRequest,
    inputs: Vec<PathBuf>,
}

/// How a task ended, or that it waits for a person.
#[derive(Debug, Clone)]
pub struct Outcome(pub(super) Task);

impl Request {
    /// A task with this goal, which for a skill with no tools is the user's message.
    pub fn new(goal: impl Into<String>) -> Self {
        let mut task = TaskRequest::default();
        task.brief.input.text = goal.into();
        Self { task, inputs: Vec::new() }
    }

    /// Names the skill, instead of letting Scout pick.
    #[must_use]
    pub fn skill(mut self, name: impl Into<String>) -> Self {
        self.task.skill = Some(name.into());
        self
    }

    /// Gives `{{name}}` in the skill's instructions a value. With variables, the goal may be empty.
    #[must_use]
    pub fn var(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.task.brief.input.variables.insert(name.into(), value.into());
        self
    }

    /// Adds a file, or a folder of them, to work on. They are copied, and never changed.
    #[must_use]
    pub fn input(mut self, path: impl Into<PathBuf>) -> Self {
        self.inputs.push(path.into());
        self
    }

    /// Adds a command that must succeed on the result. It runs in the sandbox.
    #[must_use]
    pub fn check(mut self, command: impl Into<String>) -> Self {
        self.task.brief.requirements.checks.push(command.into());
        self
    }

    /// Writes the files that are made to this folder, overwriting nothing. Without it they stay in the store.
    #[must_use]
    pub fn out(mut self, folder: impl Into<PathBuf>) -> Self {
        self.task.handling.out = Some(folder.into());
        self
    }

    pub(super) async fn into_task_request(self, store: &Store) -> Result<TaskRequest, Error> {
        let Self { mut task, inputs } = self;
        // A process with another working folder may finish the task.
        let out = task.handling.out.map(std::path::absolute).transpose();
        task.handling.out = out.map_err(|error| invalid!("the folder for the task's files: {error}"))?;
        task.brief.input.files = files::store_inputs(store, &inputs).await?;
        Ok(task)
    }
}

impl Outcome {
    /// The id that [`Hive::feedback`](crate::Hive::feedback) and `hivewright task show` take.
    pub fn id(&self) -> &str {
        self.0.id.as_str()
    }

    /// Whether the model finished and every check passed.
    pub fn succeeded(&self) -> bool {
        self.0.status == TaskStatus::Succeeded
    }

    /// Whether it waits for a person. After `hivewright approve ID --queue`, [`Hive::resume`](crate::Hive::resume)
    /// goes on with it.
    pub fn awaits_approval(&self) -> bool {
        self.0.status == TaskStatus::AwaitingApproval
    }

    /// The model's answer, or nothing if it gave none.
    pub fn output(&self) -> &str {
        self.0.work.output.as_deref().unwrap_or_default()
    }

    /// Why a success may not be one: what was denied, what could not be checked, and what was not met.
    pub fn caveats(&self) -> &[String] {
        &self.0.work.caveats
    }

    /// Why the task failed, if it did.
    pub fn error(&self) -> Option<&str> {
        self.0.work.error.as_deref()
    }

    /// Where the files that were made are: under [`Request::out`], or else by their paths in the workspace.
    pub fn deliverables(&self) -> &[String] {
        &self.0.deliverables
    }

    /// What the analysers said.
    pub fn findings(&self) -> &[String] {
        &self.0.work.findings
    }
}
