//! Any skill, however awkward its texts, is exported and read back unchanged.

use std::collections::BTreeMap;

use hivewright_core::Digest;
use hivewright_core::chat::Constraint;
use hivewright_core::grader::{Grader, Graders, Weighted};
use hivewright_core::skill::{Attachment, Example, Lesson, LessonKind, Nearest, Skill, folder};
use proptest::collection::{btree_map, vec};
use proptest::option;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use serde_json::json;

use crate::{document, export, learned};

/// Text made of what means something to YAML, TOML, Markdown or the generated section.
fn awkward() -> BoxedStrategy<String> {
    let marked = document(&export(&learned()));
    let markers = marked.lines().filter(|line| line.starts_with("<!--"));
    let syntax = "---|\n---\n|\"|'|'''|\"\"\"|\\|\\n|\n|\r\n|\r|\t| |: | #|- |## Approach|```|(|)|,|<<|~|null|no|1.10|\
                  grader|contains|-->|退款|\u{85}|\u{2028}|\u{feff}|\u{7f}|word";
    let pieces: Vec<String> = syntax.split('|').chain(markers).map(str::to_owned).collect();
    let any_char = any::<char>().prop_filter("text has no NUL", |c| *c != '\0').prop_map(String::from);
    vec(prop_oneof![8 => select(pieces), 1 => any_char], 0..5).prop_map(|pieces| pieces.concat()).boxed()
}

fn not_blank() -> impl Strategy<Value = String> {
    awkward().prop_filter("it is not blank", |text| !text.trim().is_empty())
}

fn examples(least: usize) -> impl Strategy<Value = Vec<Example>> {
    vec((awkward(), awkward()).prop_map(|(input, output)| Example { input: input.into(), output }), least..3)
}

fn schema() -> impl Strategy<Value = serde_json::Value> {
    awkward().prop_map(|text| json!({"enum": [null, text]}))
}

fn grader() -> impl Strategy<Value = Graders> {
    let terms = option::of((option::of("[a-z]{1,8}"), 0.1..9.0, any::<bool>()));
    let weighted = (kind(), terms).prop_map(|(grader, terms)| match terms {
        Some((name, weight, required)) => Weighted { grader, name, weight, required },
        None => grader.into(),
    });
    vec(weighted, 1..4).prop_map(Graders::from_iter)
}

fn kind() -> impl Strategy<Value = Grader> {
    prop_oneof![
        Just(Grader::Equality {}),
        Just(Grader::F1 {}),
        option::of(1..99u32).prop_map(|max_words| Grader::Length { max_words, max_characters: Some(80) }),
        option::of(not_blank()).prop_map(|text| Grader::Contains { text }),
        option::of(awkward()).prop_map(|text| Grader::Regex { pattern: text.as_deref().map(regex::escape) }),
        (0.0..1e9, any::<bool>()).prop_map(|(tolerance, relative)| Grader::Number { tolerance, relative }),
        (option::of(schema()), vec(awkward(), 0..3))
            .prop_map(|(schema, fields)| Grader::Json { schema, fields }),
        not_blank().prop_map(|rubric| Grader::Judge { rubric }),
    ]
}

fn attachments() -> impl Strategy<Value = BTreeMap<String, Attachment>> {
    let paths = "scripts/run.py lessons.md hivewright-lessons.md Examples.jsonl pool.jsonl/a output.schema.json skill.md";
    let attachment =
        any::<bool>().prop_map(|executable| Attachment { digest: Digest::of("blob"), executable });
    btree_map(select(paths.split(' ').map(str::to_owned).collect::<Vec<_>>()), attachment, 0..4)
}

prop_compose! {
    fn front_matter()(
        name in select(["triage", "123", "null", "工单-2"].as_slice()),
        description in not_blank(),
        license in option::of(awkward()),
        compatibility in option::of(awkward()),
        allowed_tools in vec(awkward(), 0..3),
        metadata in btree_map(awkward(), awkward(), 0..3),
    ) -> Skill {
        let name = name.into();
        let description = description.trim().into();
        Skill { name, description, license, compatibility, allowed_tools, metadata, ..Skill::default() }
    }
}

prop_compose! {
    fn skill()(
        front in front_matter(),
        instructions in not_blank(),
        lessons in vec((select(LessonKind::ALL.as_slice()), awkward()), 0..4),
        examples in examples(0),
        nearest in option::of((1..=20_usize, examples(1)).prop_map(|(count, pool)| Nearest { count, pool, encoder: None })),
        output in option::of(prop_oneof![
            vec(not_blank(), 1..3).prop_map(Constraint::Labels),
            schema().prop_map(Constraint::Schema),
        ]),
        max_output_tokens in option::of(1_u32..),
        grader in grader(),
        attachments in attachments(),
    ) -> Skill {
        let mut lessons: Vec<Lesson> = lessons.into_iter().map(|(kind, text)| Lesson { kind, text }).collect();
        lessons.sort_by_key(|lesson| lesson.kind);
        Skill { instructions, lessons, examples, nearest, output, max_output_tokens, grader, attachments, ..front }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn an_exported_skill_reads_back_the_same(skill in skill()) {
        let files = export(&skill);
        // The reference parser cuts the file at the second `---`, wherever that is.
        let text = document(&files);
        prop_assert_eq!(text[3..].find("---"), text[3..].find("\n---\n").map(|at| at + 1));
        let loaded = folder::read(&skill.name, &files).unwrap();
        prop_assert_eq!(loaded.blobs.len(), skill.attachments.len());
        prop_assert_eq!(loaded.skill, skill);
    }
}
