//! No process outlives its command. A lock that the process holds shows whether it is alive.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::task::Poll;
use std::time::Duration;

use hivewright_tools::{Sandbox, SandboxMode, SandboxOptions, Workspace};

use crate::{Bench, options};

pub(crate) const VICTIM: &str = "--run-until-killed";
/// Leaves an orphan in a session of its own, and ends when told to.
const DAEMON: &str = "(setsid flock lock sh -c 'touch ready; exec sleep 900' > /dev/null 2>&1 &)
                      until [ -e finish ]; do sleep 0.05; done";

/// The bound only keeps a failure from hanging the run.
async fn eventually(what: &str, holds: impl Fn() -> bool) {
    for _ in 0..6_000 {
        if holds() {
            return;
        }
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    panic!("it never happened that {what}");
}

fn daemon_is_alive(workspace: &Path) -> bool {
    File::open(workspace.join("lock")).unwrap().try_lock().is_err()
}

async fn daemon_starts(workspace: &Path) {
    eventually("the daemon started", || workspace.join("ready").exists()).await;
    assert!(daemon_is_alive(workspace));
}

pub(crate) async fn nothing_survives_the_end_of_the_command(mode: SandboxMode) {
    let bench = Bench::new(options(mode)).await;
    tokio::join!(bench.allows(DAEMON), async {
        daemon_starts(bench.workspace.path()).await;
        bench.workspace.write("finish", b"").unwrap();
    });
    assert!(!daemon_is_alive(bench.workspace.path()));
}

pub(crate) async fn nothing_survives_a_dropped_future(mode: SandboxMode) {
    let bench = Bench::new(options(mode)).await;
    tokio::select! {
        finished = bench.run(DAEMON) => panic!("{finished}"),
        () = daemon_starts(bench.workspace.path()) => {}
    }
    eventually("the daemon ended", || !daemon_is_alive(bench.workspace.path())).await;
}

pub(crate) async fn run_until_killed(mode: SandboxMode, parent: &Path) {
    let workspace = Workspace::create_in(parent).unwrap();
    let sandbox = Sandbox::detect(options(mode)).await.unwrap();
    println!("{}", workspace.path().display());
    panic!("{:?}", sandbox.run(&workspace, DAEMON).await);
}

pub(crate) async fn nothing_survives_when_the_caller_is_killed(mode: SandboxMode) {
    let state = tempfile::tempdir().unwrap();
    let mut caller = Command::new(std::env::current_exe().unwrap());
    caller.args([VICTIM, &mode.to_string()]).arg(state.path()).stdout(Stdio::piped());
    let mut caller = caller.spawn().unwrap();
    let workspace =
        PathBuf::from(BufReader::new(caller.stdout.take().unwrap()).lines().next().unwrap().unwrap());
    daemon_starts(&workspace).await;
    caller.kill().unwrap();
    caller.wait().unwrap();
    eventually("the daemon ended", || !daemon_is_alive(&workspace)).await;
}

pub(crate) async fn command_outlives_the_thread_that_started_it(mode: SandboxMode) {
    let bench = Bench::new(options(mode)).await;
    let mut running = Box::pin(bench.allows(DAEMON));
    let runtime = tokio::runtime::Handle::current();
    std::thread::scope(|scope| {
        scope.spawn(|| {
            runtime.block_on(std::future::poll_fn(|context| {
                Poll::Ready(running.as_mut().poll(context).is_ready())
            }));
            crate::block_on(daemon_starts(bench.workspace.path()));
        });
    });
    bench.workspace.write("finish", b"").unwrap();
    running.await;
}

pub(crate) async fn command_is_stopped_at_the_time_limit(mode: SandboxMode) {
    let bench = Bench::new(SandboxOptions { timeout: Duration::from_millis(300), ..options(mode) }).await;
    let finished = bench.run("trap '' TERM; exec > /dev/null 2>&1; sleep 900").await;
    assert!(finished.timed_out && finished.code.is_none() && !finished.succeeded(), "{finished}");
}
