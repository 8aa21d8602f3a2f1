//! `meta`, `evolve --rounds` and `run --iterations`.

use serde_json::json;

use crate::support::script::*;
use crate::support::user::*;
use crate::support::wait::{Hold, eventually};

fn edit(user: &User, file: &str, find: &str, replace: &str) {
    assert!(user.read(file).contains(find));
    user.write(file, user.read(file).replace(find, replace));
}

#[test]
fn a_strategy_is_edited_raced_and_rolled_back() {
    let user = User::with_skill(copies_examples);
    let shown = user.ok(&["meta", "show"]);
    assert_eq!((&shown["version"], &shown["parameters"]["risk_tolerance"]), (&json!(1), &json!(0.3)));
    user.ok(&["meta", "export", "good"]);
    user.refused(&["meta", "export", "good"], "not empty");
    assert_eq!(user.ok(&["meta", "propose", "good"])["version"], 1);

    user.ok(&["meta", "export", "poor"]);
    edit(&user, "poor/strategy.toml", "nearest_examples = 1.0", "nearest_examples = 0");
    edit(&user, "poor/strategy.toml", "fixed_examples = 1.0", "fixed_examples = 0");
    user.write("poor/reflect.md", format!("\u{feff}{}", user.read("poor/reflect.md").replace('\n', "\r\n")));
    let proposed = user.ok(&["meta", "propose", "poor"]);
    assert_eq!((text(&proposed["state"]), proposed["changes"].as_array().unwrap().len()), ("proposed", 2));
    assert!(user.requests().is_empty() && user.ok(&["meta", "show"])["version"] == 1);
    user.refused(&["meta", "race", "2"], "pass --skill");
    assert_eq!(user.ok(&["meta", "promote", "2", "--override", "to try it"])["standing"], "unproven");

    user.ok(&["meta", "propose", "good"]);
    let raced = user.ok(&["meta", "race", "3", "--skill", "colour", "--max-calls", "1000"]);
    assert_eq!((text(&raced["race"]["verdict"]), text(&raced["standing"])), ("passed", "proven"));
    assert_eq!(user.ok(&["meta", "rollback"])["version"], 2);
    assert_eq!(each(&user.ok(&["meta", "history"]), "state"), ["promoted", "promoted", "rolled_back"]);
    assert!(user.text(&["meta", "history"]).contains("weights.nearest_examples from 1.0 to 0.0"));
}

#[test]
fn a_proposal_that_breaks_a_rule_is_refused_and_a_whole_strategy_can_be_brought_in() {
    let user = User::new(copies_examples);
    user.ok(&["meta", "export", "new"]);
    edit(&user, "new/policy.rhai", "fn operators(operators) {", "fn operators(operators) { loop {}");
    user.refused(&["meta", "propose", "new"], "Too many operations");
    edit(&user, "new/policy.rhai", "loop {}", "let spare = 1;");
    user.write("new/strategy.toml", "[parameters]\nrungs = 2\nvariants = 3\nreflection_depth = 0");
    user.refused(&["meta", "propose", "new"], "at most 3 changes, not 4");
    user.refused(&["meta", "propose", "absent"], "strategy.toml");
    user.write("hivewright.toml", "meta.forbidden = ['policy']");
    user.refused(&["meta", "propose", "new", "--whole"], "lists policy");
    user.write("hivewright.toml", "meta.forbidden = ['polcy']");
    user.refused(&["meta", "show"], "is not an action");
    user.write("hivewright.toml", "");
    assert_eq!(user.ok(&["meta", "propose", "new", "--whole"])["state"], "awaiting_approval");
    user.refused(&["meta", "race", "2"], "waits for a person");
}

#[test]
fn rounds_share_one_budget_and_show_the_best_score() {
    let user = User::with_skill(copies_examples);
    let output = user
        .command(&["evolve", "colour", "--rounds", "3", "--max-calls", "600", "--promote", "--json"])
        .output()
        .unwrap();
    let report = json_of(0, &output);
    assert!(
        String::from_utf8_lossy(&output.stderr)
            .contains("Round 3 of 3 [####################] best search score 100%")
    );
    assert_eq!((text(&report["verdict"]), report["rounds"].as_array().unwrap().len()), ("passed", 3));
    assert!(report["spend"]["calls"] == user.requests().len() && user.requests().len() <= 600);
    assert_eq!(user.ok(&["skill", "show", "colour"])["version"], 2);
    assert!(user.text(&["meta", "archive", "colour"]).contains("live     show the 3 nearest"));
    assert!(user.ok(&["meta", "show"])["effectiveness"]["value"].as_f64() > Some(0.5));
}

#[test]
fn iterations_deliver_only_the_best_attempt_and_keep_hidden_checks_hidden() {
    let user = builder("write_file", |request| match system(request).starts_with("You review an attempt") {
        true => Ok(json!({ "advice": "Write right.", "lesson": "", "score_percent": 50 }).to_string()),
        false if task(request).contains("result:\nwrong") => in_turn(request, &[write("result", "right")]),
        false => in_turn(request, &[write("result", "wrong")]),
    });
    let task =
        user.build(0, &["--no-plan", "--iterations", "3", "--hidden-check", "grep right result # HIDDEN"]);
    assert_eq!(each(&task["iterations"], "status"), ["failed", "succeeded", "failed"]);
    assert_eq!((&task["id"], user.read("out/result")), (&task["iterations"][1]["id"], "right".into()));
    assert!(!user.requests().iter().any(|request| request.to_string().contains("HIDDEN")));
}

#[test]
fn a_task_that_changed_the_world_is_not_attempted_again() {
    let user = builder("shell", |request| in_turn(request, &[shell("echo sent")]));
    user.write("hivewright.toml", "sandbox.mode = 'none'");
    assert_eq!(each(&user.build(0, &["--no-plan", "--iterations", "3"])["iterations"], "advice").len(), 1);
}

#[test]
fn an_attempt_that_is_resumed_delivers_its_files() {
    static UNTIL_KILLED: Hold = Hold::new();
    let user = builder("write_file", |request| {
        UNTIL_KILLED.wait();
        in_turn(request, &[write("result", "right")])
    });
    let arguments = ["run", "Make it.", "--skill", "build", "--no-plan", "--iterations", "3", "--out", "out"];
    let mut running = user.command(&arguments).spawn().unwrap();
    eventually(|| user.requests().pop());
    running.kill().and_then(|()| running.wait()).unwrap();
    UNTIL_KILLED.release();
    user.ok(&["resume"]);
    assert_eq!(user.read("out/result"), "right");
}

#[test]
fn an_attempt_that_waits_for_a_person_is_delivered_only_once_it_is_finished() {
    let user = builder("write_file edit_file", |request| {
        let edit = call("edit_file", json!({ "path": "result", "find": "draft", "replace": "final" }));
        in_turn(request, &[write("result", "draft"), edit])
    });
    user.write("hivewright.toml", "tools.risky = ['edit_file']");
    assert_eq!(user.build(0, &["--no-plan", "--iterations", "3"])["status"], "awaiting_approval");
    assert!(!user.path("out").exists());
    user.ok(&["approve", text(&user.ok(&["approvals"])[0]["id"])]);
    assert_eq!(user.read("out/result"), "final");
}
