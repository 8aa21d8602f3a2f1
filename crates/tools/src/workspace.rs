//! A task's own folder. No path or link leads out of it.

use std::io::{self, Read};
use std::path::{Path, PathBuf};

use cap_std::fs::Dir;

use crate::ToolError;

const MAX_FILE_BYTES: u64 = 64 << 20;

/// A temporary folder that is removed when this is dropped.
#[derive(Debug)]
pub struct Workspace {
    dir: Dir,
    path: PathBuf,
    _folder: tempfile::TempDir,
}

impl Workspace {
    /// Makes an empty workspace inside `parent`.
    pub fn create_in(parent: &Path) -> io::Result<Self> {
        let folder = tempfile::tempdir_in(parent)?;
        let path = folder.path().canonicalize()?;
        Ok(Self { dir: Dir::open_ambient_dir(&path, cap_std::ambient_authority())?, path, _folder: folder })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Reads a file by its relative path.
    pub fn read(&self, path: &str) -> Result<Vec<u8>, ToolError> {
        let mut bytes = Vec::new();
        let read = self.dir.open(path).and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes));
        match read.map_err(|error| ToolError(format!("cannot read {path}: {error}")))? as u64 {
            size if size > MAX_FILE_BYTES => Err(ToolError(format!("{path} is over {} MiB", MAX_FILE_BYTES >> 20))),
            _ => Ok(bytes),
        }
    }

    /// Writes a file by its relative path, with the folders that lead to it.
    pub fn write(&self, path: &str, bytes: &[u8]) -> Result<(), ToolError> {
        let parent = Path::new(path).parent().filter(|parent| !parent.as_os_str().is_empty());
        (parent.map_or(Ok(()), |parent| self.dir.create_dir_all(parent)).and_then(|()| self.dir.write(path, bytes)))
            .map_err(|error| ToolError(format!("cannot write {path}: {error}")))
    }
}
