//! Driving the `hivewright` binary as a user would.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use hivewright_core::case::Case;
use serde_json::{Value, json};

/// What a process took.
pub struct Usage {
    pub seconds: f64,
    pub peak_mib: f64,
}

/// An empty state folder, which is also the working folder, so that no settings file applies.
pub struct Installation {
    folder: tempfile::TempDir,
    binary: PathBuf,
}

impl Installation {
    /// Uses the `hivewright` that was built beside this benchmark.
    pub fn new() -> Result<Self> {
        Self::of(std::env::current_exe()?.with_file_name("hivewright"))
    }

    pub fn of(binary: PathBuf) -> Result<Self> {
        Ok(Self { folder: tempfile::tempdir()?, binary })
    }

    /// With a copy of this settings file, if there is one.
    pub fn configured(config: Option<&Path>) -> Result<Self> {
        let hive = Self::new()?;
        hive.write("hivewright.toml", &config.map(std::fs::read_to_string).transpose()?.unwrap_or_default())?;
        Ok(hive)
    }

    pub fn write(&self, path: &str, text: &str) -> Result<()> {
        let path = self.folder.path().join(path);
        std::fs::create_dir_all(path.parent().unwrap_or(Path::new(".")))?;
        Ok(std::fs::write(path, text)?)
    }

    pub fn write_cases<'a>(&self, path: &str, cases: impl IntoIterator<Item = &'a Case>) -> Result<()> {
        self.write(path, &String::from_iter(cases.into_iter().map(|case| format!("{}\n", json!(case)))))
    }

    /// Runs a command that must succeed, on Linux.
    pub fn measure(&self, arguments: &[&str]) -> Result<Usage> {
        let began = Instant::now();
        let mut child = self.command(arguments).stdout(Stdio::null()).spawn()?;
        let mut peak = 0.0;
        loop {
            if let Some(status) = child.try_wait()? {
                ensure!(status.success(), "hivewright {} failed", arguments.join(" "));
                return Ok(Usage { seconds: began.elapsed().as_secs_f64(), peak_mib: peak });
            }
            peak = peak_mib(child.id()).unwrap_or(peak);
            std::thread::sleep(Duration::from_millis(5));
        }
    }

    /// Runs a command that must succeed.
    pub fn run(&self, arguments: &[&str]) -> Result<Value> {
        let result = self.attempt(arguments)?;
        ensure!(result["error"].is_null(), "hivewright {} failed", arguments.join(" "));
        Ok(result)
    }

    fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(&self.binary);
        command
            .args(arguments)
            .arg("--json")
            .current_dir(&self.folder)
            .env("HIVEWRIGHT_HOME", self.folder.path());
        command.env_remove("HIVEWRIGHT_DATABASE_URL").stderr(Stdio::inherit());
        command
    }

    /// Runs a command whose work may fail.
    pub fn attempt(&self, arguments: &[&str]) -> Result<Value> {
        let output = self.command(arguments).output()?;
        ensure!(
            matches!(output.status.code(), Some(0 | 1)),
            "hivewright {} was refused",
            arguments.join(" ")
        );
        serde_json::from_slice(&output.stdout).context("hivewright printed no JSON")
    }
}

fn peak_mib(process: u32) -> Option<f64> {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    Some(status.split_once("VmHWM:")?.1.split_whitespace().next()?.parse::<f64>().ok()? / 1024.0)
}
