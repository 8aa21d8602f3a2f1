//! `eval` on files and on stored skills, and the runs that are kept.

use serde_json::json;

use crate::support::script::fruit::{names_colours, with_files};
use crate::support::script::*;
use crate::support::user::*;

#[test]
fn a_prompt_file_is_scored_with_no_store_and_every_case_is_in_the_result() {
    let user = with_files(names_colours, 90);
    let run = user.ok(&["eval", "bad.txt", "--cases", "cases.csv"]);
    assert!(!user.path("state").exists());
    assert_eq!((&run["cases"], &run["failed"], &run["missing"]), (&json!(90), &json!(30), &json!(0)));
    assert_eq!(each(&run["results"], "input")[..3], ["0 cherry", "1 lime", "2 banana"]);
    assert_eq!(each(&run["results"], "input").len(), 90);
    let wrong = &run["results"][1];
    assert_eq!(json!([wrong["expected"], wrong["output"], wrong["score"]]), json!(["green", "red", 0.0]));
    let confusion = json!({ "labels": ["green", "red", "yellow"], "counts": [[0, 30, 0, 0], [0, 30, 0, 0], [0, 0, 30, 0]] });
    assert_eq!(run["confusion"], confusion);
    assert_eq!(run["tokens"], 90 * 14);
    assert!(user.text(&["eval", "bad.txt", "--cases", "cases.csv"]).contains("expected ↓ answered →"));
}

#[test]
fn numbers_that_repeat_get_no_confusion_table_when_they_are_graded_as_numbers() {
    let user = User::new(|_| Ok("It is 4.".into()));
    user.write("sum.txt", "Add.");
    user.write("sums.csv", "input,expected\n2+2,4\n1+3,4\n2+3,5\n");
    let has_table = |grader| {
        user.text(&["eval", "sum.txt", "--cases", "sums.csv", "--grader", grader]).contains("answered →")
    };
    assert_eq!([has_table("contains"), has_table("number")], [true, false]);
}

#[test]
fn a_folder_is_scored_by_each_grader_and_each_field() {
    let user = User::new(|_| Ok(r#"{"colour": "red", "ripe": true}"#.into()));
    user.write_skill(
        "fruit",
        "Describe {{fruit}}.",
        "[[grader]]\nkind = 'length'\nmax_words = 2\nname = 'short'\n[[grader]]\nkind = 'json'",
    );
    let case =
        |fruit, colour| json!({ "fruit": fruit, "expected": { "colour": colour, "ripe": true } }).to_string();
    user.write("cases.jsonl", [case("cherry", "red"), case("lime", "green")].join("\n"));
    let run = user.ok(&["eval", "fruit", "--cases", "cases.jsonl"]);
    let part = |name, score| json!({ "name": name, "score": score, "cases": 2 });
    assert_eq!(run["graders"], json!([part("json", 0.75), part("short", 0.0)]));
    assert_eq!(run["fields"], json!([part("colour", 0.5), part("ripe", 1.0)]));
    assert_eq!(run["results"][1]["variables"], json!({ "fruit": "lime" }));
    assert_eq!(
        user.ok(&["eval", "fruit/SKILL.md", "--cases", "cases.jsonl", "--grader", "json"])["score"],
        0.75
    );
}

#[test]
fn a_score_below_the_minimum_exits_with_3_and_still_gives_its_results() {
    let user = with_files(names_colours, 30);
    let run =
        |code, least| user.exits(code, &["eval", "bad.txt", "--cases", "cases.csv", "--min-score", least]);
    assert_eq!(each(&run(3, "0.7")["results"], "output").len(), 30);
    run(3, "70%");
    run(0, "0.66");
    run(2, "70");
}

#[test]
fn cases_that_the_provider_fails_are_counted_and_never_pass_a_minimum() {
    let user = with_files(
        |request| {
            if task(request).contains("lime") { Err((503, "down".into())) } else { names_colours(request) }
        },
        30,
    );
    let run = user.ok(&["eval", "good.txt", "--cases", "cases.csv"]);
    assert_eq!((&run["missing"], &run["results"][1]["score"]), (&json!(10), &json!(null)));
    assert!(user.text(&["eval", "good.txt", "--cases", "cases.csv"]).contains("10 more have no grade"));
    user.exits(1, &["eval", "good.txt", "--cases", "cases.csv", "--min-score", "0.5"]);
}

#[test]
fn a_stored_skill_comes_before_its_export_and_its_runs_are_kept_and_compared_later() {
    let user = User::with_skill(names_colours);
    user.ok(&["skill", "export", "colour"]);
    let first = user.ok(&["eval", "colour"]);
    let worse = user.ok(&["skill", "propose", "colour", "--instructions", "Name it, but forget lime."]);
    user.ok(&["candidate", "promote", text(&worse["id"]), "--override", "to try it"]);
    let second = user.ok(&["eval", "colour"]);
    assert_eq!(user.ok(&["eval", "./colour", "--cases", "cases.csv"])["id"], json!(null));
    user.ok(&["skill", "rename", "colour", "hue"]);
    let ids = [text(&first["id"]), text(&second["id"])];
    assert_eq!(each(&user.ok(&["evals", "list", "hue"]), "id"), [ids[1], ids[0]]);
    assert_eq!(user.ok(&["evals", "show", ids[1]])["results"], second["results"]);

    let calls = user.requests().len();
    assert_eq!(user.exits(3, &["compare", ids[0], ids[1]])["worse"], 40);
    assert_eq!(user.requests().len(), calls);
    let by_words = user.ok(&["eval", "hue@1", "--grader", "f1"]);
    assert_eq!((&by_words["version"], &by_words["score"]), (&json!(1), &json!(1.0)));
    user.refused(&["compare", ids[0], text(&by_words["id"])], "different graders");
    user.refused(&["compare", ids[0], "hue"], "compared with another");
}

#[test]
fn what_cannot_be_evaluated_is_named_before_any_call() {
    let user = with_files(names_colours, 6);
    user.write("empty.txt", " \n");
    user.refused(&["eval", "god.txt", "--cases", "cases.csv"], "no skill, file or folder");
    user.refused(&["eval", "empty.txt", "--cases", "cases.csv"], "empty.txt is empty");
    user.refused(&["eval", "good.txt"], "pass --cases");
    user.refused(&["eval", "good.txt", "--cases", "cases.csv", "--report", "out.pdf"], ".html");
    user.refused(&["eval", "good.txt", "--cases", "cases.csv", "--report", "./cases.csv"], "another name");
    user.refused(
        &["eval", "good.txt", "--cases", "cases.csv", "--report", "good.txt/out.md"],
        "cannot write",
    );
    assert!(user.requests().is_empty());
}
