//! The command line. Each command returns its result in two forms, and this module prints one of them.

mod allow;
mod approvals;
mod audit;
mod backup;
mod candidate;
mod case_files;
mod case_list;
mod cases;
mod connect;
mod context;
mod curation;
mod demo;
mod distill;
mod doctor;
mod evaluating;
mod evolve;
mod expected;
mod grader;
mod meta;
mod naming;
mod output;
mod patrol;
mod program;
mod prompt;
mod question;
mod reason;
mod report;
mod review;
mod run;
mod samples;
mod server;
mod sharing;
mod skill;
mod task;
mod task_result;
mod terminal;
mod trust;
mod usage;
mod watch;

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use clap::{CommandFactory, Parser, Subcommand};
use hivewright_colony::Error;
use serde_json::json;

use self::context::Context;
use self::output::{Output, Result};
use self::terminal::Terminal;
use crate::config::{Flags, Reach};

/// Runs LLM agents, improves them from feedback, and proves each improvement before it ships.
#[derive(Parser)]
#[command(name = "hivewright", version, after_help = usage::GETTING_STARTED)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    flags: Flags,
    /// Print one JSON value, also when the work fails
    #[arg(long, global = true, help_heading = "Global options")]
    json: bool,
}

#[derive(Subcommand)]
enum Command {
    #[command(flatten)]
    WithContext(Box<ContextCommand>),
    /// Trust this folder's hivewright.toml with the programs, addresses and sandbox settings that it names
    Trust(trust::Trust),
    /// Print a completion script for a shell
    Completions {
        /// The shell to write it for
        shell: clap_complete::Shell,
    },
}

// The commands that open the settings and the store. clap would show a doc comment here as the help's first line.
#[derive(Subcommand)]
enum ContextCommand {
    /// Improve a bundled support-triage skill, prove the gain and promote it
    Demo,
    /// Write a prompt and a spreadsheet to try the other commands on
    Samples {
        /// A new or empty folder
        #[arg(default_value = "samples")]
        dir: PathBuf,
    },
    /// Turn a goal into an answer or into checked files
    Run(Box<run::Run>),
    /// Run the API, the gateway, the dashboard, Workers and the evolution loop
    Serve(server::Serve),
    /// Finish this machine's interrupted tasks
    Resume,
    /// Run the tasks in the queue
    Worker(run::Worker),
    /// Show the queue, with each task's pheromone, by which it is ordered
    Queue,
    /// Find forgotten tasks and clusters of poor results, and recommend tasks
    Patrol(patrol::Arguments),
    /// List the questions that wait for a person
    Approvals,
    /// Answer a question from `approvals` with yes
    Approve(approvals::Decision),
    /// Answer a question from `approvals` with no
    Deny(approvals::Decision),
    /// List, show, trace, cancel and delete tasks
    #[command(subcommand)]
    Task(task::Command),
    /// Rate or correct a task's answer, which makes it a case
    Feedback(task::Rate),
    /// List the unrated tasks whose ratings would teach most
    Review(review::Review),
    /// Add, inspect, share and roll back skills
    #[command(subcommand)]
    Skill(skill::Command),
    /// Add MCP servers, whose tools tasks can then use
    #[command(subcommand)]
    Connect(connect::Command),
    /// Import, list, correct and export a skill's cases
    #[command(subcommand)]
    Cases(cases::Command),
    /// Score a prompt, a skill's folder or a stored skill on cases
    Eval(Box<evaluating::Eval>),
    /// Test whether a new prompt, version or model is better or worse than the old one
    Compare(Box<evaluating::Compare>),
    /// List and show the runs that were kept of a stored skill
    #[command(subcommand)]
    Evals(evaluating::KeptCommand),
    /// Check a judge against people's ratings, and improve its rubric
    #[command(subcommand)]
    Judge(evaluating::JudgeCommand),
    /// Search for a better version and test it on held-out cases
    #[command(alias = "improve")]
    Evolve(evolve::Evolve),
    /// Fit a local student that answers in the model's place, or find a cheaper model, and prove it
    #[command(alias = "distil")]
    Distill(distill::Distill),
    /// Inspect, replay, canary, promote and reject proposed versions
    #[command(subcommand)]
    Candidate(candidate::Command),
    /// Inspect and revise the strategy by which skills are improved
    #[command(subcommand)]
    Meta(meta::Command),
    /// Watch pipelines and scheduled jobs
    #[command(subcommand)]
    Watch(watch::Command),
    /// Show, pause and resume the server's evolution loop
    #[command(subcommand)]
    Loop(server::Loop),
    /// Make, list and revoke tokens for the server
    #[command(subcommand)]
    Token(server::Tokens),
    /// Show who changed what and why
    Audit(audit::Arguments),
    /// Write the whole store to a new file; servers may go on running
    Backup {
        /// A new file
        file: PathBuf,
    },
    /// Fill an empty store, on SQLite or PostgreSQL, from a backup
    Restore {
        /// A file that `backup` wrote
        file: PathBuf,
    },
    /// Check the settings, the store and the models
    Doctor(doctor::Arguments),
}

impl ContextCommand {
    /// Nobody is asked or told about powers that a command does not use: cron mails whatever a job prints.
    fn reach(&self) -> Reach {
        match self {
            Self::Samples { .. }
            | Self::Queue
            | Self::Approvals
            | Self::Audit(_)
            | Self::Backup { .. }
            | Self::Restore { .. } => Reach::Store,
            Self::Watch(command) => command.reach(),
            // Too short a reach would let a power be used unasked, so a new command starts here.
            _ => Reach::Everything,
        }
    }
}

/// Runs the command that the process's arguments name.
pub fn main() -> ExitCode {
    let Arguments { command, flags, json } = match Arguments::try_parse() {
        Ok(arguments) => arguments,
        Err(error) => {
            let error = usage::with_tip(error);
            if error.use_stderr() && std::env::args_os().any(|argument| argument == "--json") {
                terminal::print_json(&json!({ "error": error.render().to_string().trim() }));
            }
            error.exit()
        }
    };
    let result = tokio::runtime::Runtime::new().map_err(|error| Error::Failed(error.to_string())).and_then(
        |runtime| {
            let terminal = runtime.block_on(async { Terminal::start() });
            let result = runtime.block_on(execute(command, flags, terminal.clone()));
            hivewright_colony::Progress::end(&*terminal);
            #[cfg(feature = "otel")]
            crate::traces::flush();
            // A cancelled call may still be loading the built-in model, and there is no reason to wait for it.
            runtime.shutdown_background();
            result
        },
    );
    let output = result.unwrap_or_else(Output::from);
    if json {
        output.print_json();
    } else {
        terminal::print_text(&output.text);
    }
    output.failure.map_or(ExitCode::SUCCESS, |failure| {
        tracing::error!("{failure}");
        ExitCode::from(output.status)
    })
}

async fn execute(command: Command, flags: Flags, terminal: Arc<Terminal>) -> Result<Output> {
    let command = match command {
        Command::Completions { shell } => return Ok(completions(shell)),
        Command::Trust(arguments) => return arguments.run(&flags),
        Command::WithContext(command) => *command,
    };
    let needs_no_store = match &command {
        ContextCommand::Eval(arguments) => arguments.needs_no_store(),
        ContextCommand::Compare(arguments) => arguments.needs_no_store(),
        ContextCommand::Samples { .. } => true,
        _ => false,
    };
    let context = Context::open(flags, command.reach(), terminal, needs_no_store).await;
    let (context, command) = match (context, command) {
        (Err(error), ContextCommand::Watch(command)) => return command.run_without_store(error).await,
        (context, command) => (context?, command),
    };
    let result = match command {
        ContextCommand::Demo => demo::run(&context).await,
        ContextCommand::Samples { dir } => samples::write(&dir),
        ContextCommand::Run(arguments) => arguments.run(&context).await,
        ContextCommand::Serve(arguments) => return arguments.run(&context).await,
        ContextCommand::Loop(command) => command.run(&context).await,
        ContextCommand::Token(command) => command.run(&context).await,
        ContextCommand::Resume => run::resume(&context).await,
        ContextCommand::Worker(arguments) => arguments.run(&context).await,
        ContextCommand::Queue => patrol::queue(&context).await,
        ContextCommand::Patrol(arguments) => arguments.run(&context).await,
        ContextCommand::Approvals => approvals::list(&context).await,
        ContextCommand::Approve(decision) => decision.run(&context, true).await,
        ContextCommand::Deny(decision) => decision.run(&context, false).await,
        ContextCommand::Task(command) => command.run(&context).await,
        ContextCommand::Feedback(arguments) => arguments.run(&context).await,
        ContextCommand::Review(arguments) => arguments.run(&context).await,
        ContextCommand::Skill(command) => command.run(&context).await,
        ContextCommand::Connect(command) => command.run(&context).await,
        ContextCommand::Cases(command) => command.run(&context).await,
        ContextCommand::Eval(arguments) => arguments.run(&context).await,
        ContextCommand::Compare(arguments) => arguments.run(&context).await,
        ContextCommand::Evals(command) => command.run(&context).await,
        ContextCommand::Judge(command) => command.run(&context).await,
        ContextCommand::Evolve(arguments) => arguments.run(&context).await,
        ContextCommand::Distill(arguments) => arguments.run(&context).await,
        ContextCommand::Candidate(command) => command.run(&context).await,
        ContextCommand::Meta(command) => command.run(&context).await,
        ContextCommand::Watch(command) => command.run(&context).await,
        ContextCommand::Audit(arguments) => arguments.run(&context).await,
        ContextCommand::Backup { file } => backup::back_up(&context, &file).await,
        ContextCommand::Restore { file } => backup::restore(&context, &file).await,
        ContextCommand::Doctor(arguments) => arguments.run(&context).await,
    };
    context.store.close().await;
    result
}

pub(crate) fn command() -> clap::Command {
    Arguments::command()
}

fn completions(shell: clap_complete::Shell) -> Output {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command(), "hivewright", &mut script);
    let script = String::from_utf8_lossy(&script);
    Output::new(json!({ "shell": shell.to_string(), "script": script }), script.clone())
}
