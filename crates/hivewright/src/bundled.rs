//! The skills and cases that are built into the binary.

use std::sync::LazyLock;

use hivewright_colony::Library;
use hivewright_core::case::Case;
use hivewright_core::case_file::{self, Columns};
use hivewright_core::skill::Skill;
use hivewright_core::skill::folder::{self, File, Files, Loaded};
use hivewright_core::{Invalid, invalid};
use include_dir::{Dir, DirEntry, include_dir};

static SKILLS: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/../../skills");
/// Only `demo` installs this one.
const DEMO: &str = "support-triage";

fn load(skill: &Dir<'_>) -> Result<Loaded, Invalid> {
    let mut files = Files::new();
    let mut entries = Vec::from_iter(skill.entries());
    while let Some(entry) = entries.pop() {
        entries.extend(entry.children());
        if let (DirEntry::File(file), Ok(path)) = (entry, entry.path().strip_prefix(skill.path())) {
            files.insert(
                path.to_string_lossy().into_owned(),
                File { bytes: file.contents().into(), executable: false },
            );
        }
    }
    folder::read(&skill.path().to_string_lossy(), &files)
}

fn folders() -> impl Iterator<Item = &'static Dir<'static>> {
    SKILLS.dirs().filter(|skill| !skill.path().ends_with(DEMO))
}

fn names() -> impl Iterator<Item = &'static str> {
    folders().filter_map(|skill| skill.path().to_str())
}

pub(crate) fn has(name: &str) -> bool {
    names().any(|bundled| bundled == name)
}

/// The skills are parsed once, when one is first needed.
pub(crate) fn library() -> Library {
    static PARSED: LazyLock<Result<Vec<Loaded>, Invalid>> = LazyLock::new(|| folders().map(load).collect());
    Library { names: names().collect(), load: || PARSED.as_deref().map_err(Invalid::clone) }
}

pub(crate) fn support_triage() -> Result<Skill, Invalid> {
    Ok(load(SKILLS.get_dir(DEMO).ok_or_else(|| invalid!("this build has no {DEMO} skill"))?)?.skill)
}

pub(crate) fn support_messages() -> Result<Vec<Case>, Invalid> {
    let bytes = include_bytes!("../../../examples/support-triage.csv");
    Ok(case_file::read("support-triage.csv", bytes, &Columns::default(), &[], None)?.cases)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_skill_has_the_name_of_its_folder() {
        let skills = (library().load)().unwrap();
        assert!(!skills.is_empty() && skills.iter().all(|bundled| has(&bundled.skill.name)));
        assert!(!has(DEMO) && !has("coding/"));
    }
}
