//! Grading, as `eval` shows it.

use serde_json::{Value, json};

use crate::support::script::{Reply, is_judging, ruling, system, task};
use crate::support::user::{Script, User, sheet};

/// A user whose skill `sort` has these settings, and cases whose right answer is `billing`.
fn with_settings(settings: &str, cases: usize, script: Script) -> User {
    let user = User::new(script);
    user.write_skill("sort", "Sort it.", settings);
    user.write("sort/grade.sh", "exit 0");
    user.write("cases.csv", sheet("input,expected", (0..cases).map(|n| format!("{n},billing"))));
    user.ok(&["skill", "add", "sort"]);
    user.ok(&["cases", "import", "sort", "cases.csv"]);
    user
}

#[test]
fn several_graders_are_weighed_and_a_required_failure_spares_the_judge() {
    let settings = "[[grader]]\nkind = 'judge'\nrubric = 'Kind.'\n\
                    [[grader]]\nkind = 'contains'\nweight = 3\n\
                    [[grader]]\nkind = 'excludes'\ntext = 'sorry'\nname = 'no apology'\nweight = 0\nrequired = true";
    let user = with_settings(settings, 2, |request| match task(request) {
        _ if is_judging(request) => Ok(ruling("fail")),
        "0" => Ok("billing".into()),
        _ => Ok("sorry, billing".into()),
    });
    let evaluation = user.ok(&["eval", "sort"]);
    assert_eq!(evaluation["score"], 0.375);
    assert!(evaluation["failures"].to_string().contains("no apology"), "{evaluation}");
    assert_eq!(user.requests().iter().filter(|request| is_judging(request)).count(), 1);
}

#[test]
fn reasoning_is_never_graded_parsed_or_stored_as_the_answer() {
    fn thinks(request: &Value) -> Reply {
        Ok(match request["response_format"].to_string() {
            _ if is_judging(request) => format!("<think>{}?</think>{}", ruling("fail"), ruling("pass")),
            format if format.contains("label") => {
                r#"{"label": "billing"}?</think>{"label": "delivery"}"#.into()
            }
            _ => "<think>billing or delivery?</think>delivery".into(),
        })
    }
    for (settings, score) in [
        ("[grader]\nkind = 'contains'", 0.0),
        ("[grader]\nkind = 'judge'\nrubric = 'Right.'", 1.0),
        ("[output]\nlabels = ['billing', 'delivery']", 0.0),
    ] {
        let user = with_settings(settings, 1, thinks);
        assert_eq!(user.ok(&["eval", "sort"])["score"], score, "{settings}");
        assert_eq!(user.ok(&["run", "late", "--skill", "sort"])["output"], "delivery", "{settings}");
    }
}

#[test]
fn a_server_that_refuses_response_format_gets_the_schema_in_the_prompt() {
    let user = with_settings("[grader]\nkind = 'judge'\nrubric = 'Right.'", 30, |request| match request {
        _ if request["response_format"].is_object() => Err((400, "response_format is not supported".into())),
        _ if system(request).contains(r#""enum":["pass""#) => Ok(ruling("pass")),
        _ => Ok("billing".into()),
    });
    let evaluation = user.ok(&["eval", "sort"]);
    assert_eq!((&evaluation["score"], &evaluation["missing"]), (&json!(1.0), &json!(0)));
    let refused = user.requests().iter().filter(|request| request["response_format"].is_object()).count();
    assert!(refused < 30, "the refusal is remembered");
}

#[test]
fn a_check_that_cannot_run_is_the_graders_failure() {
    for (command, cause) in [(".skill/grade.sh", "exit status 126"), ("no-such-grader", "exit status 127")] {
        let user =
            with_settings(&format!("[grader]\nkind = 'check'\ncommand = '{command}'"), 1, |_| Ok("a".into()));
        let error = user.exits(1, &["eval", "sort"])["error"].to_string();
        assert!(error.contains(command) && error.contains(cause), "{error}");
    }
    let user =
        with_settings(
            "[grader]\nkind = 'check'\ncommand = 'sh .answer'",
            1,
            |_| Ok("no-such-program".into()),
        );
    assert_eq!(user.ok(&["eval", "sort"])["score"], 0.0);
}

#[test]
fn eval_lists_every_failure_and_counts_the_ungraded() {
    let user =
        with_settings("[grader]\nkind = 'judge'\nrubric = 'Right.'", 70, |request| match task(request) {
            material if material.contains("0\"") => Ok("Hard to say.".into()),
            _ => Ok(ruling("fail")),
        });
    let evaluation = user.ok(&["eval", "sort"]);
    assert_eq!((&evaluation["failed"], &evaluation["missing"]), (&json!(63), &json!(7)));
    assert_eq!(evaluation["failures"].as_array().unwrap().len(), 70);
    assert!(evaluation["missing_reason"].to_string().contains("no verdict"));
}

#[test]
fn evals_model_flag_overrules_the_skills_own_model() {
    let user = with_settings("model = 'openai-compatible/own'", 1, |_| Ok("billing".into()));
    assert_eq!(user.ok(&["eval", "sort"])["model"], "openai-compatible/own");
    assert_eq!(
        user.ok(&["eval", "sort", "--model", "openai-compatible/other"])["model"],
        "openai-compatible/other"
    );
    assert_eq!(user.requests()[1]["model"], "other");
}
