//! One repository's part of the Hugging Face cache, laid out as other clients expect it.
//!
//! ```text
//! models--OWNER--NAME/refs/main                 holds COMMIT
//! models--OWNER--NAME/snapshots/COMMIT/FILE     links to ../../blobs/ETAG
//! .locks/models--OWNER--NAME/ETAG.lock          is locked while ETAG is downloaded
//! ```

use std::fs::{self, File, TryLockError};
use std::io;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::time::Duration;

pub(super) struct Cache {
    folder: PathBuf,
    locks: PathBuf,
}

impl Cache {
    pub(super) fn new(root: &Path, repository: &str) -> Self {
        let name = format!("models--{}", repository.replace('/', "--"));
        Self { folder: root.join(&name), locks: root.join(".locks").join(name) }
    }

    pub(super) fn find(&self, file: &str) -> Option<PathBuf> {
        let commit = fs::read_to_string(self.folder.join("refs/main")).ok()?;
        Some(self.snapshot(commit.trim(), file)).filter(|path| path.is_file())
    }

    pub(super) fn blob(&self, etag: &str) -> PathBuf {
        self.folder.join("blobs").join(etag)
    }

    /// Waits for the sole right to write a blob, which lasts until the file is dropped or the process ends.
    pub(super) async fn lock(&self, etag: &str, on_wait: impl FnOnce()) -> io::Result<File> {
        fs::create_dir_all(self.folder.join("blobs"))?;
        let path = self.locks.join(format!("{etag}.lock"));
        create_parent(&path)?;
        let lock = File::create(path)?;
        let mut on_wait = Some(on_wait);
        // Polling can be cancelled, and a thread that blocks on the lock cannot.
        loop {
            match lock.try_lock() {
                Ok(()) => return Ok(lock),
                Err(TryLockError::Error(error)) => return Err(error),
                Err(TryLockError::WouldBlock) => {}
            }
            if let Some(on_wait) = on_wait.take() {
                on_wait();
            }
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    }

    /// Makes a blob the content of `file` at `commit`, and `commit` the head of the main branch.
    pub(super) fn link(&self, commit: &str, file: &str, etag: &str) -> io::Result<PathBuf> {
        let link = self.snapshot(commit, file);
        let up = "../".repeat(Path::new(file).components().count() + 1);
        self.replace(&link, |draft| symlink(format!("{up}blobs/{etag}"), draft))?;
        self.replace(&self.folder.join("refs/main"), |draft| fs::write(draft, commit))?;
        Ok(link)
    }

    /// Renames a draft into place, so that a reader never finds `path` missing or empty.
    fn replace(&self, path: &Path, write: impl FnOnce(&Path) -> io::Result<()>) -> io::Result<()> {
        let draft = self.blob(&format!("{:016x}.incomplete", fastrand::u64(..)));
        write(&draft)?;
        create_parent(path)?;
        fs::rename(draft, path)
    }

    fn snapshot(&self, commit: &str, file: &str) -> PathBuf {
        self.folder.join("snapshots").join(commit).join(file)
    }
}

fn create_parent(path: &Path) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)
}
