//! Evolution of skills that have tools.

use std::path::Path;

use serde_json::{Value, json};

use crate::support::programs::succeed;
use crate::support::script::*;
use crate::support::user::*;

fn is_reflection(request: &Value) -> bool {
    system(request).starts_with("You improve the instructions")
}

/// The skill `build`, whose cases are graded by a command that wants `right` in the file `result`.
fn graded_by_command(tools: &str, settings: &str, script: Script) -> User {
    let user = User::new(script);
    user.write(
        "build/SKILL.md",
        format!("---\nname: build\ndescription: Builds.\nallowed-tools: {tools}\n---\nBuild it."),
    );
    user.write("build/skill.toml", format!("[grader]\nkind = 'check'\n[work]\n{settings}"));
    user.write("build/scripts/make.sh", "echo wrong > result");
    let rows = (0..20).map(|n| format!("part {n},grep -q right result # HIDDEN"));
    user.write("cases.csv", sheet("input,expected", rows));
    user.ok(&["skill", "add", "build"]);
    user.ok(&["cases", "import", "build", "cases.csv"]);
    user
}

#[test]
fn worm_reads_the_steps_and_mends_a_script() {
    let user = graded_by_command("run_script", "skip_plan = true", |request| match is_reflection(request) {
        true if task(request).contains("echo wrong") && task(request).contains("Steps: \"run_script") => {
            reflection(
                "faulty_reasoning",
                json!({ "script_edits": [{ "path": "scripts/make.sh", "find": "wrong", "replace": "right" }] }),
            )
        }
        _ => in_turn(request, &[call("run_script", json!({ "script": "make.sh" }))]),
    });
    user.ok(&["meta", "export", "strategy"]);
    user.write("strategy/strategy.toml", "parameters.weights.tooling = 0");
    user.ok(&["meta", "propose", "strategy"]);
    user.ok(&["meta", "promote", "2", "--override", "to leave scripts alone"]);
    assert!(user.ok(&["evolve", "build"])["id"].is_null());
    user.ok(&["meta", "rollback"]);

    let report = user.ok(&["evolve", "build"]);
    assert_eq!((text(&report["verdict"]), &report["baseline_score"]), ("passed", &json!(0.0)));
    let is_for_worm =
        |request: &Value| is_reflection(request) || system(request).starts_with("You write rules");
    for request in user.requests() {
        assert!(is_for_worm(&request) || !request.to_string().contains("HIDDEN"));
        assert!(!request.to_string().contains("Reply grep"), "a hidden check is no label");
    }
    user.ok(&["candidate", "promote", text(&report["id"])]);
    user.build(0, &[]);
    assert_eq!(user.read("out/result"), "right\n");
}

#[test]
fn bad_plans_lead_to_a_better_planner() {
    let user = graded_by_command("write_file", "", |request| match () {
        () if is_reflection(request) => {
            reflection("bad_plan", json!({ "edits": [{ "find": "", "replace": "Be careful." }] }))
        }
        () if is_planning(request) => plan(&[step(
            1,
            if system(request).contains("Be careful.") { "right" } else { "wrong" },
            &[],
            &["write_file"],
            &[],
        )]),
        () => in_turn(request, &[write("result", task(request).rsplit(' ').next().unwrap())]),
    });
    let report = user.ok(&["evolve", "build"]);
    assert_eq!((text(&report["skill"]), text(&report["verdict"])), ("planner", "passed"));
    user.ok(&["candidate", "promote", text(&report["id"])]);
    user.build(0, &[]);
    assert_eq!(user.read("out/result"), "right");
}

#[test]
fn a_replay_starts_from_the_stored_inputs_and_repeats_no_outside_effect() {
    let user = builder("shell read_file write_file", |request| match results(request)[..] {
        [] => call("read_file", json!({ "path": "order.txt" })),
        [_] => shell("echo sent >> ../../../../../effects; echo receipt-7"),
        [order, receipt] if order.contains("three lamps") && receipt.contains("receipt-7") => {
            write("done", "yes")
        }
        _ => Ok("Done.".into()),
    });
    user.write("hivewright.toml", "sandbox.mode = 'none'");
    user.write("order.txt", "three lamps");
    let task = user.build(0, &["--no-plan", "--input", "order.txt", "--check", "test -f done"]);
    user.ok(&["feedback", text(&task["id"]), "--score", "1"]);
    std::fs::remove_file(user.path("order.txt")).unwrap();
    assert_eq!((&user.ok(&["eval", "build"])["score"], user.read("effects")), (&json!(1.0), "sent\n".into()));

    user.write("new.csv", "input,expected\nAnother order,Done.");
    user.ok(&["eval", "build", "--cases", "new.csv"]);
    assert_eq!(user.read("effects"), "sent\n");
    assert!(user.requests().last().unwrap().to_string().contains("this is a rehearsal"));
}

#[test]
#[ignore = "needs the example that scripts/test builds"]
fn the_librarys_tool_is_called_and_its_analysers_findings_reach_worm() {
    let user = User::new(|request| match results(request)[..] {
        [] => call("stock", json!({ "item": "lamp" })),
        _ => Ok(format!("We have {}.", results(request)[0])),
    });
    let printed = succeed(&mut user.program(Path::new(BINARY).with_file_name("examples").join("library")));
    assert!(printed.starts_with("lamp: We have 12. [\"The answer must be a bare number.\"]"), "{printed}");
    assert!(
        user.requests().iter().any(|request| is_reflection(request) && task(request).contains("bare number"))
    );
}
