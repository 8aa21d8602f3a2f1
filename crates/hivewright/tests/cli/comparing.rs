//! `compare`.

use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Value, json};

use crate::support::script::fruit::{names_colours, with_files};
use crate::support::script::*;
use crate::support::user::*;

#[track_caller]
fn compare(user: &User, code: i32, arguments: &[&str]) -> Value {
    user.exits(code, &[&["compare", "--cases", "cases.csv"], arguments].concat())
}

#[test]
fn each_outcome_has_its_exit_status_and_an_unchanged_side_costs_nothing() {
    let user = with_files(names_colours, 150);
    user.write("same.txt", "Say the colour.");
    let worse = compare(&user, 3, &["good.txt", "bad.txt"]);
    assert_eq!(
        json!([worse["outcome"], worse["better"], worse["worse"], worse["spend"]["calls"]]),
        json!(["worse", 0, 50, 300])
    );
    assert_eq!(
        json!([worse["results"][1]["old"]["output"], worse["results"][1]["new"]["output"]]),
        json!(["green", "red"])
    );
    assert_eq!(compare(&user, 0, &["bad.txt", "good.txt", "--strict"])["outcome"], "better");
    assert_eq!(user.requests().len(), 300);
    assert_eq!(compare(&user, 0, &["good.txt", "same.txt", "--strict"])["outcome"], "no_worse");
    assert_eq!(user.requests().len(), 450);
    assert_eq!(compare(&user, 0, &["good.txt", "same.txt", "--limit", "20"])["outcome"], "undecided");
    compare(&user, 3, &["good.txt", "same.txt", "--limit", "20", "--strict"]);
    assert_eq!(
        compare(&user, 0, &["good.txt", "./good.txt", "--limit", "20", "--strict"])["outcome"],
        "no_worse"
    );
    assert_eq!(user.requests().len(), 450);
    compare(&user, 0, &["good.txt", "same.txt", "--limit", "20", "--no-cache"]);
    assert_eq!(user.requests().len(), 490);
    assert!(!user.path("state/hivewright.db").exists());
}

#[test]
fn a_failing_provider_is_no_verdict_and_the_run_goes_on_from_where_it_stopped() {
    static IS_DOWN: AtomicBool = AtomicBool::new(true);
    let user = with_files(
        |request| match system(request).contains("forget") && task(request) == "31 lime" {
            true if IS_DOWN.load(Ordering::SeqCst) => Err((500, "overloaded".into())),
            _ => names_colours(request),
        },
        60,
    );
    let failed = compare(&user, 1, &["good.txt", "bad.txt", "--report", "report.md"]);
    assert!(text(&failed["error"]).contains("overloaded") && failed["outcome"].is_null());
    assert!(!user.path("report.md").exists());
    IS_DOWN.store(false, Ordering::SeqCst);
    compare(&user, 3, &["good.txt", "bad.txt"]);
    assert_eq!(user.requests().len(), 121);
}

#[test]
fn two_models_or_two_versions_are_compared_and_no_skill_changes() {
    let user =
        User::with_skill(
            |request| if request["model"] == "small" { Ok("red".into()) } else { names_colours(request) },
        );
    let models = user.exits(3, &["compare", "colour", "colour@1", "--new-model", "openai-compatible/small"]);
    assert_eq!(
        json!([models["old"]["score"], models["new"]["model"]]),
        json!([1.0, "openai-compatible/small"])
    );
    assert_eq!(models["pairs"], 120);
    assert_eq!(user.ok(&["candidate", "list"]), json!([]));
    user.refused(&["compare", "colour@1", "colour@2"], "version 2");
}

#[test]
fn many_cases_of_one_group_count_once() {
    let user = with_files(names_colours, 0);
    let row = |n| if n < 30 { format!("{n} lime,green,one") } else { format!("{n} cherry,red,{n}") };
    user.write("cases.csv", sheet("input,expected,customer", (0..60).map(row)));
    let grouped = compare(&user, 0, &["good.txt", "bad.txt", "--group", "customer"]);
    assert_eq!(
        json!([grouped["outcome"], grouped["worse"], grouped["groups"]]),
        json!(["undecided", 30, 31])
    );
}

#[test]
fn a_variable_in_the_new_prompt_leaves_the_old_side_as_it_was() {
    let user = with_files(names_colours, 0);
    user.write("cases.csv", "Fruit,expected\nlime,green\nbanana,yellow\n");
    user.write("template.txt", "Name the colour of {{Fruit}}.");
    compare(&user, 0, &["good.txt", "bad.txt", "--input", "Fruit"]);
    let compared = compare(&user, 0, &["good.txt", "template.txt", "--input", "Fruit"]);
    assert_eq!(
        json!([compared["pairs"], compared["spend"]["calls"], compared["new"]["score"]]),
        json!([2, 2, 1.0])
    );
}

#[test]
fn cases_from_a_pipe_serve_both_sides_though_their_variables_differ() {
    let user = with_files(names_colours, 0);
    user.write("cases.csv", "Fruit,expected\nlime,green\nbanana,yellow\n");
    user.write("template.txt", "Name the colour of {{Fruit}}.");
    let from_a_file = compare(&user, 0, &["good.txt", "template.txt", "--input", "Fruit"]);

    std::os::unix::fs::symlink("/dev/stdin", user.path("piped.csv")).unwrap();
    let (reader, mut writer) = std::io::pipe().unwrap();
    std::io::Write::write_all(&mut writer, user.read("cases.csv").as_bytes()).unwrap();
    drop(writer);
    let mut piped = user.command(&["compare", "good.txt", "template.txt", "--input", "Fruit", "--json"]);
    let piped = json_of(0, &piped.args(["--cases", "piped.csv"]).stdin(reader).output().unwrap());
    // The requests were the same, so the cache had every reply.
    assert_eq!(json!([piped["pairs"], piped["spend"]["calls"]]), json!([from_a_file["pairs"], 0]));
}

#[test]
fn the_new_side_cannot_lower_its_own_bar() {
    let user = with_files(names_colours, 30);
    user.write_skill("new", "Name it, but forget lime.", "[grader]\nkind = 'length'\nmax_words = 5");
    assert!(compare(&user, 3, &["good.txt", "new"])["notes"].to_string().contains("old side's"));
}

/// Prefers the longer answer where it is told to, and otherwise whichever comes first.
fn prefers(request: &Value) -> Reply {
    if !system(request).starts_with("You compare two answers") {
        return Ok(if system(request).contains("forget") { "No.".into() } else { "Yes, gladly.".into() });
    }
    let shown: Value = serde_json::from_str(task(request)).unwrap();
    let is_second =
        system(request).ends_with("Longer.") && text(&shown["second"]).len() > text(&shown["first"]).len();
    Ok(json!({ "reason": "It is.", "verdict": if is_second { "second" } else { "first" } }).to_string())
}

#[test]
fn a_pairwise_judge_needs_no_expected_answer_and_its_taste_for_the_first_place_decides_nothing() {
    let user = with_files(prefers, 0);
    user.write("cases.csv", sheet("input", (0..140).map(|n| format!("{n}?"))));
    let worse = compare(&user, 3, &["good.txt", "bad.txt", "--pairwise", "Longer."]);
    assert_eq!(
        json!([worse["worse"], worse["old"]["score"], worse["spend"]["calls"]]),
        json!([140, 1.0, 560])
    );
    assert!(worse["notes"].to_string().contains("unchecked judge"));
    let biased = compare(&user, 0, &["good.txt", "bad.txt", "--pairwise", "Kinder."]);
    assert_eq!(json!([biased["better"], biased["worse"], biased["new"]["score"]]), json!([0, 0, 0.5]));
    assert_eq!(biased["outcome"], "undecided");
}

#[test]
fn a_pairwise_grader_sets_the_answer_against_the_expected_one() {
    let user = User::new(prefers);
    user.write_skill("kind", "Reply.", "[grader]\nkind = 'pairwise'\nrubric = 'Longer.'");
    user.write("cases.csv", "input,expected\na,Yes\nb,Yes of course I will\nc,\"Yes, gladly.\"\n");
    let run = user.ok(&["eval", "kind", "--cases", "cases.csv"]);
    assert_eq!(json!([0, 1, 2].map(|case| &run["results"][case]["score"])), json!([1.0, 0.0, 0.5]));
}
