//! The files of a skill's folder.

use std::collections::BTreeMap;

use fastrand::Rng;
use hivewright_core::Digest;
use hivewright_core::skill::folder::{self, File, Files};

use crate::{fuzz, mutate};

const FOLDER: [(&str, &str); 6] = [
    (
        "SKILL.md",
        "---\nname: triage\ndescription: >\n  Use when: late\nallowed-tools: shell Bash(git add:*)\n\
         metadata: {version: 1.10, tags: [a, b]}\nlicense: &a \"MIT\"\nowner: *a\n---\n\nSort it.\n",
    ),
    (
        "skill.toml",
        "max_output_tokens = 20\n[grader]\nkind = \"regex\"\npattern = '(\\d+)'\n[output]\n\
         schema_file = \"s.json\"\n[work]\nchecks = [\"\"\"a\nb\"\"\"]\n",
    ),
    ("s.json", r#"{"type": "object", "properties": {"a": {"enum": [1.5, null]}}}"#),
    (
        "lessons.md",
        "# Lessons\n## Approach\n- Look\n  twice.\n1. \"a\\nb\"\n\n## Mistakes to avoid:\n* Guessing.\n",
    ),
    ("examples.jsonl", "{\"input\": \"退款\", \"output\": {\"a\": 1.10}}\n"),
    ("pool.jsonl", "{\"input\": \"a\", \"output\": \"b\"}\n\n{\"input\": 1, \"output\": true}\n"),
];

#[test]
fn a_damaged_folder_that_loads_can_be_exported_and_read_back() {
    let make = |rng: &mut Rng| {
        let (path, text) = FOLDER[*mutate::pick(rng, &[0, 0, 0, 1, 2, 3, 3, 4, 5])];
        (path, mutate::text(rng, &[text]))
    };
    fuzz(400, make, |(damaged, new)| {
        let file = |(path, text): (&str, &str)| {
            let bytes = if path == *damaged { new.as_str() } else { text }.into();
            (path.to_owned(), File { bytes, executable: false })
        };
        let Ok(first) = folder::read("triage", &Files::from(FOLDER.map(file))) else { return false };
        let blobs: BTreeMap<_, _> = first.blobs.into_iter().map(|blob| (Digest::of(&blob), blob)).collect();
        let mut second = folder::read("triage", &folder::write(&first.skill, &blobs).unwrap()).unwrap().skill;
        // An export fills in or clips the description.
        second.description.clone_from(&first.skill.description);
        assert_eq!(second, first.skill);
        true
    });
}
