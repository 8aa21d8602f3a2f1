//! Holds each Linux sandbox to its guarantees, as this user and, if that is root, as an ordinary one too.
//!
//! There is no test harness, because this executable must also serve as the sandbox's helper.
#![allow(clippy::unwrap_used)]

mod confinement;
mod lifetime;
mod running;

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::{Command, ExitCode};
use std::time::Duration;

use hivewright_tools::{Finished, Sandbox, SandboxMode, SandboxOptions, Workspace};
use tempfile::TempDir;

const NOBODY: u32 = 65534;

macro_rules! checks {
    ($($check:path),* $(,)?) => { [$((stringify!($check), (|mode| block_on($check(mode))) as fn(SandboxMode))),*] };
}

fn main() -> ExitCode {
    hivewright_tools::run_helper_if_asked();
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    if let [role, mode, parent] = &arguments[..]
        && role == lifetime::VICTIM
    {
        block_on(lifetime::run_until_killed(mode.parse().unwrap(), parent.as_ref()));
    }
    if !cfg!(target_os = "linux") {
        return ExitCode::SUCCESS;
    }
    let scratch = tempfile::tempdir().unwrap();
    let user = scratch.path().metadata().unwrap().uid();
    let filter = arguments.first().filter(|argument| !argument.starts_with('-')).map_or("", String::as_str);
    let passed = run_checks(user, filter) & (user != 0 || run_as_nobody(&scratch, filter));
    if passed { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn run_checks(user: u32, filter: &str) -> bool {
    let checks = checks![
        confinement::files_outside_cannot_be_read,
        confinement::files_outside_cannot_be_changed,
        confinement::read_folder_gives_programs_but_takes_no_changes,
        confinement::read_folder_may_not_hold_the_workspaces,
        confinement::network_is_reached_only_when_granted,
        confinement::unix_sockets_of_the_host_are_never_reached,
        confinement::other_processes_cannot_be_seen_or_touched,
        confinement::root_keeps_no_capability,
        lifetime::nothing_survives_the_end_of_the_command,
        lifetime::nothing_survives_a_dropped_future,
        lifetime::nothing_survives_when_the_caller_is_killed,
        lifetime::command_outlives_the_thread_that_started_it,
        lifetime::command_is_stopped_at_the_time_limit,
        running::command_starts_in_the_workspace_with_a_clean_environment,
        running::everyday_commands_work,
        running::output_keeps_its_head_and_tail,
        running::memory_and_file_size_are_limited,
        running::locked_folders_do_not_outlast_the_workspace,
        running::shell_reports_failure_and_its_reach,
        running::script_arguments_are_never_read_by_a_shell,
        running::unusable_sandbox_is_an_error_with_the_remedy,
    ];
    // A sandbox that is missing fails the run, unless it is left out on purpose.
    let modes = std::env::var("HIVEWRIGHT_TEST_SANDBOXES").unwrap_or_else(|_| "bubblewrap,landlock".into());
    let mut passed = true;
    for mode in modes.split(',').map(|mode| mode.parse().unwrap()) {
        for (name, check) in checks.iter().filter(|(name, _)| name.contains(filter)) {
            let ok = catch_unwind(AssertUnwindSafe(|| check(mode))).is_ok();
            println!("test {name} ({mode}, uid {user}) ... {}", if ok { "ok" } else { "FAILED" });
            passed &= ok;
        }
    }
    passed
}

fn run_as_nobody(scratch: &TempDir, filter: &str) -> bool {
    let copy = scratch.path().join("checks");
    fs::copy(std::env::current_exe().unwrap(), &copy).unwrap();
    for path in [scratch.path(), &copy] {
        fs::set_permissions(path, Permissions::from_mode(0o755)).unwrap();
    }
    let mut checks = Command::new(copy);
    checks.arg(filter).current_dir(scratch).uid(NOBODY).gid(NOBODY).status().unwrap().success()
}

fn block_on<T>(future: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(future)
}

fn options(mode: SandboxMode) -> SandboxOptions {
    let timeout = Duration::from_secs(600);
    let helper = std::env::current_exe().unwrap();
    SandboxOptions { mode, network: false, timeout, memory_mb: 512, read: Vec::new(), helper }
}

/// A sandbox, and a workspace in a state folder of its own.
struct Bench {
    sandbox: Sandbox,
    workspace: Workspace,
    state: TempDir,
}

impl Bench {
    async fn new(options: SandboxOptions) -> Self {
        let state = tempfile::tempdir().unwrap();
        let workspace = Workspace::create_in(state.path()).unwrap();
        Self { sandbox: Sandbox::detect(options).await.unwrap(), workspace, state }
    }

    async fn run(&self, command: &str) -> Finished {
        self.sandbox.run(&self.workspace, command).await.unwrap()
    }

    async fn allows(&self, command: &str) -> String {
        let finished = self.run(command).await;
        assert!(finished.succeeded(), "{command}\n{finished}");
        finished.output
    }

    /// The same command must succeed unconfined, or its failure would prove nothing.
    async fn refuses(&self, command: &str) {
        let finished = self.run(command).await;
        assert!(!finished.succeeded(), "the sandbox allowed: {command}\n{finished}");
        let unconfined = Sandbox::detect(options(SandboxMode::None)).await.unwrap();
        let control = unconfined.run(&self.workspace, command).await.unwrap();
        assert!(control.succeeded(), "the control failed: {command}\n{control}");
    }
}
