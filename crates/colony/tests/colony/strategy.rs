//! What a strategy can change, and what it cannot.

use std::collections::BTreeSet;

use hivewright_colony::meta::{self, Strategy};
use serde_json::json;

use crate::hive::*;

const SMALL: [(&str, &str); 4] = [
    ("enough_failures = 3", "enough_failures = 16"),
    ("study_batches = 4", "study_batches = 2"),
    ("first_rung_cases = 16", "first_rung_cases = 4"),
    ("rungs = 3", "rungs = 2"),
];

/// The requests of a small search with these edits to its strategy.
async fn requests(edits: &[(&str, &str)], rounds: usize) -> BTreeSet<String> {
    let mut hive = Hive::new(100, needs_both).await;
    hive.colony.settings_mut().replay.max_pairs = Some(1);
    hive.adopt(&[&SMALL, edits].concat()).await;
    for _ in 0..rounds {
        hive.evolve("sort").await.unwrap();
    }
    hive.answered().iter().map(|request| json!(request).to_string()).collect()
}

async fn each_changes_the_search(rounds: usize, edits: &[(&str, &str)]) {
    let usual = requests(&[], rounds).await;
    assert!(usual == requests(&[], rounds).await, "the same strategy makes the same search");
    for edit in edits {
        assert!(usual != requests(&[*edit], rounds).await, "{edit:?} changed nothing");
    }
}

#[tokio::test]
async fn each_parameter_changes_the_search() {
    let edits = [
        ("reflection_depth = 2", "reflection_depth = 3"),
        ("= \"moderate\"", "= \"simple\""),
        ("study_cases = 16", "study_cases = 8"),
        ("study_batches = 2", "study_batches = 1"),
        ("enough_failures = 16", "enough_failures = 1"),
        ("reflections = 1", "reflections = 2"),
        ("reflection_tokens = 1000", "reflection_tokens = 200"),
        ("variants = 6", "variants = 2"),
        ("first_rung_cases = 4", "first_rung_cases = 5"),
        ("rungs = 2", "rungs = 3"),
        ("[3, 6]", "[2]"),
        ("fixed_examples = 10", "fixed_examples = 4"),
        ("edit = 1.0", "edit = 0"),
        ("lessons = 1.0", "lessons = 0"),
        ("fixed_examples = 1.0", "fixed_examples = 0"),
        ("nearest_examples = 1.0", "nearest_examples = 0"),
        ("merge = 1.0", "merge = 0"),
    ];
    each_changes_the_search(1, &edits).await;
}

#[tokio::test]
async fn the_prompt_and_each_function_of_the_policy_change_the_search() {
    let edits = [
        ("State general rules", "State rules"),
        ("if variant.room == 0", "if !variant.is_live"),
        ("/ (1.0 + failure.repeats)", "* failure.repeats"),
        ("(operator.wins + 1.0)", "(if operator.name == \"edit\" { 0 } else { 1.0 })"),
    ];
    each_changes_the_search(2, &edits).await;
}

#[tokio::test]
async fn the_heavier_operator_gets_the_only_place() {
    for (heavy, change) in [("lessons", "add the lesson"), ("nearest_examples", "show the 3 nearest")] {
        let hive = Hive::new(100, needs_both).await;
        let weight = (format!("{heavy} = 1.0"), format!("{heavy} = 2.0"));
        hive.adopt(&[("variants = 6", "variants = 1"), (&weight.0, &weight.1), SMALL[2]]).await;
        hive.evolve("sort").await.unwrap();
        let tree = meta::archive(hive.colony.store(), "sort").await.unwrap();
        assert!(tree.len() == 2 && tree[1].changes[0].starts_with(change), "{tree:?}");
    }
}

#[tokio::test]
async fn risk_tolerance_is_the_share_of_places_for_what_is_unproven() {
    let mut raced = Vec::new();
    for risk in ["0", "0.3", "1"] {
        let mut hive = Hive::new(100, needs_both).await;
        hive.colony.settings_mut().replay.max_pairs = Some(1);
        let edits =
            [("risk_tolerance = 0.3", &*format!("risk_tolerance = {risk}")), ("merge = 1.0", "merge = 0")];
        hive.adopt(&[edits[0], edits[1], ("rungs = 3", "rungs = 1")]).await;
        hive.evolve("sort").await.unwrap();
        hive.evolve("sort").await.unwrap();
        // The parent runs too, and takes no place.
        raced.push(hive.colony.store().rounds(None, 1).await.unwrap()[0].variants - 1);
    }
    assert_eq!(raced, [2, 3, 6], "only the edit and the lesson have gained");
}

#[tokio::test]
async fn each_critique_is_read_by_the_passes_after_it() {
    let hive = Hive::new(100, needs_both).await;
    hive.evolve("sort").await.unwrap();
    let passes = hive.answered().into_iter().filter(is_reflection);
    let notes: Vec<usize> =
        passes.map(|pass| input(&pass).matches("Your note: \"Look again").count()).collect();
    assert_eq!(notes, [0, 1, 2]);
}

#[tokio::test]
async fn a_forbidden_operator_is_neither_used_nor_inherited() {
    let mut hive = Hive::new(100, needs_both).await;
    hive.adopt(&SMALL).await;
    hive.evolve("sort").await.unwrap();
    let before = hive.answered().len();
    assert!(hive.answered().iter().any(|request| system(request).contains("magic")));
    hive.forbid("edit");
    hive.evolve("sort").await.unwrap();
    let after = &hive.answered()[before..];
    assert!(after.iter().any(|request| system(request).contains("Peel")));
    assert!(!after.iter().any(|request| system(request).contains("magic")));
}

#[test]
fn the_bundled_strategy_is_exported_as_it_is_written() {
    let texts = Strategy::default().texts();
    assert_eq!(texts[0], include_str!("../../strategy/strategy.toml"));
    assert_eq!(edited(&[]).unwrap(), Strategy::default());
}

#[test]
fn a_strategy_that_breaks_a_rule_or_a_limit_is_refused() {
    let in_failures = |code: &str| ("fn failures(failures) {", format!("fn failures(failures) {{ {code};"));
    let setting = |line: &str| ("[parameters]", format!("{line}\n[parameters]"));
    let cases = [
        (setting("[gate]\nimprovement = 0"), "cannot set \"gate\""),
        (setting("[budget.evolution]\ncalls = 9"), "cannot set \"budget\""),
        (setting("allowed_tools = ['shell']"), "cannot set \"allowed_tools\""),
        (("rungs = 3", "held_out = true".into()), "cannot set \"held_out\""),
        (("rungs = 3", "rungs = 90".into()), "rungs must be from 1 to 4"),
        (("risk_tolerance = 0.3", "risk_tolerance = nan".into()), "risk_tolerance must be"),
        (("= \"moderate\"", "= \"wild\"".into()), "unknown variant"),
        (("State general rules", "rules ".repeat(3000)), "the limit is"),
        (in_failures("loop {}"), "in failures: Too many operations"),
        (in_failures("let s = \"x\"; loop { s += s }"), "too large"),
        (in_failures("let a = []; loop { a = [a] }"), "in failures"),
        (in_failures("let f = || 1; loop { let g = f; f = || g }"), "in failures"),
        (in_failures("failures(failures)"), "Stack overflow"),
        (in_failures("if false { import \"x\" as x }"), "`import`, which is forbidden"),
        (in_failures("let f = || 1; for i in 0..40 { f = f.curry(f) }"), "`curry`, which is forbidden"),
        (in_failures("sleep(60)"), "`sleep`, which is forbidden"),
        (in_failures("let s = \"//\"; sleep(60)"), "Function not found: sleep"),
        (in_failures("open_file(\"notes\")"), "Function not found"),
        (in_failures("failures[0].input"), "Property not found"),
        (in_failures("return [1.0]"), "one number"),
        (in_failures("return failures.map(|it| -1)"), "one number"),
        (("fn operators(", "fn promote(".into()), "promote is none of"),
        (("fn operators(operators)", "private fn other(operators)".into()), "in operators"),
    ];
    for ((find, replace), cause) in cases {
        let error = edited(&[(find, &replace)]).expect_err(&replace).to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn a_list_in_place_of_a_table_cannot_get_round_the_ranges() {
    let [_, reflect, revise, policy] = Strategy::default().texts();
    let refusal =
        Strategy::parse(["[parameters]\nweights = [999, -5, 1, 1, 1, 1]", &reflect, &revise, &policy])
            .unwrap_err();
    assert!(refusal.to_string().contains("must be tables"), "{refusal}");
}
