//! A Hivewright installation, driven only by its commands and its API.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::Value;

use crate::http::{Connection, request};
use crate::model::Model;
use crate::options::Options;
use crate::process::{Server, free_address, isolated, output};

/// Budgets and rate limits are still counted, but cannot be reached.
const LIMITS: &str =
    "[budget.day]\ntokens = 1000000000000\n[server]\nworkers = 16\nrequests_per_minute = 60000000\n";

pub(crate) struct Hive {
    folder: tempfile::TempDir,
    binary: PathBuf,
    variables: Vec<(&'static str, String)>,
    /// The one skill. Its name and the token's are new, so that a PostgreSQL database can be used again.
    pub(crate) skill: String,
    pub(crate) token: String,
}

#[derive(Deserialize)]
pub(crate) struct Task {
    pub(crate) id: String,
    pub(crate) output: Option<String>,
}

/// Whether every series of a gauge in `metrics` is zero, as it is for a release that has no such gauge.
pub(crate) fn is_zero(metrics: &str, gauge: &str) -> bool {
    let mut series = metrics.lines().filter(|line| line.starts_with(gauge));
    series.all(|line| line.ends_with(" 0") || line.ends_with(" 0.0"))
}

impl Hive {
    pub(crate) fn new(options: &Options, settings: &str) -> Result<Self> {
        let folder = options.scratch()?;
        std::fs::write(folder.path().join("hivewright.toml"), format!("{LIMITS}{settings}"))?;
        let skill = format!("bench-{:08x}", fastrand::u32(..));
        Ok(Self { folder, binary: options.binary()?, variables: Vec::new(), skill, token: String::new() })
    }

    pub(crate) fn with(mut self, variable: &'static str, value: Option<&str>) -> Self {
        self.variables.extend(value.map(|value| (variable, value.to_owned())));
        self
    }

    pub(crate) fn on(self, model: &Model) -> Self {
        self.with("HIVEWRIGHT_MODEL", Some("openai-compatible/scripted"))
            .with("HIVEWRIGHT_BASE_URL", Some(&model.url()))
    }

    /// Lets the built-in model use the caller's Hugging Face cache.
    pub(crate) fn with_hub(self) -> Self {
        ["HOME", "XDG_CACHE_HOME", "HF_HOME", "HF_ENDPOINT"]
            .into_iter()
            .fold(self, |hive, name| hive.with(name, std::env::var(name).ok().as_deref()))
    }

    /// Adds the skill, and a stored token to use it with.
    pub(crate) fn install(mut self, tools: &str, instructions: &str) -> Result<Self> {
        self.write_skill(tools, instructions)?;
        self.run(&["skill", "add", &self.skill])?;
        let created = self.run(&["token", "create", &self.skill, "--role", "submitter"])?;
        self.token = created["token"].as_str().context("no token was printed")?.to_owned();
        Ok(self)
    }

    pub(crate) fn write_skill(&self, tools: &str, instructions: &str) -> Result<()> {
        let name = &self.skill;
        let tools = if tools.is_empty() { String::new() } else { format!("allowed-tools: {tools}\n") };
        self.write(
            "SKILL.md",
            &format!("---\nname: {name}\ndescription: A benchmark.\n{tools}---\n{instructions}\n"),
        )
    }

    /// Into the skill's folder, which has its name.
    pub(crate) fn write(&self, file: &str, text: &str) -> Result<()> {
        let folder = self.folder().join(&self.skill);
        std::fs::create_dir_all(&folder)?;
        Ok(std::fs::write(folder.join(file), text)?)
    }

    pub(crate) fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub(crate) fn command(&self) -> Command {
        let mut command = isolated(&self.binary, self.folder());
        command.env("HIVEWRIGHT_HOME", self.folder()).envs(self.variables.iter().cloned());
        command
    }

    pub(crate) fn run(&self, arguments: &[&str]) -> Result<Value> {
        Ok(serde_json::from_slice(&output(self.command().args(arguments).arg("--json"))?)?)
    }

    pub(crate) fn serve(&self) -> Result<Server> {
        let address = free_address()?;
        let mut command = self.command();
        // Without an admin token, the server would make one and write it to the log.
        command.env("HIVEWRIGHT_TOKEN", format!("{:032x}", fastrand::u128(..)));
        Server::start("Hivewright", command.args(["serve", "--listen", &address.to_string()]), address)
    }

    /// The latest `count` of the skill's tasks that succeeded, or all if there are fewer.
    pub(crate) async fn succeeded(&self, server: &Server, count: usize) -> Result<Vec<Task>> {
        #[derive(Deserialize)]
        struct Page {
            items: Vec<Task>,
            next: Option<String>,
        }
        let mut connection = Connection::open(server.address).await?;
        let mut tasks = Vec::new();
        let mut cursor = String::new();
        while tasks.len() < count {
            let limit = (count - tasks.len()).min(500);
            let path = format!("/api/v1/tasks?skill={}&status=succeeded&limit={limit}{cursor}", self.skill);
            let page: Page =
                serde_json::from_str(&connection.ask(&request(&path, &self.token, None)).await?)?;
            tasks.extend(page.items);
            let Some(next) = page.next else { break };
            cursor = format!("&cursor={next}");
        }
        Ok(tasks)
    }
}
