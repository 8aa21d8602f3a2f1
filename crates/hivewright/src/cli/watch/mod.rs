//! `watch`. Every command works from the store, beside a server or with none.

mod exec;
mod files;
mod runbook;
mod status;

use clap::Subcommand;
use hivewright_colony::Error;
use hivewright_supervisor::{Error as SupervisorError, Supervisor};
use serde_json::json;

use super::context::Context;
use super::output::{Output, Result, WatchResult};
use crate::config::Reach;

#[derive(Subcommand)]
pub(super) enum Command {
    /// Show how workflows stand, or all that is known of one
    Status(status::Status),
    /// List incidents, or show one with its evidence
    Incidents(status::List),
    /// List actions, or show one with its log
    Actions(status::List),
    /// Answer a question from what is stored, with citations
    Ask {
        #[arg(required = true)]
        question: Vec<String>,
    },
    /// Run a command, and record when it started and how it ended
    Exec(exec::Exec),
    /// Show what a file from another system says, and store nothing
    Inspect(files::Payload),
    /// Store the events in a file from another system
    Ingest(files::Payload),
    /// Score each row of a CSV file of timestamp,value for how unusual it is
    Detect(files::Series),
    /// List, try, run and reset runbooks
    #[command(subcommand)]
    Runbook(runbook::Command),
    /// Withdraw an action that has not begun
    Cancel { action: String },
    /// Do once what a server does every few seconds: announce, diagnose, propose and act
    Tick,
    /// Resolve a workflow's incidents, and expect nothing of it until it is next heard from
    Forget { workflow: String },
}

impl Command {
    pub(super) fn reach(&self) -> Reach {
        if matches!(self, Self::Exec(_)) { Reach::Store } else { Reach::Everything }
    }

    pub(super) async fn run(self, context: &Context) -> Result<Output> {
        self.supervise(context).await.map_err(|error| match error {
            SupervisorError::Invalid(invalid) => Error::Invalid(invalid),
            SupervisorError::Store(error) => Error::Store(error),
            other => Error::Failed(other.to_string()),
        })
    }

    /// A watched job must not depend on its watcher: it runs though the settings or the store are broken.
    pub(super) async fn run_without_store(self, error: Error) -> Result<Output> {
        match self {
            Self::Exec(exec) => Ok(exec.run(Err(error.to_string())).await),
            _ => Err(error),
        }
    }

    async fn supervise(self, context: &Context) -> WatchResult {
        let open = || Supervisor::new(context.store.clone(), context.config.supervisor.clone());
        let current = async || {
            let supervisor = open()?;
            supervisor.refresh().await.map(|()| supervisor)
        };
        match self {
            Self::Status(arguments) => arguments.run(&current().await?).await,
            Self::Incidents(list) => list.incidents(&current().await?).await,
            Self::Actions(list) => list.actions(&open()?).await,
            Self::Cancel { action } => {
                let ended = open()?.cancel(&action, &context.person).await?;
                Ok(Output::new(&ended, status::action(&ended)))
            }
            Self::Ask { question } => ask(&with_model(current().await?, context), &question.join(" ")).await,
            Self::Exec(exec) => Ok(exec.run(open().map_err(|error| error.to_string())).await),
            Self::Inspect(payload) => payload.inspect(),
            Self::Ingest(payload) => payload.ingest(&open()?).await,
            Self::Detect(series) => series.detect(),
            Self::Runbook(command) => command.run(&current().await?, &context.person).await,
            Self::Tick => tick(&with_model(open()?, context)).await,
            Self::Forget { workflow } => {
                open()?.forget(&workflow, &context.person).await?;
                Ok(Output::new(json!({ "forgotten": workflow }), format!("{workflow} is no longer watched.")))
            }
        }
    }
}

/// A model that cannot be set up gives no answers, and the work goes on without them.
fn with_model(supervisor: Supervisor, context: &Context) -> Supervisor {
    let colony = || context.colony().inspect_err(|error| tracing::warn!("no model is used: {error}")).ok();
    context.config.with_model(supervisor, || colony().map(std::sync::Arc::new))
}

async fn tick(supervisor: &Supervisor) -> WatchResult {
    supervisor.tick().await?;
    let unsent = supervisor.report().await?.err();
    Ok(status::overview(supervisor, status::ROWS).await?.failing(unsent))
}

async fn ask(supervisor: &Supervisor, question: &str) -> WatchResult {
    let answer = supervisor.ask(question).await?;
    let mut text = format!("{}\n", answer.answer.trim());
    for citation in &answer.citations {
        // Without a model, the answer is the facts themselves.
        let fact = if answer.task.is_some() { format!(": {}", citation.fact) } else { String::new() };
        text += &format!("\n[{}] {}{fact}", citation.number, citation.record);
    }
    if let Some(task) = &answer.task {
        text += &format!("\n\nRate or correct this answer with `hivewright feedback {task}`.");
    }
    Ok(Output::new(answer, text))
}
