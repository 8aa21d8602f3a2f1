//! A task's own folder. No path or link leads out of it.

mod removal;
mod snapshot;
mod stamp;

use std::io::{self, Read, Write};
use std::path::{Component, Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use cap_std::fs::{Dir, File, Metadata, OpenOptions, OpenOptionsExt};

use crate::ToolError;

const MAX_FILE_BYTES: u64 = 64 << 20;
/// Bounds a walk through a tree that holds little but folders.
const MAX_ENTRIES: usize = 20_000;
/// Folders that tools make again when they need them.
const CACHES: [&str; 10] = [
    "__pycache__",
    ".pytest_cache",
    ".mypy_cache",
    ".ruff_cache",
    ".tox",
    ".cache",
    ".venv",
    ".git",
    "node_modules",
    "target",
];

const MOST_SUGGESTED: usize = 10;
const UNFINISHED: &str = ".hivewright-unfinished";
const WORK: &str = "work";
const HOME: &str = "home";
const TEMP: &str = "tmp";

/// A temporary folder that is removed when this is dropped.
#[derive(Debug)]
pub struct Workspace {
    dir: Dir,
    path: PathBuf,
    /// Holds the workspace and, beside it, the home and temporary folders of its commands.
    outer: Dir,
    outer_path: PathBuf,
    known: Mutex<stamp::KnownFiles>,
    /// Its path has been given out, so something else may still be writing to it.
    is_exposed: AtomicBool,
}

/// The regular files below a folder, in the order of their paths.
pub(crate) struct Listing {
    pub files: Vec<(String, Metadata)>,
    /// False if the tree was too large to walk to its end.
    pub complete: bool,
}

impl Workspace {
    /// Makes an empty workspace inside `parent`.
    pub fn create_in(parent: &Path) -> io::Result<Self> {
        let folder = tempfile::tempdir_in(parent)?;
        let outer_path = folder.path().canonicalize()?;
        let outer = Dir::open_ambient_dir(&outer_path, cap_std::ambient_authority())?;
        removal::unlock(&outer, Path::new("."))?;
        for name in [WORK, HOME, TEMP] {
            outer.create_dir(name)?;
        }
        let dir = outer.open_dir(WORK)?;
        let _ = folder.keep();
        Ok(Self {
            dir,
            path: outer_path.join(WORK),
            outer,
            outer_path,
            known: Mutex::default(),
            is_exposed: false.into(),
        })
    }

    pub fn path(&self) -> &Path {
        self.is_exposed.store(true, Ordering::Relaxed);
        &self.path
    }

    /// The same folders with nothing in them, for another task, unless a command has ever been let in. Making and
    /// removing folders is most of what a short task costs the system.
    #[doc(hidden)]
    pub fn emptied(mut self) -> Option<Self> {
        if *self.is_exposed.get_mut() {
            return None;
        }
        for entry in self.dir.entries().ok()?.collect::<io::Result<Vec<_>>>().ok()? {
            removal::remove(&self.outer, &Path::new(WORK).join(entry.file_name())).ok()?;
        }
        self.known = Mutex::default();
        Some(self)
    }

    /// Reads a file by its relative path, or by an absolute one that is inside the workspace.
    pub fn read(&self, path: &str) -> Result<Vec<u8>, ToolError> {
        self.read_if_exists(path)?.ok_or_else(|| self.missing(path))
    }

    pub(crate) fn read_if_exists(&self, path: &str) -> Result<Option<Vec<u8>>, ToolError> {
        match self.read_at_most(&self.relative(path)?, MAX_FILE_BYTES + 1, 0) {
            Ok(bytes) if bytes.len() as u64 > MAX_FILE_BYTES => {
                Err(ToolError(format!("{path} is over {} MiB", MAX_FILE_BYTES >> 20)))
            }
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            read => read.map(Some).map_err(|error| ToolError(format!("cannot read {path}: {error}"))),
        }
    }

    /// Says which files there are, so that a model need not guess again.
    pub(crate) fn missing(&self, path: &str) -> ToolError {
        let files = self.list(".").map(|listing| listing.files).unwrap_or_default();
        let mut paths = Vec::from_iter(files.into_iter().map(|(path, _)| path));
        paths.sort_by_key(|other| {
            (Path::new(other).file_stem() != Path::new(path).file_stem(), other.starts_with('.'))
        });
        let more = if paths.len() > MOST_SUGGESTED { ", and more" } else { "" };
        paths.truncate(MOST_SUGGESTED);
        let there = if paths.is_empty() { "none yet".to_owned() } else { paths.join(", ") };
        ToolError(format!("cannot read {path}: there is no such file. The files are: {there}{more}"))
    }

    /// Writes a file, with the folders that lead to it. If that fails, as on a full disk, no part of it is left.
    pub fn write(&self, path: &str, bytes: &[u8]) -> Result<(), ToolError> {
        let relative = self.relative(path)?;
        let parent = relative.parent().filter(|parent| !parent.as_os_str().is_empty());
        (parent.map_or(Ok(()), |parent| self.dir.create_dir_all(parent)))
            .and_then(|()| match self.write_new(&relative, bytes) {
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => self.replace(&relative, bytes),
                written => written,
            })
            .map_err(|error| ToolError(format!("cannot write {path}: {error}")))
    }

    fn write_new(&self, path: &Path, bytes: &[u8]) -> io::Result<()> {
        let mut file = self.open(path, OpenOptions::new().write(true).create_new(true), 0)?;
        file.write_all(bytes).inspect_err(|_| drop(self.dir.remove_file(path)))
    }

    /// The new content is written beside the old, and takes its place only when it is whole.
    fn replace(&self, path: &Path, bytes: &[u8]) -> io::Result<()> {
        let permissions = self.open(path, OpenOptions::new().write(true), 0)?.metadata()?.permissions();
        let real = self.dir.canonicalize(path)?;
        let beside = real.with_file_name(UNFINISHED);
        // One that an earlier failure left would be in the way of every later write.
        drop(self.dir.remove_file(&beside));
        self.write_new(&beside, bytes)?;
        self.dir.set_permissions(&beside, permissions)?;
        self.dir.rename(&beside, &self.dir, &real)
    }

    pub(crate) fn home(&self) -> PathBuf {
        self.outer_path.join(HOME)
    }

    pub(crate) fn temp(&self) -> PathBuf {
        self.outer_path.join(TEMP)
    }

    /// Undoes a `chmod 0 .`, after which no command could start, not even one that would put it right.
    pub(crate) fn unlock(&self) -> io::Result<()> {
        [WORK, HOME, TEMP].into_iter().try_for_each(|name| removal::unlock(&self.outer, Path::new(name)))
    }

    /// Lists the file at `path`, or the files below it, without entering caches or following links.
    pub(crate) fn list(&self, path: &str) -> Result<Listing, ToolError> {
        let failed = |path: &Path, error| ToolError(format!("cannot list {}: {error}", path.display()));
        let start = self.relative(path)?;
        let metadata = self.dir.metadata(&start).map_err(|error| failed(&start, error))?;
        if metadata.is_file() {
            return Ok(Listing { files: vec![(start.display().to_string(), metadata)], complete: true });
        }
        let mut files = Vec::new();
        let mut folders = vec![start];
        let mut seen = 0;
        while seen <= MAX_ENTRIES
            && let Some(folder) = folders.pop()
        {
            let entries = self.dir.read_dir(&folder).map_err(|error| failed(&folder, error))?;
            for entry in entries.take(MAX_ENTRIES + 1 - seen) {
                seen += 1;
                let entry = entry.map_err(|error| failed(&folder, error))?;
                // Neither a model nor a snapshot could name a file whose name is not text.
                let Ok(name) = entry.file_name().into_string() else { continue };
                let path = folder.strip_prefix(".").unwrap_or(&folder).join(&name);
                let metadata = entry.metadata().map_err(|error| failed(&path, error))?;
                if metadata.is_file() {
                    files.push((path.display().to_string(), metadata));
                } else if metadata.is_dir() && !CACHES.contains(&name.as_str()) {
                    folders.push(path);
                }
            }
        }
        files.sort_by(|a, b| a.0.cmp(&b.0));
        Ok(Listing { files, complete: seen <= MAX_ENTRIES })
    }

    /// Only tidies the spelling. It is `Dir` that keeps `..` and links from leading out.
    fn relative(&self, path: &str) -> Result<PathBuf, ToolError> {
        let inside = Path::new(path).strip_prefix(&self.path).unwrap_or(Path::new(path));
        if inside.is_absolute() {
            return Err(ToolError(format!("{path} is outside the workspace; use a relative path")));
        }
        let tidy: PathBuf = inside.components().filter(|part| *part != Component::CurDir).collect();
        Ok(if tidy.as_os_str().is_empty() { PathBuf::from(".") } else { tidy })
    }

    fn read_at_most(&self, path: &Path, most: u64, flags: i32) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.open(path, OpenOptions::new().read(true), flags)?.take(most).read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    /// Without `O_NONBLOCK`, opening a FIFO would wait for ever for its other end.
    fn open(&self, path: &Path, options: &mut OpenOptions, flags: i32) -> io::Result<File> {
        let file =
            self.dir.open_with(path, options.custom_flags(flags | libc::O_NONBLOCK | libc::O_NOCTTY))?;
        match file.metadata()? {
            metadata if metadata.is_file() => Ok(file),
            metadata if metadata.is_dir() => Err(io::Error::other("it is a folder; name a file in it")),
            _ => Err(io::Error::other("it is not a regular file")),
        }
    }
}

impl Drop for Workspace {
    fn drop(&mut self) {
        if let Err(error) = removal::remove_all(&self.outer, &self.outer_path) {
            tracing::warn!("cannot remove the workspace {}: {error}", self.outer_path.display());
        }
    }
}
