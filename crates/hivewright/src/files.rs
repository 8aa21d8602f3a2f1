//! Reading and writing users' files, none of which is ever written over, and Hivewright's own in the state folder.

use std::fs;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use hivewright_colony::Error;
use hivewright_core::skill::Attachment;
use hivewright_core::skill::folder::{self, File, Files, Loaded};
use hivewright_core::text::MAX_TEXT_BYTES;
use hivewright_core::toolkit::Snapshot;
use hivewright_core::{Digest, Invalid, invalid};
use hivewright_store::Store;
use hivewright_student::Weights;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tempfile::TempDir;
use walkdir::WalkDir;

fn failed(verb: &str, path: &Path) -> impl Fn(io::Error) -> Invalid {
    move |error| invalid!("cannot {verb} {}: {error}", path.display())
}

/// Stops at the limit, so that an endless file is refused as quickly as a large one.
pub(crate) fn read(path: &Path, limit: u64) -> Result<Vec<u8>, Invalid> {
    let file = fs::File::open(path).map_err(failed("read", path))?;
    // A pipe has no length, so what is read is counted too.
    let length = file.metadata().map_or(0, |metadata| metadata.len());
    let mut bytes = Vec::new();
    if length <= limit {
        file.take(limit + 1).read_to_end(&mut bytes).map_err(failed("read", path))?;
    }
    if length.max(bytes.len() as u64) > limit {
        let size =
            if limit < 1 << 20 { format!("{} KiB", limit >> 10) } else { format!("{} MiB", limit >> 20) };
        return Err(invalid!("{} is over the limit of {size}; shorten or split it", path.display()));
    }
    Ok(bytes)
}

pub(crate) fn read_text(path: &Path) -> Result<String, Invalid> {
    hivewright_core::decode(&path.display().to_string(), &read(path, MAX_TEXT_BYTES as u64)?)
}

pub(crate) fn read_toml<T: DeserializeOwned>(path: &Path) -> Result<T, Invalid> {
    hivewright_core::parse_toml(&path.display().to_string(), &read_text(path)?)
}

/// Replaces a file of Hivewright's own, whole or not at all, with one that only its owner can read.
pub(crate) fn replace_toml(path: &Path, value: &impl Serialize) -> Result<(), Invalid> {
    let text = toml::to_string(value).map_err(io::Error::other).map_err(failed("write", path))?;
    // Every later command would fail on reading it, and so would the one that could shorten it.
    if text.len() > MAX_TEXT_BYTES {
        let most = MAX_TEXT_BYTES >> 10;
        return Err(invalid!(
            "{} would be over the limit of {most} KiB, so it stays as it was",
            path.display()
        ));
    }
    let folder = path.parent().unwrap_or(path);
    create_private_folder(folder)?;
    let write = || {
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(text.as_bytes())?;
        Ok(file.persist(path).map(drop)?)
    };
    write().map_err(failed("write", path))
}

pub(crate) fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// Cases hold users' messages, so only the file's owner may read it.
pub(crate) fn write_cases(path: &Path, bytes: &[u8]) -> Result<(), Invalid> {
    let mut options = fs::OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    let mut file = options.write(true).create_new(true).open(path).map_err(|error| match error.kind() {
        io::ErrorKind::AlreadyExists => invalid!("{} already exists; choose another name", path.display()),
        _ => failed("write", path)(error),
    })?;
    // Half a file could pass for all of the cases.
    file.write_all(bytes).inspect_err(|_| drop(fs::remove_file(path))).map_err(failed("write", path))
}

/// Reads a skill's folder, or the folder of the SKILL.md that is named. Hidden files such as `.env` are left out.
pub(crate) fn read_skill(path: &Path) -> Result<Loaded, Invalid> {
    let (name, files) = skill_files(path)?;
    skill_with_warnings(&name, &files)
}

pub(crate) fn skill_with_warnings(folder_name: &str, files: &Files) -> Result<Loaded, Invalid> {
    let loaded = skill_in(folder_name, files)?;
    loaded.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
    Ok(loaded)
}

/// The name of a skill's folder, and its files.
pub(crate) fn skill_files(path: &Path) -> Result<(String, Files), Invalid> {
    let mut root = path.canonicalize().map_err(failed("read", path))?;
    if root.is_file() && !(name_of(&root).eq_ignore_ascii_case("SKILL.md") && root.pop()) {
        return Err(invalid!(
            "{0} is not a skill folder; make one with `hivewright skill new NAME --prompt {0}`",
            path.display()
        ));
    }
    Ok((name_of(&root), read_folder(&root, &[])?))
}

/// Weights that cannot be read are refused now, and not when a request needs them.
pub(crate) fn skill_in(folder_name: &str, files: &Files) -> Result<Loaded, Invalid> {
    let loaded = folder::read(folder_name, files)?;
    if let Some(student) = &loaded.skill.student {
        let mut weights = loaded.blobs.iter().filter(|blob| Digest::of(blob) == student.weights);
        weights.try_for_each(|bytes| Weights::read(bytes).map(drop))?;
    }
    Ok(loaded)
}

/// Reads a folder, up to just past the limits, without hidden files and those named in `skip`. `root` is canonical.
fn read_folder(root: &Path, skip: &[&str]) -> Result<Files, Invalid> {
    let mut files = Files::new();
    let mut size = 0;
    let visible = WalkDir::new(root).min_depth(1).into_iter().filter_entry(|entry| {
        !name_of(entry.path()).starts_with('.') && !skip.contains(&&*name_of(entry.path()))
    });
    for entry in visible {
        let entry = entry.map_err(|error| invalid!("cannot read {}: {error}", root.display()))?;
        let parts = entry.path().strip_prefix(root).unwrap_or(entry.path()).iter();
        let relative = parts.map(|part| part.to_string_lossy()).collect::<Vec<_>>().join("/");
        let target = entry.path().canonicalize().map_err(failed("read", entry.path()))?;
        if !target.starts_with(root) {
            return Err(invalid!(
                "{relative} is a link that leads out of {}; copy its target in",
                root.display()
            ));
        }
        if target.is_file() {
            let bytes = read(&target, folder::MAX_BYTES)?;
            size += bytes.len() as u64;
            files.insert(relative, File { bytes, executable: is_executable(&target) });
        }
        // Just past a limit is enough for the folder to be refused.
        if size > folder::MAX_BYTES || files.len() > folder::MAX_FILES {
            break;
        }
    }
    Ok(files)
}

/// Stores a task's input files under their names, and a folder's contents under their paths inside it.
pub(crate) async fn store_inputs(store: &Store, paths: &[PathBuf]) -> Result<Snapshot, Error> {
    let mut inputs = Snapshot::new();
    let mut size = 0;
    for path in paths {
        let files = if path.is_dir() {
            read_folder(
                &path.canonicalize().map_err(failed("read", path))?,
                &["node_modules", "target", "__pycache__", "hivewright-out"],
            )?
        } else {
            Files::from([(
                name_of(path),
                File { bytes: read(path, folder::MAX_BYTES)?, executable: is_executable(path) },
            )])
        };
        size += files.values().map(|file| file.bytes.len() as u64).sum::<u64>();
        if size > folder::MAX_BYTES || inputs.len() + files.len() > folder::MAX_FILES {
            return Err(invalid!(
                "a task takes up to {} input files and {} MiB",
                folder::MAX_FILES,
                folder::MAX_BYTES >> 20
            )
            .into());
        }
        for (name, file) in files {
            let stored =
                Attachment { digest: store.put_file(&file.bytes).await?, executable: file.executable };
            if inputs.insert(name.clone(), stored.clone()).is_some_and(|other| other != stored) {
                return Err(invalid!(
                    "two inputs are named {name}; rename one, or pass the folder that holds both"
                )
                .into());
            }
        }
    }
    Ok(inputs)
}

pub(crate) fn is_vacant(folder: &Path) -> bool {
    !folder.exists() || folder.read_dir().is_ok_and(|mut entries| entries.next().is_none())
}

pub(crate) fn write_folder(folder: &Path, files: &Files) -> Result<(), Invalid> {
    if !is_vacant(folder) {
        return Err(invalid!("{} already exists and is not empty; choose another folder", folder.display()));
    }
    add_to_folder(folder, files)
}

/// Those that are not there are passed over.
pub(crate) fn remove_files(paths: &[PathBuf]) -> Result<(), Invalid> {
    let mut present = paths.iter().filter(|path| path.symlink_metadata().is_ok());
    present.try_for_each(|path| fs::remove_file(path).map_err(failed("remove", path)))
}

pub(crate) fn add_to_folder(folder: &Path, files: &Files) -> Result<(), Invalid> {
    for (relative, file) in files {
        let path = folder.join(relative);
        let mut options = fs::OpenOptions::new();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, if file.executable { 0o777 } else { 0o666 });
        fs::create_dir_all(path.parent().unwrap_or(folder))
            .and_then(|()| options.write(true).create_new(true).open(&path)?.write_all(&file.bytes))
            .map_err(failed("write", &path))?;
    }
    Ok(())
}

/// The store holds users' messages, so only its owner may look inside.
pub(crate) fn create_private_folder(path: &Path) -> Result<(), Invalid> {
    hivewright_tools::create_private_folder(path).map_err(failed("create the folder", path))
}

/// A folder that only its owner can open, and that goes when it is dropped.
pub(crate) fn scratch_folder() -> Result<TempDir, Invalid> {
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    builder.prefix("hivewright-").tempdir().map_err(failed("make a folder in", &std::env::temp_dir()))
}

fn is_executable(path: &Path) -> bool {
    #[cfg(unix)]
    return path.metadata().is_ok_and(|file| std::os::unix::fs::MetadataExt::mode(&file) & 0o100 != 0);
    #[cfg(not(unix))]
    false
}
