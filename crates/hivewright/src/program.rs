//! Running the user's own program on one case, with a gateway of its own.

use std::ffi::OsString;
use std::num::NonZeroU64;
use std::path::{Path, PathBuf};
use std::sync::Once;
use std::time::Duration;

use async_trait::async_trait;
use hivewright_colony::{Error, Program, ProgramCall};
use hivewright_core::input::Input;
use hivewright_core::skill::Skill;
use hivewright_core::skill::folder::{File, Files};
use hivewright_core::text::{MAX_TEXT_BYTES, clip_middle};
use hivewright_core::{decode, openai};
use hivewright_store::Store;
use hivewright_tools::{OwnProgram, ProgramEnding};
use serde_json::json;
use tokio::sync::{mpsc, watch};
use tokio::time::{Instant, timeout};

use crate::config::ProgramSettings;
use crate::server::gateway::private::PrivateGateway;
use crate::{files, tokens, versions};

const DEFAULT_SECONDS: u64 = 60;
const STDERR_CHARS: usize = 2000;
/// Beside the providers' keys.
const SECRETS: [&str; 3] = ["HIVEWRIGHT_TOKEN", "HIVEWRIGHT_DATABASE_URL", "ANTHROPIC_AUTH_TOKEN"];

pub(crate) struct UsersProgram {
    settings: ProgramSettings,
    store: Store,
    /// The variables that hold providers' keys.
    key_variables: Vec<String>,
    /// A settings file may have named it, so its first run is announced.
    announced: Once,
}

impl UsersProgram {
    pub(crate) fn new(settings: ProgramSettings, store: Store, key_variables: Vec<String>) -> Self {
        Self { settings, store, key_variables, announced: Once::new() }
    }

    /// Puts a case's files in `folder`, and returns their paths.
    async fn write_files(&self, input: &Input, folder: &Path) -> Result<Vec<PathBuf>, Error> {
        let mut contents = Files::new();
        for (name, file) in &input.files {
            let bytes = self.store.blob(&file.digest).await?;
            contents.insert(name.clone(), File { bytes, executable: file.executable });
        }
        files::write_folder(folder, &contents)?;
        Ok(contents.keys().map(|name| folder.join(name)).collect())
    }
}

#[async_trait]
impl Program for UsersProgram {
    fn command(&self) -> &str {
        &self.settings.command
    }

    async fn run(
        &self,
        version: &Skill,
        input: &Input,
        calls: mpsc::Sender<ProgramCall>,
    ) -> Result<Result<String, String>, Error> {
        self.announced.call_once(|| tracing::info!("Each case is run through `{}`", self.command()));
        let failed = |error: std::io::Error| Error::Failed(format!("cannot run the program: {error}"));
        let scratch = files::scratch_folder()?;
        let skill_folder = scratch.path().join("skill").join(&version.name);
        files::write_folder(&skill_folder, &versions::as_folder(&self.store, version).await?)?;
        let stdin = scratch.path().join("case.json");
        let mut case =
            json!({ "input": input.text, "variables": input.variables, "messages": openai::turns(input) });
        if !input.files.is_empty() {
            case["files"] = json!(self.write_files(input, &scratch.path().join("files")).await?);
        }
        std::fs::write(&stdin, format!("{case}\n")).map_err(failed)?;

        let key = tokens::secret()?;
        let gateway = PrivateGateway::open(&key, calls).await.map_err(failed)?;
        let environment =
            environment(&format!("http://{}", gateway.address), &key, &skill_folder, &self.key_variables);
        let program = OwnProgram { command: &self.settings.command, stdin: &stdin, environment };
        let seconds = self.settings.timeout_seconds.map_or(DEFAULT_SECONDS, NonZeroU64::get);
        let time_is_up = own_time(Duration::from_secs(seconds), gateway.waiting.clone());
        let (ending, stderr) = program.run(time_is_up).await.map_err(failed)?;
        let cause = match ending {
            ProgramEnding::Printed(bytes) => match decode("the program's output", &bytes) {
                Ok(answer) => return Ok(Ok(answer.trim().replace(&key, "[key]"))),
                Err(error) => error.0,
            },
            ProgramEnding::Failed(status) => format!("the program ended with exit status {status}"),
            ProgramEnding::TimedOut => format!("the program was stopped at its time limit of {seconds} s"),
            ProgramEnding::PrintedTooMuch => format!("the program printed over {} KiB", MAX_TEXT_BYTES >> 10),
        };
        Ok(Err(match clip_middle(stderr.replace(&key, "[key]").trim(), STDERR_CHARS).as_str() {
            "" => cause,
            stderr => format!("{cause}. Its stderr: {stderr}"),
        }))
    }
}

/// Ends once the program has had `limit` to itself. A slow model is not its fault, so waiting for one does not count.
async fn own_time(mut limit: Duration, mut waiting: watch::Receiver<usize>) {
    loop {
        let began = Instant::now();
        if !timeout(limit, waiting.wait_for(|count| *count > 0)).await.is_ok_and(|seen| seen.is_ok()) {
            return;
        }
        limit = limit.saturating_sub(began.elapsed());
        drop(waiting.wait_for(|count| *count == 0).await);
    }
}

/// It gets none of Hivewright's keys, so whatever it asks of a model is within the budgets.
fn environment<'a>(
    address: &str,
    key: &str,
    skill_folder: &Path,
    key_variables: &'a [String],
) -> Vec<(&'a str, Option<OsString>)> {
    let secrets = key_variables.iter().map(String::as_str).chain(SECRETS);
    let unproxied = ["no_proxy", "NO_PROXY"].into_iter().filter_map(|name| std::env::var(name).ok());
    let unproxied = Vec::from_iter(unproxied.take(1).chain(["127.0.0.1".to_owned()])).join(",");
    let openai = format!("{address}/v1");
    let given = [
        ("OPENAI_BASE_URL", &*openai),
        ("ANTHROPIC_BASE_URL", address),
        // LangChain reads these two first.
        ("OPENAI_API_BASE", &openai),
        ("ANTHROPIC_API_URL", address),
        ("OPENAI_API_KEY", key),
        ("ANTHROPIC_API_KEY", key),
        ("NO_PROXY", &unproxied),
        ("no_proxy", &unproxied),
    ];
    (secrets.map(|name| (name, None)))
        .chain(given.map(|(name, value)| (name, Some(value.into()))))
        .chain([("HIVEWRIGHT_SKILL_DIR", Some(skill_folder.into()))])
        .collect()
}
