//! Running the user's own program. It is not confined, but like any command it leaves no process behind.

use std::ffi::OsString;
use std::io;
use std::path::Path;
use std::process::Stdio;

use hivewright_core::text::MAX_TEXT_BYTES;
use tokio::io::AsyncReadExt;
use tokio::process::Command;
use tokio::time::timeout;

use super::output::Capture;
use super::plan::Order;
use super::{HELPER_TIMEOUT, SandboxOptions, helper, shell_words};

pub struct OwnProgram<'a> {
    /// For a shell, in this process's folder.
    pub command: &'a str,
    pub stdin: &'a Path,
    /// Changes to this process's environment. `None` takes a variable out.
    pub environment: Vec<(&'a str, Option<OsString>)>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ProgramEnding {
    /// It succeeded, and wrote this to stdout.
    Printed(Vec<u8>),
    /// As a shell gives the status, so 128 + n after signal n.
    Failed(i32),
    TimedOut,
    PrintedTooMuch,
}

impl OwnProgram<'_> {
    /// Runs it until it ends or `time_is_up`. Returns how it ended, and the last of its stderr. Dropping the future
    /// ends it and all that it started.
    pub async fn run(&self, time_is_up: impl Future<Output = ()>) -> io::Result<(ProgramEnding, String)> {
        let order = serde_json::to_string(&Order::Program { stdin: self.stdin.to_owned() })?;
        let mut command = Command::new(SandboxOptions::default().helper);
        command.args([helper::FLAG, &order]).args(shell_words(self.command));
        for (name, value) in &self.environment {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        let mut helper =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        let lifeline = helper.stdin.take();
        let (stdout, stderr) =
            helper.stdout.take().zip(helper.stderr.take()).ok_or(io::ErrorKind::BrokenPipe)?;
        let mut errors = Capture::default();
        // The helper holds both pipes open until the last process has gone.
        let ending = async {
            let mut printed = Vec::new();
            let mut stdout = stdout.take(MAX_TEXT_BYTES as u64 + 1);
            let was_in_time = tokio::select! {
                read = stdout.read_to_end(&mut printed) => read.map(|_| true)?,
                () = time_is_up => false,
            };
            drop(lifeline);
            let ended = timeout(HELPER_TIMEOUT, helper.wait()).await;
            let status = ended.map_err(|_| io::Error::other("its processes would not end"))??;
            io::Result::Ok(match status.code() {
                _ if !was_in_time => ProgramEnding::TimedOut,
                _ if printed.len() > MAX_TEXT_BYTES => ProgramEnding::PrintedTooMuch,
                Some(0) => ProgramEnding::Printed(printed),
                code => ProgramEnding::Failed(code.unwrap_or(-1)),
            })
        };
        let (ending, _) = tokio::try_join!(ending, errors.drain(stderr))?;
        Ok((ending, errors.last_part()))
    }
}
