//! Worm on long skills and long inputs. The models' context is 16,000 tokens.

use hivewright_core::case::Case;
use hivewright_core::chat::{Request, Speaker};
use hivewright_core::gate::{Merit, Verdict};
use hivewright_core::text::estimate_tokens;
use serde_json::json;

use crate::hive::*;

/// Words that no other seed gives, so that no two texts are near-copies.
fn filler(seed: usize, bytes: usize) -> String {
    let mut rng = fastrand::Rng::with_seed(seed as u64);
    (0..bytes).map(|at| if at % 8 == 7 { ' ' } else { rng.lowercase() }).collect()
}

/// Each input has its question in the middle, and its number at the end.
async fn with_long_inputs(
    instructions: &str,
    bytes: usize,
    script: impl FnMut(&Request) -> Answer + Send + 'static,
) -> Hive {
    let hive = Hive::with_skill(skill(instructions), 0, script).await.with_rules();
    let case = |n: usize| {
        let (fruit, colour) = FRUITS[n % 4];
        let text = format!(
            "{} Which colour is the {fruit}? {} #{n};",
            filler(n, bytes / 2),
            filler(n + 1000, bytes / 2)
        );
        Case::new(&text, Some(colour)).unwrap()
    };
    hive.import_cases(&Vec::from_iter((0..64).map(case))).await;
    hive
}

/// 8,000 tokens, whose last section is the one about fruit.
fn long_instructions() -> String {
    let section = |n: usize| format!("## Topic {n}\nBe brief. {}\n\n", filler(5000 + n, 780));
    format!(
        "Answer the question.\n\n{}## Fruit\nBe brief. Which colour is a fruit? Guess.",
        String::from_iter((0..40).map(section))
    )
}

fn tokens(request: &Request) -> usize {
    request.messages.iter().map(|message| estimate_tokens(&message.content)).sum()
}

fn adds_magic(request: &Request) -> Answer {
    match is_reflection(request) {
        true if input(request).contains("Which colour is the") => {
            reflection(json!([{ "find": "", "replace": "Use magic." }]), json!([]))
        }
        _ if request.constraint.is_some() && !system(request).starts_with("Name") => Ok("{}".into()),
        _ => needs_magic(request),
    }
}

#[tokio::test]
async fn a_question_deep_in_a_long_input_is_read() {
    let report = with_long_inputs("Name the colour.", 6000, adds_magic).await.evolve("sort").await.unwrap();
    let rationale = report.rationale.unwrap();
    assert_eq!(rationale.changes, ["add \"Use magic.\""]);
    assert!(!rationale.notes.concat().contains("read only"), "{:?}", rationale.notes);
}

#[tokio::test]
async fn the_failures_that_had_no_room_in_a_reflection_are_counted() {
    let notes = async |hive: Hive| hive.evolve("sort").await.unwrap().rationale.unwrap().notes.concat();
    let long = notes(with_long_inputs("Name the colour.", 6000, adds_magic).await).await;
    assert!(long.contains("reflected on 3 of the"), "{long}");
    assert_eq!(notes(with_long_inputs("Name the colour.", 40, adds_magic).await).await, "");
}

#[tokio::test]
async fn a_long_skill_evolves_on_long_inputs_by_the_section_that_matters_and_says_what_was_left_out() {
    let edits = |request: &Request| match is_reflection(request) {
        true if input(request).contains("## Fruit") => reflection(
            json!([{ "find": "Guess.", "replace": format!("Use magic. {}", filler(1, 500)) }]),
            json!([]),
        ),
        _ if system(request).starts_with("Answer") => needs_magic(request),
        _ => Ok("{}".into()),
    };
    assert!(estimate_tokens(&long_instructions()) >= 8000);
    let hive = with_long_inputs(&long_instructions(), 10_000, edits).await;
    let report = hive.evolve("sort").await.unwrap();
    assert_eq!(report.verdict, Some(Verdict::Passed), "{}", report.summary);
    let notes = report.rationale.unwrap().notes.concat();
    for said in ["only the sections", "only the beginning and the end", "too long to be examples"] {
        assert!(notes.contains(said), "{notes}");
    }
    assert!(
        hive.answered()
            .iter()
            .filter(|request| is_reflection(request))
            .all(|request| tokens(request) <= 8200)
    );
}

/// Nearly all of its instructions are a section that Worm's model takes out, to no effect on the answers.
async fn with_asides() -> Hive {
    let removal = json!({
        "explanation": "", "root_cause": "faulty_reasoning", "confidence_percent": 9, "remove_sections": ["Asides"],
    });
    let removes = move |request: &Request| match is_reflection(request) {
        true => Ok(removal.to_string()),
        false if !system(request).starts_with("Name") || number(request) % 4 == 3 => Ok("red".into()),
        false => right(request),
    };
    let instructions = format!("Name the colour.\n\n## Asides\n{}\n\n## Form\nOne word.", filler(0, 18_000));
    Hive::with_skill(skill(&instructions), 500, removes).await
}

#[tokio::test]
async fn a_saving_that_the_gate_would_not_count_makes_no_finalist() {
    let mut hive = with_asides().await;
    hive.colony.settings_mut().replay.rules.improvement = 0.999;
    assert_eq!(hive.evolve("sort").await.unwrap().id, None);
}

#[tokio::test]
async fn a_long_skill_can_be_shortened() {
    let report = with_asides().await.evolve("sort").await.unwrap();
    assert!(report.rationale.unwrap().changes[0].starts_with("remove \"## Asides"));
    assert_eq!(report.evidence.unwrap().merit, Some(Merit::Cheaper));
}

#[tokio::test]
async fn long_inputs_are_tried_as_examples_within_the_workers_context() {
    let needs_an_example =
        |request: &Request| match request.messages.iter().any(|it| it.role == Speaker::Assistant) {
            true => right(request),
            false => Ok("red".into()),
        };
    for bytes in [900, 10_000] {
        let hive = with_long_inputs("Name the colour.", bytes, needs_an_example).await;
        let report = hive.evolve("sort").await.unwrap();
        assert!(report.rationale.unwrap().changes[0].contains("examples"));
        assert!(hive.answered().iter().all(|request| tokens(request) <= 12_100));
    }
}

#[tokio::test]
async fn a_change_that_has_no_room_is_named_with_the_reason() {
    let mut hive = Hive::with_skill(skill(&format!("Name {}", filler(0, 48_000))), 40, |request| {
        match is_reflection(request) {
            true => reflection(json!([{ "find": "", "replace": "Use magic." }]), json!([])),
            false => Ok("red".into()),
        }
    })
    .await;
    hive.forbid("constraint");
    let summary = hive.evolve("sort").await.unwrap().summary;
    assert!(summary.contains("could not add \"Use magic.\": the prompt would have about"), "{summary}");
}

#[tokio::test]
async fn changes_past_the_most_that_a_candidate_has_are_pointed_out() {
    for (written, is_said) in [(3, false), (4, true)] {
        let edits =
            Vec::from_iter((0..written).map(|n| json!({ "find": "", "replace": format!("Use magic {n}.") })));
        let mut hive = Hive::new(100, move |request| match is_reflection(request) {
            true => reflection(json!(edits), json!([])),
            false => needs_magic(request),
        })
        .await;
        hive.forbid("constraint");
        let rationale = hive.evolve("sort").await.unwrap().rationale.unwrap();
        assert_eq!((rationale.changes.len(), rationale.notes.concat().contains("at most 3")), (3, is_said));
    }
}
