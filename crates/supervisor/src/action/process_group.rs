//! A process group for a step's command, so that stopping the step stops all that it started.

use std::io;
use std::process::Stdio;

use tokio::process::{Child, Command};

/// Waits for the end of its input, then stops its group. The pause lets a tool such as Terraform free its locks.
const WATCHDOG: &str = "trap '' TERM; read _; kill -s TERM 0; sleep 5; kill -s KILL 0";

/// The group is stopped when this is dropped, and also when this process ends without dropping it: either closes the
/// watchdog's input. A signal sent from here could not cover Ctrl-C or a crash.
pub(super) struct ProcessGroup {
    watchdog: Child,
}

impl ProcessGroup {
    pub(super) fn start(command: &mut Command) -> io::Result<(Self, Child)> {
        let mut watchdog = Command::new("/bin/sh");
        watchdog.args(["-c", WATCHDOG]).env_clear().process_group(0);
        let mut watchdog =
            watchdog.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
        let id = watchdog.id().ok_or_else(|| io::Error::other("its process group has ended"))?;
        match command.process_group(id.cast_signed()).spawn() {
            Ok(child) => Ok((Self { watchdog }, child)),
            Err(error) => watchdog.start_kill().and(Err(error)),
        }
    }

    /// Leaves the group running, since a step that ends by itself may have started a service on purpose.
    pub(super) async fn release(mut self) {
        drop(self.watchdog.kill().await);
    }
}
