//! This process's place on its machine: a folder for workspaces, and a lock that shows it to be alive.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use hivewright_core::TaskId;
use hivewright_tools::Workspace;
use parking_lot::Mutex;

const LOCK: &str = "lock";
const PREFIX: &str = "process-";
const RANDOM_LETTERS: usize = 12;

pub(crate) struct ProcessLock {
    pub(crate) machine: String,
    root: PathBuf,
    /// Empty workspaces. They come before the folder that holds them, and so are dropped before it.
    spare: Mutex<Vec<Workspace>>,
    folder: tempfile::TempDir,
    /// The system releases it however the process ends, so a crash is known at once, with no lease to wait out.
    _lock: File,
}

impl ProcessLock {
    pub(crate) fn open(root: &Path) -> io::Result<Self> {
        hivewright_tools::create_private_folder(root)?;
        // Held until this process's own lock is, so that no sweep takes it for a dead one.
        let mut name = File::options().read(true).append(true).create(true).open(root.join("machine"))?;
        name.lock()?;
        let mut machine = io::read_to_string(&name)?;
        if machine.is_empty() {
            machine = TaskId::generate().as_str().replace("task", "machine");
            name.write_all(machine.as_bytes())?;
        }
        let folder = tempfile::Builder::new().prefix(PREFIX).rand_bytes(RANDOM_LETTERS).tempdir_in(root)?;
        let lock = File::create(folder.path().join(LOCK))?;
        lock.lock()?;
        // A dead process's workspaces are of no use: all that it finished is in the store.
        for other in fs::read_dir(root)?.flatten().map(|entry| entry.path()) {
            if is_process_folder(&other) && !is_alive(&other) {
                drop(fs::remove_dir_all(other));
            }
        }
        Ok(Self { machine, root: root.to_owned(), spare: Mutex::default(), folder, _lock: lock })
    }

    /// The name under which this process claims tasks.
    pub(crate) fn owner(&self) -> String {
        format!("{}/{}", self.machine, self.folder.path().file_name().unwrap_or_default().to_string_lossy())
    }

    pub(crate) fn workspace(&self) -> io::Result<Workspace> {
        let spare = self.spare.lock().pop();
        spare.map_or_else(|| Workspace::create_in(self.folder.path()), Ok)
    }

    /// There are never more spare ones than were once in use together.
    pub(crate) fn put_back(&self, workspace: Workspace) {
        let emptied = workspace.emptied();
        self.spare.lock().extend(emptied);
    }

    /// Whether work that `owner` holds can be taken without waiting for its lease: that process has died, or is this
    /// one, whose caller knows that it has dropped the work.
    pub(crate) fn may_take_from(&self, owner: &str) -> bool {
        owner == self.owner() || self.has_died(owner)
    }

    /// Whether `owner` was a process on this machine, and has ended.
    pub(crate) fn has_died(&self, owner: &str) -> bool {
        owner
            .split_once('/')
            .is_some_and(|(machine, process)| machine == self.machine && !is_alive(&self.root.join(process)))
    }
}

/// The root may be a folder that was there before, with a person's own files in it.
fn is_process_folder(folder: &Path) -> bool {
    let random = folder.file_name().and_then(|name| name.to_str()?.strip_prefix(PREFIX));
    random.is_some_and(|random| random.len() == RANDOM_LETTERS)
        && fs::metadata(folder.join(LOCK)).is_ok_and(|lock| lock.is_file() && lock.len() == 0)
}

fn is_alive(folder: &Path) -> bool {
    File::open(folder.join(LOCK)).is_ok_and(|lock| lock.try_lock_shared().is_err())
}
