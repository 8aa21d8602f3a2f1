//! How a Worker gets a weak model to finish: direct replies, fresh attempts and nudges.

use serde_json::{Value, json};

use crate::support::script::*;
use crate::support::user::*;

const PROGRAM: &str = "def add(a, b):\n    \"\"\"The sum.\"\"\"\n    return a - b\n";
const TESTS: &str = "from sum import add\nassert add(2, 1) == 3, f'got {add(2, 1)}'\n";

fn debug(script: Script, code: i32) -> (User, Value) {
    let user = User::new(script);
    user.write("project/sum.py", PROGRAM);
    user.write("project/test_sum.py", TESTS);
    let asked = ["run", "Fix it.", "--skill", "debug", "--input", "project", "--out", "out"];
    let task = user.exits(code, &[&asked[..], &["--check", "python3 test_sum.py"]].concat());
    (user, task)
}

fn function(body: &str) -> Reply {
    Ok(format!("The sign is wrong.\n```python\ndef add(a, b):\n    return {body}\n```"))
}

#[test]
fn the_checks_choose_among_fresh_attempts_that_share_one_beginning() {
    let (user, result) =
        debug(|request| function(if task(request).contains("do not copy") { "a + b" } else { "a * b" }), 0);
    assert_eq!(user.read("out/sum.py"), PROGRAM.replace('-', "+"));
    assert_eq!((&result["fresh_attempts"], &result["caveats"]), (&json!(1), &Value::Null));
    let [first, second] = &user.requests()[..] else { panic!("{:?}", user.requests()) };
    let (shared, _) = task(first).rsplit_once("\n\n").unwrap();
    assert!(task(second).starts_with(shared) && first["tools"].is_null());
    assert!(shared.contains("return a - b") && shared.contains("got 1"), "{shared}");
}

#[test]
fn when_direct_attempts_fail_the_model_gets_tools_and_still_cannot_bend_the_tests() {
    let (user, result) = debug(
        |request| match request["tools"].is_null() {
            true => Ok("test_sum.py\n```python\npass\n```".into()),
            false => in_turn(request, &[shell("echo pass > test_sum.py")]),
        },
        1,
    );
    assert_eq!(result["files"], json!({}));
    assert!(results(user.requests().last().unwrap())[0].contains("one of the given tests"));
}

#[test]
fn a_model_that_shows_a_change_without_making_it_is_nudged_once() {
    let user = builder("write_file", |request| match last(request) {
        told if told.contains("You have changed no file") => write("n", "2"),
        _ if results(request).is_empty() => Ok("Make it\n```\n2\n```".into()),
        _ => Ok("Done.".into()),
    });
    user.write("n", "1");
    let task = user.build(0, &["--no-plan", "--input", "n", "--check", "grep 2 n"]);
    assert_eq!((&task["repairs"], user.requests().len()), (&json!(0), 3));
}

#[test]
fn only_a_goal_of_several_steps_is_planned_where_the_skill_says_so() {
    let user = User::new(|_| Err((401, "no".into())));
    for (goal, is_planned) in [("Build a clock.", false), ("1. A clock\n2. An alarm\n3. A timer", true)] {
        user.exits(1, &["run", goal, "--skill", "coding"]);
        assert_eq!(is_planning(user.requests().last().unwrap()), is_planned);
    }
}
