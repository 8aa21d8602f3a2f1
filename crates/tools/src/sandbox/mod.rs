//! Running commands that may touch only their workspace.
//!
//! Each command gets a helper process, this executable started again, which confines it and ends all that it
//! started. This file chooses the confinement and speaks to the helper.

#[cfg(target_os = "linux")]
mod attributes;
#[cfg(target_os = "linux")]
mod bubblewrap;
#[cfg(target_os = "linux")]
mod descendants;
mod errno;
mod helper;
#[cfg(target_os = "linux")]
mod landlock;
mod options;
mod output;
mod plan;
mod program;
mod seatbelt;
#[cfg(target_os = "linux")]
mod seccomp;

use std::io;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use hivewright_core::text::one_line;
use hivewright_core::{Invalid, invalid};
use tokio::process::{Child, Command};
use tokio::time::timeout;

use crate::{ToolError, Workspace};
pub use helper::run_helper_if_asked;
pub use options::{SandboxMode, SandboxOptions};
pub use output::Finished;
use output::{Capture, Ending};
use plan::{Confinement, Order, Plan};
pub use program::{OwnProgram, ProgramEnding};

/// For a trial command, and for a helper to clear up. It is long, as a busy machine is not a broken one.
const HELPER_TIMEOUT: Duration = Duration::from_secs(30);
const PROBE: &str = "sandbox-ready";

/// A way to run commands that has been seen to work on this machine.
#[derive(Debug)]
pub struct Sandbox {
    options: SandboxOptions,
    confinement: Confinement,
    readable: Vec<PathBuf>,
}

impl Sandbox {
    /// Finds the first confinement that `options` allow and in which a trial command runs.
    pub async fn detect(options: SandboxOptions) -> Result<Self, Invalid> {
        let options = options.checked()?;
        let mut failures = Vec::new();
        for mode in options.mode.candidates() {
            match Self::try_mode(mode, options.clone()).await {
                Ok(sandbox) => return Ok(sandbox),
                Err(error) => failures.push(format!("{mode}: {}", one_line(&error.0, 300))),
            }
        }
        let failures = failures.join("; ");
        if options.mode == SandboxMode::None {
            return Err(invalid!("commands cannot be run ({failures})"));
        }
        Err(invalid!(
            "no sandbox can be enforced ({failures}); install bubblewrap and allow user namespaces, or use \
             Linux 6.12 or later with Landlock, or let commands run unconfined with mode = \"none\" under \
             [sandbox] in hivewright.toml"
        ))
    }

    async fn try_mode(mode: SandboxMode, options: SandboxOptions) -> Result<Self, ToolError> {
        let readable = plan::system_paths().into_iter().chain(options.read.clone()).collect();
        let sandbox = Self { confinement: Confinement::of(mode)?, readable, options };
        let workspace = Workspace::create_in(&std::env::temp_dir())
            .map_err(|error| ToolError(format!("cannot make a temporary folder: {error}; set TMPDIR")))?;
        let command = format!("echo {PROBE} > probe && chmod +x probe && cat probe");
        let finished = sandbox.execute(&workspace, &shell_words(&command), HELPER_TIMEOUT).await?;
        if finished.succeeded() && finished.output.lines().any(|line| line == PROBE) {
            Ok(sandbox)
        } else {
            Err(ToolError(format!("a trial command failed with {finished}")))
        }
    }

    /// What is in force, in one line.
    pub fn describe(&self) -> String {
        let SandboxOptions { network, timeout, memory_mb, read, .. } = &self.options;
        let limits = format!("{timeout:?} and {memory_mb} MiB a command");
        let name = match self.confinement {
            Confinement::Bubblewrap(_) => "bubblewrap and seccomp",
            Confinement::Landlock => "Landlock and seccomp",
            Confinement::Seatbelt => "Seatbelt (untested)",
            Confinement::None => {
                return format!("none: commands reach all your files and the network; {limits}");
            }
        };
        let network = if *network { "network allowed" } else { "no network" };
        let read: String = read.iter().map(|folder| format!(", {}", folder.display())).collect();
        format!("{name}: {network}; writes the workspace; also reads system folders{read}; {limits}")
    }

    /// Whether a command can change nothing but its workspace.
    pub(crate) fn is_contained(&self) -> bool {
        self.confinement != Confinement::None && !self.options.network
    }

    /// Runs a shell command to its end. Dropping the future ends the command and all that it started.
    pub async fn run(&self, workspace: &Workspace, command: &str) -> Result<Finished, ToolError> {
        self.run_within(workspace, command, None).await
    }

    /// The same, with less time than a command usually has.
    pub async fn run_within(
        &self,
        workspace: &Workspace,
        command: &str,
        limit: Option<Duration>,
    ) -> Result<Finished, ToolError> {
        self.run_program(workspace, &shell_words(command), limit).await
    }

    /// Runs a program with arguments that no shell reads.
    pub(crate) async fn run_program(
        &self,
        workspace: &Workspace,
        words: &[String],
        limit: Option<Duration>,
    ) -> Result<Finished, ToolError> {
        if self.confinement != Confinement::None
            && let Some(folder) = self.readable.iter().find(|folder| workspace.path().starts_with(folder))
        {
            return Err(ToolError(format!(
                "commands may read {}, which holds the workspaces of other tasks; move the state folder out \
                 of it, or narrow `read` under [sandbox] in hivewright.toml",
                folder.display()
            )));
        }
        self.execute(workspace, words, self.options.timeout.min(limit.unwrap_or(Duration::MAX))).await
    }

    async fn execute(
        &self,
        workspace: &Workspace,
        words: &[String],
        limit: Duration,
    ) -> Result<Finished, ToolError> {
        let failed = |error: io::Error| ToolError(format!("cannot run the command: {error}"));
        let mut helper = self.start_helper(workspace, words).map_err(failed)?;
        // The helper ends everything when this pipe closes, as it does however this future or process ends.
        // PDEATHSIG would not do: it follows the spawning thread, which a runtime may retire at any time.
        let lifeline = helper.stdin.take();
        let mut capture = Capture::default();
        let ending = match helper.stdout.take() {
            Some(output) => timeout(limit, capture.drain(output)).await.unwrap_or(Ok(Ending::TimedOut)),
            None => Ok(Ending::Exited),
        };
        drop(lifeline);
        let ended = timeout(HELPER_TIMEOUT, helper.wait_with_output()).await;
        let ended =
            ended.unwrap_or_else(|_| Err(io::Error::other("its processes would not end"))).map_err(failed)?;
        // The command writes both its streams to the helper's stdout, so stderr is the helper's own.
        if !ended.stderr.is_empty() {
            return Err(ToolError(one_line(&String::from_utf8_lossy(&ended.stderr), 1_000)));
        }
        Ok(capture.finish(ending.map_err(failed)?, ended.status.code()))
    }

    fn start_helper(&self, workspace: &Workspace, words: &[String]) -> io::Result<Child> {
        workspace.unlock()?;
        let plan = Plan {
            confinement: self.confinement.clone(),
            network: self.options.network,
            memory_bytes: self.options.memory_mb.saturating_mul(1 << 20),
            readable: self.readable.clone(),
            workspace: workspace.path().to_owned(),
            home: workspace.home(),
            temp: workspace.temp(),
        };
        let search_path = plan::search_path(&self.options.read).map_err(io::Error::other)?;
        Command::new(&self.options.helper)
            .current_dir(&plan.workspace)
            .env_clear()
            .env("PATH", search_path)
            .envs([("HOME", &plan.home), ("TMPDIR", &plan.temp)])
            // Git gives up when it can see /etc/gitconfig but not read it.
            .envs([("LANG", "C.UTF-8"), ("PYTHONDONTWRITEBYTECODE", "1"), ("GIT_CONFIG_NOSYSTEM", "1")])
            .args([helper::FLAG, &serde_json::to_string(&Order::Confined(plan))?])
            .args(words)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
    }
}

/// Models write for bash, so it is preferred.
pub(crate) fn shell() -> &'static str {
    if Path::new("/bin/bash").exists() { "/bin/bash" } else { "/bin/sh" }
}

fn shell_words(command: &str) -> [String; 4] {
    [shell(), "-c", "--", command].map(str::to_owned)
}
