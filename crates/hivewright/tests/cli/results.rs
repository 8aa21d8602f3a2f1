//! A result tells the truth about what was done, checked and spent.

use std::process::Stdio;

use serde_json::{Value, json};

use crate::support::script::*;
use crate::support::user::*;
use crate::support::wait::{Hold, eventually};

const PRICE: &str = "[prices.'openai-compatible/scripted']\ninput = 1000000\noutput = 0\n";

/// Three steps in a row. The third is `third`'s.
fn three_steps(request: &Value, third: Script) -> Reply {
    let tools = ["write_file", "shell"];
    match task(request) {
        _ if is_planning(request) => plan(&[
            step(1, "A", &[], &tools, &["a"]),
            step(2, "B", &[1], &tools, &["b"]),
            step(3, "C", &[2], &tools, &[]),
        ]),
        task if task.contains("step: A") => in_turn(request, &[write("a", "1")]),
        task if task.contains("step: B") => in_turn(request, &[write("b", "2")]),
        _ => third(request),
    }
}

fn kinds(user: &User, lane: &str) -> Vec<String> {
    let trace = user.ok(&["task", "trace"]);
    let own = trace.as_array().unwrap().iter().filter(|entry| entry["lane"] == lane);
    own.map(|entry| text(&entry["kind"]).to_owned()).collect()
}

#[test]
fn a_cancelled_task_keeps_its_plan_files_and_cost() {
    let user = builder("write_file shell", |request| three_steps(request, |_| shell("sleep 100")));
    user.write("hivewright.toml", PRICE);
    let mut run = user.command(&["run", "Make it.", "--skill", "build"]);
    let mut child = run.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    eventually(|| (user.requests().len() == 6 && kinds(&user, "step 1.3") == ["reply"]).then_some(()));
    let id = user.ok(&["task", "show"])["id"].clone();
    let task = user.ok(&["task", "cancel", text(&id)]);
    child.wait().unwrap();
    assert_eq!(each(&task["plans"][0]["steps"], "goal"), ["A", "B", "C"]);
    assert_eq!((&task["usage"]["input_tokens"], &task["cost_usd"]), (&json!(66), &json!(66.0)));
    user.ok(&["task", "deliver", text(&id), "kept"]);
    assert_eq!(user.read("kept/a") + &user.read("kept/b"), "12");
}

#[test]
fn a_call_that_the_provider_refuses_is_in_the_trace() {
    let user = builder("write_file shell", |request| three_steps(request, |_| Err((401, "revoked".into()))));
    let task = user.build(1, &[]);
    assert_eq!(task["plans"].as_array().unwrap().len(), 1);
    assert_eq!((kinds(&user, "step 1.3"), user.read("out/b")), (vec!["failure".to_owned()], "2".into()));
}

fn answers_after(hold: &Hold) -> Reply {
    hold.wait();
    Ok("Late.".into())
}

#[test]
fn a_call_that_times_out_shows_what_was_charged_and_how_long_it_took() {
    static UNTIL_TOO_LATE: Hold = Hold::new();
    let user = User::new(|_| answers_after(&UNTIL_TOO_LATE));
    user.write("hivewright.toml", format!("calls = {{ timeout_seconds = 1, retries = 0 }}\n{PRICE}"));
    let task = user.exits(1, &["run", "Hello.", "--skill", "general"]);
    UNTIL_TOO_LATE.release();
    assert!(
        task["cost_usd"].as_f64().unwrap() > 0.0 && task["latency_ms"].as_u64().unwrap() >= 1000,
        "{task}"
    );
    assert!(task["cost_unknown"].is_null());
}

#[test]
fn the_cost_of_a_model_with_no_price_is_unknown() {
    let user = User::new(|_| Ok("Hello.".into()));
    assert_eq!(user.ok(&["run", "Hello.", "--skill", "general"])["cost_unknown"], true);
    assert!(user.text(&["task", "show"]).lines().next().unwrap().ends_with("cost unknown"));
}

#[test]
fn one_time_limit_covers_model_calls_commands_and_repairs() {
    static UNTIL_TOO_LATE: Hold = Hold::new();
    let user = builder("shell", |_| answers_after(&UNTIL_TOO_LATE));
    user.write("hivewright.toml", "worker.seconds = 2");
    let error = |task: Value| text(&task["error"]).to_owned();
    let task = user.build(1, &["--no-plan"]);
    UNTIL_TOO_LATE.release();
    assert_eq!(error(task), "the task's 2 seconds ran out during a call to the model");

    let user = builder("shell", |_| shell("sleep 100"));
    user.write("hivewright.toml", "worker.seconds = 3");
    let task = user.build(1, &["--no-plan", "--check", "sleep 100"]);
    assert_eq!((&task["repairs"], user.requests().len()), (&json!(0), 1));
    assert!(error(task).starts_with("the task's 3 seconds ran out during a call to shell"));
}

#[test]
fn a_denied_action_is_said_at_the_top() {
    let user = builder("write_file", |request| in_turn(request, &[write("a.txt", "a")]));
    user.write("hivewright.toml", "tools.risky = ['write_file']");
    let waiting = user.build(0, &["--no-plan"]);
    assert!(user.text(&["deny", text(&waiting["approvals"][0]["id"])]).starts_with("denied: write_file"));
    assert!(user.text(&["task", "show"]).lines().next().unwrap().contains("succeeded with caveats"));
}

#[test]
fn a_must_have_with_no_verdict_is_said_at_the_top() {
    let user = User::new(|_| Ok("Who can say?".into()));
    let shown = user.text(&["run", "Hello.", "--skill", "general", "--must-have", "It is wise."]);
    assert!(shown.starts_with("checked: 0 of 1 criteria met\nnot checked: It is wise."), "{shown}");
    assert!(user.ok(&["run", "Hello.", "--skill", "general"])["caveats"].is_null());
}

#[test]
fn two_inputs_of_one_name_are_refused() {
    let user = User::new(|_| Ok("Done.".into()));
    user.write("north/report.csv", "a\n1");
    user.write("south/report.csv", "a\n2");
    let inputs = ["--input", "north/report.csv", "--input", "south/report.csv"];
    user.refused(
        &[&["run", "Add them.", "--skill", "general"], &inputs[..]].concat(),
        "two inputs are named",
    );
}
