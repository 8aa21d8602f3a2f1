//! What a command may reach, as the helper is told it.

use std::env::{self, JoinPathsError};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use hivewright_core::{Invalid, invalid};
use serde::{Deserialize, Serialize};

use super::SandboxMode;

/// What the helper is to start.
#[derive(Debug, Serialize, Deserialize)]
pub(super) enum Order {
    Confined(Plan),
    /// The user's own program, which has no bounds, with this file as its input.
    Program {
        stdin: PathBuf,
    },
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Plan {
    pub confinement: Confinement,
    pub network: bool,
    pub memory_bytes: u64,
    pub readable: Vec<PathBuf>,
    pub workspace: PathBuf,
    pub home: PathBuf,
    pub temp: PathBuf,
}

impl Plan {
    pub(super) fn writable(&self) -> [&Path; 3] {
        [&self.workspace, &self.home, &self.temp]
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Confinement {
    /// With the path of `bwrap`.
    Bubblewrap(PathBuf),
    Landlock,
    Seatbelt,
    None,
}

impl Confinement {
    pub(super) fn of(mode: SandboxMode) -> Result<Self, Invalid> {
        match mode {
            SandboxMode::Bubblewrap if cfg!(target_os = "linux") => {
                let search_path = env::var_os("PATH").unwrap_or_default();
                (env::split_paths(&search_path).chain([PathBuf::from("/usr/bin")]))
                    .map(|folder| folder.join("bwrap"))
                    .find(|program| program.is_absolute() && program.is_file())
                    .map(Self::Bubblewrap)
                    .ok_or_else(|| invalid!("bwrap is not on PATH"))
            }
            SandboxMode::Landlock if cfg!(target_os = "linux") => Ok(Self::Landlock),
            SandboxMode::Seatbelt if cfg!(target_os = "macos") => Ok(Self::Seatbelt),
            SandboxMode::None => Ok(Self::None),
            _ => Err(invalid!("it does not exist on {}", env::consts::OS)),
        }
    }
}

/// The programs, libraries and public settings of this machine. Neither `/etc` nor `/usr` is taken whole:
/// root owns the secrets in the first, and containers keep applications in `/usr/src`.
pub(super) fn system_paths() -> Vec<PathBuf> {
    let lines = include_str!("system_paths.txt").lines().filter(|line| line.starts_with('/'));
    lines.flat_map(expand).filter(|path| path.exists()).collect()
}

fn expand(line: &str) -> Vec<PathBuf> {
    let Some((folder, start)) = line.strip_suffix('*').and_then(|line| line.rsplit_once('/')) else {
        return vec![PathBuf::from(line)];
    };
    (std::fs::read_dir(folder).into_iter().flatten().flatten())
        .filter(|entry| entry.file_name().to_str().is_some_and(|name| name.starts_with(start)))
        .map(|entry| entry.path())
        .collect()
}

/// The user's toolchains come first, so that they win over the system's.
pub(super) fn search_path(read: &[PathBuf]) -> Result<OsString, JoinPathsError> {
    let system = ["/opt/homebrew/bin", "/usr/local/bin", "/usr/bin", "/bin", "/usr/sbin", "/sbin"];
    let folders = read.iter().map(|folder| folder.join("bin")).chain(system.map(PathBuf::from));
    env::join_paths(folders.filter(|folder| folder.is_dir()))
}
