//! The files of a skill's folder: their names, their paths and how large they may be.

use std::collections::BTreeMap;

use crate::{Invalid, invalid};

pub const MAX_FILES: usize = 1000;
pub const MAX_BYTES: u64 = 32 << 20;
/// For settings, schemas, lessons and fixed examples, which are parsed whole and go into every request.
pub(super) const MAX_PART_BYTES: usize = 1 << 20;
/// `SKILL.md` repeats those in its generated section.
pub(super) const MAX_DOCUMENT_BYTES: usize = 4 * MAX_PART_BYTES;

pub(super) const SKILL_MD: &str = "SKILL.md";
pub(super) const SKILL_TOML: &str = "skill.toml";
pub(super) const LESSONS: &str = "lessons.md";
pub(super) const EXAMPLES: &str = "examples.jsonl";
pub(super) const WEIGHTS: &str = "student.bin";
pub(super) const POOL: &str = "pool.jsonl";

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct File {
    pub bytes: Vec<u8>,
    pub executable: bool,
}

/// A folder's files, by their relative path with `/` between its parts.
pub type Files = BTreeMap<String, File>;

/// Where one of Hivewright's files goes. It gives way to an attachment that has its usual name.
pub(super) fn own_path(usual: &str, mut is_taken: impl FnMut(&str) -> bool) -> String {
    let mut path = usual.to_owned();
    while is_taken(&path) {
        path.insert_str(0, "hivewright-");
    }
    path
}

pub(super) fn check_size(folder_name: &str, files: &Files) -> Result<(), Invalid> {
    let remedy = "move out what the skill does not need";
    if files.len() > MAX_FILES {
        return Err(invalid!("{folder_name} has more than {MAX_FILES} files; {remedy}"));
    }
    if files.values().map(|file| file.bytes.len() as u64).sum::<u64>() > MAX_BYTES {
        return Err(invalid!("{folder_name} holds more than {} MiB; {remedy}", MAX_BYTES >> 20));
    }
    Ok(())
}

/// Refuses a path that would leave the folder on any system, Windows included.
pub fn check_path(path: &str) -> Result<(), Invalid> {
    let is_a_name = |part: &str| {
        let has_drive = matches!(part.as_bytes(), [letter, b':', ..] if letter.is_ascii_alphabetic());
        !has_drive && !part.trim_matches(['.', ' ']).is_empty() && !part.contains(['\\', '\0'])
    };
    if path.split('/').all(is_a_name) {
        return Ok(());
    }
    Err(invalid!("{path:?} is not a path inside the folder; use a relative one such as scripts/run.py"))
}
