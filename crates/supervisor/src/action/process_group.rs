//! A process group for a step's command, so that stopping the step stops all that it started.

use std::io;
use std::process::Stdio;

use tokio::process::{Child, Command};

/// Waits for the end of its input, then stops its group. The pause lets a tool such as Terraform free its locks.
const KEEPER: &str = "trap '' TERM; read _; kill -s TERM 0; sleep 5; kill -s KILL 0";

/// The group is stopped when this is dropped, and also when this process ends without dropping it: either closes the
/// keeper's input. A signal sent from here could not cover Ctrl-C or a crash.
pub(super) struct Group {
    keeper: Child,
}

impl Group {
    pub(super) fn start(command: &mut Command) -> io::Result<(Self, Child)> {
        let mut keeper = Command::new("/bin/sh");
        keeper.args(["-c", KEEPER]).env_clear().process_group(0);
        let mut keeper = keeper.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
        let id = keeper.id().ok_or_else(|| io::Error::other("its process group has ended"))?;
        match command.process_group(id.cast_signed()).spawn() {
            Ok(child) => Ok((Self { keeper }, child)),
            Err(error) => keeper.start_kill().and(Err(error)),
        }
    }

    /// Leaves the group running, since a step that ends by itself may have started a service on purpose.
    pub(super) async fn release(mut self) {
        drop(self.keeper.kill().await);
    }
}
