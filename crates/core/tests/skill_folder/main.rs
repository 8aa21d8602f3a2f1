//! Skill folders as people write them, and as Hivewright exports them.
#![allow(clippy::unwrap_used)]

mod round_trip;

use std::collections::BTreeMap;

use hivewright_core::Digest;
use hivewright_core::chat::Constraint;
use hivewright_core::grader::Grader;
use hivewright_core::skill::folder::{self, File, Files, Loaded, MAX_BYTES, MAX_FILES};
use hivewright_core::skill::{Attachment, Example, Lesson, LessonKind, Nearest, Skill};
use serde_json::json;

const PLAIN: &str = "---\nname: triage\ndescription: Sorts tickets.\n---\n\nSort it.\n";

fn plain() -> Skill {
    Skill {
        name: "triage".into(),
        description: "Sorts tickets.".into(),
        instructions: "Sort it.".into(),
        ..Skill::default()
    }
}

fn learned() -> Skill {
    let example = Example { input: "Late parcel".into(), output: "delivery".into() };
    Skill {
        lessons: vec![Lesson { kind: LessonKind::Mistake, text: "Never guess.".into() }],
        examples: vec![example.clone()],
        nearest: Some(Nearest { count: 2, pool: vec![example], encoder: None }),
        output: Some(Constraint::Labels(vec!["delivery".into(), "refund".into()])),
        ..plain()
    }
}

fn files(texts: &[(&str, &str)]) -> Files {
    let file = |text: &str| File { bytes: text.into(), executable: false };
    texts.iter().map(|(path, text)| ((*path).to_owned(), file(text))).collect()
}

fn export(skill: &Skill) -> Files {
    folder::write(skill, &BTreeMap::from([(Digest::of("blob"), b"blob".to_vec())])).unwrap()
}

fn document(files: &Files) -> String {
    String::from_utf8(files["SKILL.md"].bytes.clone()).unwrap()
}

/// Reads a folder, and compares with its skill and a phrase of each warning.
#[track_caller]
fn check(files: &Files, wanted: &Skill, phrases: &[&str]) {
    let Loaded { skill, warnings, .. } = folder::read("triage", files).unwrap();
    assert_eq!(&skill, wanted);
    assert_eq!(warnings.len(), phrases.len(), "{warnings:?}");
    assert!(warnings.iter().zip(phrases).all(|(warning, phrase)| warning.contains(phrase)), "{warnings:?}");
}

#[track_caller]
fn check_fields(fields: &str, wanted: Skill, phrases: &[&str]) {
    check(&files(&[("SKILL.md", &PLAIN.replace("---\n\n", &format!("{fields}\n---\n")))]), &wanted, phrases);
}

#[track_caller]
fn check_refused(files: &Files, phrase: &str) {
    let error = folder::read("triage", files).unwrap_err().0;
    assert!(error.contains(phrase), "{error}");
}

#[test]
fn a_plain_skill_is_one_plain_file() {
    assert_eq!(export(&plain()), files(&[("SKILL.md", PLAIN)]));
}

#[test]
fn the_way_a_file_was_saved_does_not_change_the_skill() {
    for text in [format!("\u{feff}{PLAIN}"), PLAIN.replace('\n', "\r\n"), format!("\n{PLAIN}\n\n")] {
        check(&files(&[("SKILL.md", &text)]), &plain(), &[]);
    }
    check(&files(&[("skill.md", PLAIN)]), &plain(), &["read as SKILL.md"]);
}

#[test]
fn line_ends_and_the_case_of_names_change_nothing_in_any_file() {
    let mut skill = learned();
    skill.work.checks = vec!["make\nmake test".into()];
    for ending in ["\r\n", "\r"] {
        let resaved = |(path, file): (String, File)| {
            let bytes = String::from_utf8(file.bytes).unwrap().replace('\n', ending).into();
            (path, File { bytes, ..file })
        };
        check(&export(&skill).into_iter().map(resaved).collect(), &skill, &[]);
    }
    let shouted = export(&skill).into_iter().map(|(path, file)| (path.to_uppercase(), file));
    check(&shouted.collect(), &skill, &["is read as"; 5]);
    let tools = Skill { allowed_tools: vec!["shell".into(), "sql".into()], ..plain() };
    check_fields("Allowed_Tools: shell，sql", tools, &[]);
}

#[test]
fn an_example_keeps_its_digits_and_cannot_be_null() {
    let with = |line| files(&[("SKILL.md", PLAIN), ("skill.toml", ""), ("examples.jsonl", line)]);
    let examples = vec![Example { input: "12345678901234567890123".into(), output: "1.10".into() }];
    check(
        &with(r#"{"Input": 12345678901234567890123, "Output": 1.10}"#),
        &Skill { examples, ..plain() },
        &[],
    );
    check_refused(&with(r#"{"input": "a", "output": null}"#), "line 1: a value is null");
}

#[test]
fn a_character_that_only_looks_like_syntax_is_named() {
    for (settings, code) in [("model = “a/b”", "U+201C"), ("\nmodel\u{a0}= 'a/b'", "U+00A0")] {
        check_refused(&files(&[("SKILL.md", PLAIN), ("skill.toml", settings)]), code);
    }
}

#[test]
fn a_bent_name_or_description_loads_with_a_warning() {
    let long = "x".repeat(1025);
    for (from, to, description, warning) in [
        ("name: triage\n", "", "Sorts tickets.", "after its folder"),
        ("triage", "Triage", "Sorts tickets.", "not a valid name"),
        ("Sorts tickets.", "Use when: it is\n  late", "Use when: it is late", "read as text"),
        ("Sorts tickets.", &long, &long, "more than 1024"),
        ("description: Sorts tickets.\n", "", "", "no description"),
    ] {
        let skill = Skill { description: description.into(), ..plain() };
        check(&files(&[("SKILL.md", &PLAIN.replace(from, to))]), &skill, &[warning]);
    }
}

#[test]
fn unknown_keys_and_other_values_are_kept_as_metadata_as_written() {
    let metadata = [("version", "1.10"), ("beta", "no"), ("tags", r#"["a","b"]"#)];
    let skill = Skill { metadata: metadata.map(|(key, value)| (key.into(), value.into())).into(), ..plain() };
    check_fields(
        "version: 1.10\nmetadata:\n  beta: no\n  tags: [a, b]",
        skill,
        &["metadata.tags", "version"],
    );
}

#[test]
fn tools_may_be_spaced_listed_or_separated_by_commas() {
    let skill = Skill { allowed_tools: vec!["Read".into(), "Bash(git add:*)".into()], ..plain() };
    check_fields("allowed-tools: Read Bash(git add:*)", skill.clone(), &[]);
    check_fields("allowed-tools: Read, Bash(git add:*)", skill.clone(), &[]);
    check_fields("allowed-tools:\n- Read\n- Bash(git add:*)", skill, &["is a list"]);
}

#[test]
fn metadata_can_name_a_grader() {
    check_fields(
        "metadata: {grader: contains}",
        Skill { grader: Grader::Contains { text: None }.into(), ..plain() },
        &[],
    );
    let skill = Skill { metadata: [("grader".into(), "ann".into())].into(), ..plain() };
    check_fields("metadata: {grader: ann}", skill, &["names no grader"]);
}

#[test]
fn hand_written_settings_lessons_and_examples_are_read() {
    let folder = files(&[
        ("SKILL.md", PLAIN),
        ("skill.toml", "max_output_tokens = 9\n[grader]\nkind = 'json'\nschema_file = './s.json'\n"),
        ("s.json", r#"{"const": null}"#),
        (
            "lessons.md",
            "# Lessons\r\n## Mistakes to avoid\r\n* \"Never\"\r\n\r\n## approach\r\n1. Read\r\n   it.\r\n",
        ),
        ("examples.jsonl", "{\"input\": \"a\", \"output\": {\"b\": 1}}\n\n"),
    ]);
    let lesson = |kind, text: &str| Lesson { kind, text: text.into() };
    let skill = Skill {
        max_output_tokens: Some(9),
        grader: Grader::Json { schema: Some(json!({"const": null})), fields: Vec::new() }.into(),
        lessons: vec![lesson(LessonKind::Approach, "Read it."), lesson(LessonKind::Mistake, "\"Never\"")],
        examples: vec![Example { input: "a".into(), output: r#"{"b":1}"#.into() }],
        ..plain()
    };
    check(&folder, &skill, &[]);
}

#[test]
fn a_third_partys_lessons_file_is_an_attachment() {
    let attachment = Attachment { digest: Digest::of("blob"), executable: false };
    let skill = Skill { attachments: [("lessons.md".into(), attachment)].into(), ..plain() };
    check(&files(&[("SKILL.md", PLAIN), ("lessons.md", "blob")]), &skill, &["kept as an attachment"]);
}

#[test]
fn a_broken_file_is_an_error_that_names_the_cause() {
    for (path, text, phrase) in [
        ("SKILL.md", "---\nname: triage\nSort it.", "never ends"),
        ("SKILL.md", "---\nname: triage\n---\n", "no instructions"),
        ("SKILL.md", "---\nname: a\nname: b\n---\nSort it.", "line 3"),
        ("SKILL.md", "---\nmetadata: {grader: judge}\n---\nSort it.", "needs a rubric"),
        ("skill.toml", "\nmax_tokens = 5", "line 2: unknown field `max_tokens`"),
        ("skill.toml", "[grader]\nkind = 'number'\nmargin = 1", "unknown field `margin`"),
        ("skill.toml", "[grader]\nkind = 'equality'\nschema_file = 's.json'", "for a json grader"),
        ("skill.toml", "[output]", "either labels or schema_file"),
        ("skill.toml", "[output]\nschema_file = 's.json'", "is not in the skill's folder"),
        ("skill.toml", "[output]\nschema_file = '../s.json'", "not a path inside"),
        ("skill.toml", "[nearest]\ncount = 3", "add examples to pool.jsonl"),
        ("lessons.md", "## Approach\n- a\n## Tips\n- b", "lessons.md, line 3"),
        ("examples.jsonl", "\n{\"input\": \"a\"}", "examples.jsonl, line 2: missing field `output`"),
    ] {
        check_refused(&files(&[("SKILL.md", PLAIN), ("skill.toml", ""), (path, text)]), phrase);
    }
    check_refused(&Files::new(), "has no SKILL.md");
}

#[test]
fn a_path_that_leaves_the_folder_is_refused_both_ways() {
    for path in ["../a", "a/../../b", "/a", "C:/a", "..\\a", "a//b", ""] {
        check_refused(&files(&[("SKILL.md", PLAIN), (path, "")]), "not a path inside");
        let attachment = Attachment { digest: Digest::of(""), executable: false };
        let skill = Skill { attachments: [(path.into(), attachment)].into(), ..plain() };
        assert!(folder::write(&skill, &[(Digest::of(""), Vec::new())].into()).is_err(), "{path}");
    }
}

#[test]
fn a_folder_beyond_the_limits_is_refused() {
    let file = |size| File { bytes: vec![0; size], executable: false };
    check_refused(&(0..=MAX_FILES).map(|n| (n.to_string(), file(0))).collect(), "more than 1000 files");
    check_refused(&[("a".into(), file(MAX_BYTES as usize + 1))].into(), "more than 32 MiB");
}

#[test]
fn an_export_tells_other_agents_everything_in_skill_md() {
    let text = document(&export(&learned()));
    for phrase in ["- Never guess.", "delivery\nrefund", "Late parcel", "pool.jsonl"] {
        assert!(text.contains(phrase), "{text}");
    }
}

#[test]
fn an_export_fits_the_description_to_the_validator() {
    for (description, length) in [("é".repeat(2000), 1024), (String::new(), "Sort it.".len())] {
        let loaded = folder::read("triage", &export(&Skill { description, ..plain() })).unwrap();
        assert_eq!(loaded.skill.description.chars().count(), length);
    }
}

#[test]
fn only_an_edit_that_is_lost_gives_a_warning() {
    let text = document(&export(&learned()));
    let with = |path, text: &str| export(&learned()).into_iter().chain(files(&[(path, text)])).collect();
    check(&with("SKILL.md", &text.replace("Never", "Always")), &learned(), &["edits there are lost"]);
    check(&with("SKILL.md", &text.replace('\n', "\r\n")), &learned(), &[]);
    check(&with("lessons.md", ""), &Skill { lessons: Vec::new(), ..learned() }, &[]);
    let longer = Skill { instructions: "Sort it.\n\nBe brief.".into(), ..learned() };
    check(&with("SKILL.md", &format!("{text}Be brief.\n")), &longer, &[]);
    check(&files(&[("SKILL.md", &text)]), &plain(), &["add the whole folder"]);
}
