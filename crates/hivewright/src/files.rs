//! Reading and writing users' files. Nothing that exists is ever overwritten.

use std::fs;
use std::io::{self, Read, Write};
use std::path::Path;

use hivewright_core::case::{Case, MAX_TEXT_BYTES};
use hivewright_core::case_file::{self, Columns};
use hivewright_core::grader::Grader;
use hivewright_core::skill::folder::{self, File, Files, Loaded};
use hivewright_core::{Invalid, invalid};
use walkdir::WalkDir;

fn failed(verb: &str, path: &Path) -> impl Fn(io::Error) -> Invalid {
    move |error| invalid!("cannot {verb} {}: {error}", path.display())
}

/// Stops at the limit, so that an endless file is refused as quickly as a large one.
fn read(path: &Path, limit: u64) -> Result<Vec<u8>, Invalid> {
    let mut bytes = Vec::new();
    fs::File::open(path)
        .and_then(|file| file.take(limit + 1).read_to_end(&mut bytes))
        .map_err(failed("read", path))?;
    if bytes.len() as u64 > limit {
        return Err(invalid!("{} is over the limit of {} KiB", path.display(), limit / 1024));
    }
    Ok(bytes)
}

pub(crate) fn read_text(path: &Path) -> Result<String, Invalid> {
    hivewright_core::decode(&path.display().to_string(), &read(path, MAX_TEXT_BYTES as u64)?)
}

pub(crate) fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// Reads a file of cases, all of which `grader` must be able to grade.
pub(crate) fn read_cases(path: &Path, columns: &Columns, grader: &Grader) -> Result<Vec<Case>, Invalid> {
    let accept = |case: &Case| grader.check(case.expected.as_deref()).map(drop);
    case_file::read(&name_of(path), &read(path, case_file::MAX_FILE_BYTES)?, columns, &accept)
}

/// Reads a skill's folder, or the folder of the SKILL.md that is named. Hidden files such as `.env` are left out.
pub(crate) fn read_skill(path: &Path) -> Result<Loaded, Invalid> {
    let mut root = path.canonicalize().map_err(failed("read", path))?;
    if root.is_file() && !(name_of(&root).eq_ignore_ascii_case("SKILL.md") && root.pop()) {
        return Err(invalid!(
            "{0} is not a skill folder; make one with `hivewright skill new NAME --prompt {0}`",
            path.display()
        ));
    }
    let (mut files, mut size) = (Files::new(), 0);
    let visible = WalkDir::new(&root)
        .min_depth(1)
        .into_iter()
        .filter_entry(|entry| !name_of(entry.path()).starts_with('.'));
    for entry in visible {
        let entry = entry.map_err(|error| invalid!("cannot read {}: {error}", path.display()))?;
        let parts = entry.path().strip_prefix(&root).unwrap_or(entry.path()).iter();
        let relative = parts.map(|part| part.to_string_lossy()).collect::<Vec<_>>().join("/");
        let target = entry.path().canonicalize().map_err(failed("read", entry.path()))?;
        if !target.starts_with(&root) {
            return Err(invalid!(
                "{relative} is a link that leads out of {}; copy its target in",
                path.display()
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
    let loaded = folder::read(&name_of(&root), &files)?;
    loaded.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
    Ok(loaded)
}

pub(crate) fn is_vacant(folder: &Path) -> bool {
    !folder.exists() || folder.read_dir().is_ok_and(|mut entries| entries.next().is_none())
}

pub(crate) fn write_folder(folder: &Path, files: &Files) -> Result<(), Invalid> {
    if !is_vacant(folder) {
        return Err(invalid!("{} already exists and is not empty; choose another folder", folder.display()));
    }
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
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path).map_err(failed("create the state folder", path))
}

fn is_executable(path: &Path) -> bool {
    #[cfg(unix)]
    return path.metadata().is_ok_and(|file| std::os::unix::fs::MetadataExt::mode(&file) & 0o100 != 0);
    #[cfg(not(unix))]
    false
}
