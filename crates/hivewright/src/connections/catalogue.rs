//! The MCP servers that can be added by name, and installing them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use hivewright_colony::Error;
use hivewright_core::invalid;
use hivewright_core::text::clip_middle;
use hivewright_tools::McpServer;
use serde::Deserialize;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Entry {
    pub(crate) about: String,
    pypi: Option<String>,
    npm: Option<String>,
    program: Option<String>,
    #[serde(default)]
    args: Vec<String>,
    /// It works on a folder, which follows these arguments.
    folder: Option<Vec<String>>,
    url: Option<String>,
    token_variable: Option<String>,
}

pub(crate) fn catalogue() -> BTreeMap<String, Entry> {
    toml::from_str(include_str!("catalogue.toml")).expect("the bundled catalogue is valid")
}

fn run(command: &mut Command) -> Result<(), Error> {
    let program = command.get_program().display().to_string();
    let ran = command
        .output()
        .map_err(|error| Error::Failed(format!("cannot start {program} ({error}); install it")))?;
    if ran.status.success() {
        return Ok(());
    }
    let complaint = String::from_utf8_lossy(&ran.stderr);
    Err(Error::Failed(format!(
        "{program} could not install the server: {}",
        clip_middle(complaint.trim(), 1000)
    )))
}

impl Entry {
    /// The server's settings. A program that is not on `PATH` is installed in `home` first.
    pub(crate) fn server(&self, name: &str, folder: Option<&Path>, home: &Path) -> Result<McpServer, Error> {
        let mut args = self.args.clone();
        match (&self.folder, folder) {
            (Some(before), Some(folder)) => {
                let folder =
                    folder.canonicalize().map_err(|error| invalid!("{}: {error}", folder.display()))?;
                args.extend(before.iter().cloned().chain([folder.display().to_string()]));
            }
            (Some(_), None) => {
                return Err(invalid!("{name} works on a folder; name it with --folder DIR").into());
            }
            (None, Some(_)) => return Err(invalid!("{name} takes no --folder").into()),
            (None, None) => {}
        }
        Ok(match &self.program {
            Some(program) => McpServer::started(self.installed(program, home)?.display().to_string(), args),
            None => McpServer::remote(self.url.clone().unwrap_or_default(), self.token_variable.clone()),
        })
    }

    fn installed(&self, program: &str, home: &Path) -> Result<PathBuf, Error> {
        let search_path = std::env::var_os("PATH").unwrap_or_default();
        let mut found = std::env::split_paths(&search_path).map(|folder| folder.join(program));
        if let Some(path) = found.find(|path| path.is_absolute() && path.is_file()) {
            return Ok(path);
        }
        let own =
            std::path::absolute(home.join("servers").join(program)).map_err(|error| invalid!("{error}"))?;
        tracing::info!("Installing {program} in {}", own.display());
        if let Some(package) = &self.pypi {
            run(Command::new("python3").args(["-m", "venv"]).arg(&own))?;
            run(Command::new(own.join("bin/pip")).args(["install", "--quiet", package]))?;
            return Ok(own.join("bin").join(program));
        }
        run(Command::new("npm").args(["install", "--ignore-scripts", "--prefix"]).arg(&own).args(&self.npm))?;
        Ok(own.join("node_modules/.bin").join(program))
    }
}
