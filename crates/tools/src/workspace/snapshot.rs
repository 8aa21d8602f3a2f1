//! Recording a workspace's files by their hashes, and putting them back.

use std::io::{self, Write};
use std::path::{Component, Path, PathBuf};
use std::sync::{MutexGuard, PoisonError};
use std::time::SystemTime;

use cap_std::fs::{Metadata, MetadataExt, OpenOptions, Permissions, PermissionsExt};
use hivewright_core::Digest;
use hivewright_core::skill::Attachment;
use hivewright_core::toolkit::Snapshot;

use super::stamp::{KnownFiles, Stamp};
use super::{MAX_ENTRIES, WORK, Workspace, removal};
use crate::ToolError;

const MAX_FILES: usize = 2_000;
const MAX_BYTES: u64 = 128 << 20;

impl Workspace {
    /// Records the regular files outside caches. `keep` is given each one that is new or changed since the
    /// last restore or successful snapshot.
    pub fn snapshot(&self, keep: &mut dyn FnMut(&Digest, Vec<u8>)) -> Result<Snapshot, ToolError> {
        let now = SystemTime::now();
        let files = self.files_within_limits()?;
        let mut known = self.known();
        let mut snapshot = Snapshot::new();
        let mut seen = KnownFiles::new();
        for (path, metadata) in files {
            let stamp = Stamp::of(&metadata, now);
            let digest = match known.get(&path) {
                Some((digest, before)) if stamp.is_some() && *before == stamp => digest.clone(),
                before => {
                    let bytes =
                        self.read_at_most(Path::new(&path), metadata.len(), libc::O_NOFOLLOW).map_err(
                            |error| ToolError(format!("cannot save {path}: {error}; fix or delete it")),
                        )?;
                    let digest = Digest::of(&bytes);
                    if before.is_none_or(|(before, _)| *before != digest) {
                        keep(&digest, bytes);
                    }
                    digest
                }
            };
            seen.insert(path.clone(), (digest.clone(), stamp));
            snapshot.insert(path, Attachment { digest, executable: metadata.mode() & 0o100 != 0 });
        }
        *known = seen;
        Ok(snapshot)
    }

    /// Writes one file with its executable bit, replacing whatever is at `path` or in the way to it.
    pub fn restore(&self, path: &str, file: &Attachment, bytes: &[u8]) -> Result<(), ToolError> {
        let relative = self.relative(path)?;
        if !relative.components().all(|part| matches!(part, Component::Normal(_))) {
            return Err(ToolError(format!("cannot restore {path}: it must name a file, without \"..\"")));
        }
        let mode = Permissions::from_mode(if file.executable { 0o755 } else { 0o644 });
        self.make_way(&relative)
            .and_then(|()| self.open(&relative, OpenOptions::new().write(true).create_new(true), 0))
            .and_then(|mut opened| opened.write_all(bytes).and_then(|()| opened.set_permissions(mode)))
            .map_err(|error| ToolError(format!("cannot restore {path}: {error}")))?;
        self.known().insert(relative.display().to_string(), (file.digest.clone(), None));
        Ok(())
    }

    fn files_within_limits(&self) -> Result<Vec<(String, Metadata)>, ToolError> {
        let listing = self.list(".")?;
        let bytes = listing.files.iter().fold(0u64, |sum, (_, metadata)| sum.saturating_add(metadata.len()));
        let excess = if listing.files.len() > MAX_FILES {
            format!("{MAX_FILES} files")
        } else if bytes > MAX_BYTES {
            format!("{} MiB", MAX_BYTES >> 20)
        } else if !listing.complete {
            format!("{MAX_ENTRIES} folders and links")
        } else {
            return Ok(listing.files);
        };
        Err(ToolError(format!("the workspace holds over {excess}; delete some, or move them to $TMPDIR")))
    }

    /// Leaves real, writable folders on the way to `file`, and nothing at it.
    fn make_way(&self, file: &Path) -> io::Result<()> {
        let mut path = PathBuf::from(WORK);
        for part in file.components() {
            match self.outer.symlink_metadata(&path) {
                Ok(found) if found.is_dir() && found.mode() & 0o700 == 0o700 => {}
                Ok(found) if found.is_dir() => removal::unlock(&self.outer, &path)?,
                Ok(_) => self.outer.remove_file(&path).and_then(|()| self.outer.create_dir(&path))?,
                Err(_) => self.outer.create_dir(&path)?,
            }
            path.push(part);
        }
        match removal::remove(&self.outer, &path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            removed => removed,
        }
    }

    fn known(&self) -> MutexGuard<'_, KnownFiles> {
        self.known.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
