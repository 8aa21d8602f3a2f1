//! Running a peer that is written in Python.

use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde::de::DeserializeOwned;
use serde_json::Value;

/// `script` reads its job from stdin and prints its result, both as JSON.
pub fn run_python<T: DeserializeOwned>(python: &Path, script: &str, job: &Value) -> Result<T> {
    let mut command = Command::new(python);
    command.args(["-c", script]).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut child = command.spawn().with_context(|| format!("cannot start {}", python.display()))?;
    let sent = child.stdin.take().context("no pipe to Python")?.write_all(job.to_string().as_bytes());
    let output = child.wait_with_output()?;
    ensure!(
        output.status.success(),
        "Python ended with {}; are the peer's requirements installed?",
        output.status
    );
    sent?;
    Ok(serde_json::from_slice(&output.stdout)?)
}
