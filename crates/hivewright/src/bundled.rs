//! The skills and cases that are built into the binary.

use hivewright_core::Invalid;
use hivewright_core::case::Case;
use hivewright_core::case_file::{self, Columns};
use hivewright_core::skill::{Skill, folder};

/// The skill that answers when none is named.
pub(crate) const GENERAL: &str = "general";

fn skill(name: &str, files: &[(&str, &str)]) -> Result<Skill, Invalid> {
    let file = |&(path, text): &(&str, &str)| {
        (path.to_owned(), folder::File { bytes: text.into(), executable: false })
    };
    Ok(folder::read(name, &files.iter().map(file).collect())?.skill)
}

pub(crate) fn general() -> Result<Skill, Invalid> {
    skill(GENERAL, &[("SKILL.md", include_str!("../../../skills/general/SKILL.md"))])
}

pub(crate) fn support_triage() -> Result<Skill, Invalid> {
    let files = [
        ("SKILL.md", include_str!("../../../skills/support-triage/SKILL.md")),
        ("skill.toml", include_str!("../../../skills/support-triage/skill.toml")),
    ];
    skill("support-triage", &files)
}

pub(crate) fn support_messages() -> Result<Vec<Case>, Invalid> {
    let bytes = include_bytes!("../../../examples/support-triage.csv");
    case_file::read("support-triage.csv", bytes, &Columns::default(), &|_| Ok(()))
}
