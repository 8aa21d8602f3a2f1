//! Starts a stdio server, and keeps the last of what it writes to stderr.

use std::process::Stdio;
use std::time::Duration;

use hivewright_core::{Invalid, invalid};
use rmcp::transport::TokioChildProcess;
use tokio::io::AsyncReadExt;
use tokio::process::{ChildStderr, Command};
use tokio::sync::watch;

use super::secrets::Secrets;

/// All that a server inherits, besides `LC_*`. Provider keys are kept out by not being listed.
const INHERITED: [&str; 4] = ["PATH", "HOME", "LANG", "LANGUAGE"];
/// More is kept than shown, so that a secret is still whole when it is looked for.
const KEPT_BYTES: usize = 16 << 10;
const SHOWN_BYTES: usize = 2000;

pub(super) fn start(
    program: &str,
    args: &[String],
    env: &[(String, String)],
) -> Result<(TokioChildProcess, Stderr), Invalid> {
    let inherited = std::env::vars_os().filter(|(name, _)| {
        name.to_str().is_some_and(|name| INHERITED.contains(&name) || name.starts_with("LC_"))
    });
    let mut command = Command::new(program);
    command.args(args).env_clear().envs(inherited).envs(env.iter().cloned());
    // rmcp stops the server from a task, which never runs if the runtime is shutting down.
    command.kill_on_drop(true);
    let (process, pipe) = (TokioChildProcess::builder(command).stderr(Stdio::piped()).spawn())
        .map_err(|error| invalid!("cannot start {program:?} ({error}); install it or correct `command`"))?;
    let (sender, receiver) = watch::channel(Vec::new());
    if let Some(pipe) = pipe {
        tokio::spawn(drain(pipe, sender));
    }
    Ok((process, Stderr(receiver)))
}

/// Reads for as long as the server lives, since a full pipe would block it.
async fn drain(mut pipe: ChildStderr, tail: watch::Sender<Vec<u8>>) {
    let mut chunk = [0; 4096];
    while let Ok(length @ 1..) = pipe.read(&mut chunk).await {
        tail.send_modify(|tail| {
            tail.extend_from_slice(&chunk[..length]);
            tail.drain(..tail.len().saturating_sub(KEPT_BYTES));
        });
    }
}

pub(super) struct Stderr(watch::Receiver<Vec<u8>>);

impl Stderr {
    /// Lines to add to an error, or nothing if the server wrote nothing.
    pub(super) async fn tail(&self, secrets: &Secrets) -> String {
        // A dying server's last words may still be in the pipe. One that lives on never closes it.
        let mut tail = self.0.clone();
        let closed = async { while tail.changed().await.is_ok() {} };
        let _ = tokio::time::timeout(Duration::from_secs(1), closed).await;
        let text = secrets.hide(&String::from_utf8_lossy(&tail.borrow()));
        match text[text.ceil_char_boundary(text.len().saturating_sub(SHOWN_BYTES))..].trim() {
            "" => String::new(),
            shown => format!("\nIts stderr ends:\n{shown}"),
        }
    }
}
