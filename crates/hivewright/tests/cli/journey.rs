//! From a prompt and a file of cases to a proven version, and back.

use std::process::Stdio;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};

use crate::support::programs::{installed, succeed};
use crate::support::script::text;
use crate::support::user::*;
use crate::support::wait::{Hold, eventually};

fn evolved_and_promoted(user: &User) -> String {
    let report = user.ok(&["evolve", "colour"]);
    assert_eq!(
        (&report["verdict"], &report["candidate_score"], &report["pairs"]),
        (&json!("passed"), &json!(1.0), &json!(20))
    );
    let id = report["id"].as_str().unwrap().to_owned();
    assert_eq!(user.ok(&["candidate", "promote", &id])["state"], "promoted");
    id
}

#[test]
fn a_prompt_and_a_file_become_a_proven_version_that_can_be_undone() {
    let user = User::with_skill(copies_examples);
    assert_eq!(user.ok(&["cases", "import", "colour", "cases.csv"])["imported"], 0);
    let baseline = user.ok(&["eval", "colour"]);
    assert_eq!((&baseline["cases"], &baseline["score"]), (&json!(120), &json!(1.0 / 3.0)));

    let id = evolved_and_promoted(&user);
    let task = user.ok(&["run", "a small lime", "--skill", "colour"]);
    assert_eq!(
        (&task["output"], &task["version"], &task["usage"]["input_tokens"]),
        (&json!("green"), &json!(2), &json!(11))
    );
    let report = user.text(&["candidate", "show", &id]);
    for part in ["Root cause", "+the 3 nearest", "95% interval", "latency", "The candidate is better"] {
        assert!(report.contains(part), "{part} is not in:\n{report}");
    }
    assert!(user.text(&["skill", "diff", "colour"]).contains("+the 3 nearest"));

    user.ok(&["skill", "rollback", "colour", "--reason", "a change of mind"]);
    let live = user.ok(&["skill", "show", "colour"]);
    assert_eq!((&live["version"], &live["instructions"]), (&json!(1), &json!("Name the colour.")));
    assert_eq!(user.ok(&["skill", "history", "colour"]).as_array().unwrap().len(), 2);
    assert_eq!(user.ok(&["candidate", "list"])[0]["state"], "rolled_back");

    let audit = user.ok(&["audit"]);
    let line = |entry: &Value| format!("{} {}", text(&entry["actor"]), text(&entry["action"]));
    let trail = Vec::from_iter(audit.as_array().unwrap().iter().map(line));
    let expected = "user:tester skill.add, user:tester cases.import, worm candidate.propose, queen candidate.validated, \
                    user:tester candidate.promoted, user:tester skill.rollback";
    assert_eq!(trail.join(", "), expected);
    assert_eq!(user.ok(&["audit", "verify"])["valid"], true);
}

#[test]
fn an_edited_audit_row_fails_verification() {
    let user = User::with_skill(copies_examples);
    let mut bytes = std::fs::read(user.path("state/hivewright.db")).unwrap();
    let at = bytes.windows(7).position(|window| window == b"120 new").unwrap();
    bytes[at] = b'9';
    user.write("state/hivewright.db", bytes);
    assert_eq!(user.exits(1, &["audit", "verify"])["broken_at"], 2);
}

#[test]
fn an_unproven_edit_needs_an_override_and_is_marked() {
    let user = User::with_skill(copies_examples);
    user.ok(&["skill", "export", "colour", "colour"]);
    user.refused(&["skill", "propose", "colour", "colour"], "same as version 1");
    user.write("colour/SKILL.md", "---\nname: colour\ndescription: Colours.\n---\nGuess.");
    let id = user.ok(&["skill", "propose", "colour", "colour"])["id"].as_str().unwrap().to_owned();
    user.refused(&["candidate", "promote", &id], "--override");
    user.ok(&["candidate", "promote", &id, "--override", "the launch is today"]);
    assert_eq!(user.ok(&["skill", "show", "colour"])["standing"], "unproven");
    assert!(user.text(&["audit"]).contains("unproven: the launch is today"));
}

#[test]
#[ignore = "needs the validator that scripts/test installs"]
fn an_export_is_valid_and_reads_back_as_the_same_version() {
    let user = User::with_skill(copies_examples);
    evolved_and_promoted(&user);
    user.write("skills/other/SKILL.md", "Not ours.");
    user.ok(&["skill", "export", "colour", "skills"]);
    succeed(user.program(installed("HIVEWRIGHT_TEST_VALIDATOR")).args(["validate", "skills/colour"]));
    user.refused(&["skill", "export", "colour", "skills/colour"], "not empty");
    let elsewhere = user.ok(&["skill", "add", "skills/colour", "--home", "elsewhere"]);
    assert_eq!(elsewhere["digest"], user.ok(&["skill", "show", "colour"])["digest"]);
}

#[test]
fn feedback_makes_a_case() {
    let user = User::new(copies_examples);
    let id = user.ok(&["run", "What colour is a plum?"])["id"].as_str().unwrap().to_owned();
    user.refused(&["feedback", &id, "--score", "999"], "between 0 and 1");
    user.refused(&["feedback", &id], "needs a score");
    user.ok(&["feedback", &id, "--score", "0", "--comment", "Not red.", "--expected", "purple"]);
    let case = &user.ok(&["cases", "list", "general"])[0];
    assert_eq!((&case["input"], &case["expected"]), (&json!("What colour is a plum?"), &json!("purple")));
}

#[test]
fn a_provider_that_fails_makes_the_task_fail_without_showing_the_key() {
    let user = User::new(|_| Err((500, format!("the disk is full, {KEY}"))));
    user.write("hivewright.toml", "[calls]\nretries = 1");
    let output = user.command(&["run", "Hello", "--json"]).output().unwrap();
    let task = json_of(1, &output);
    assert_eq!((&task["status"], user.requests().len()), (&json!("failed"), 2));
    assert!(["500", "the disk is full"].iter().all(|cause| task["error"].to_string().contains(cause)));
    assert_eq!(user.ok(&["task", "list"])[0], task);
    for bytes in [output.stdout, output.stderr, std::fs::read(user.path("state/hivewright.db")).unwrap()] {
        assert!(!String::from_utf8_lossy(&bytes).contains(KEY));
    }
}

#[test]
fn a_killed_evolution_continues_without_repeating_finished_calls() {
    const ANSWERED: usize = 100;
    static CALLS: AtomicUsize = AtomicUsize::new(0);
    static UNTIL_KILLED: Hold = Hold::new();
    let whole = User::with_skill(copies_examples);
    let expected = whole.ok(&["evolve", "colour"]);
    let user = User::with_skill(|request| {
        if CALLS.fetch_add(1, Ordering::Relaxed) >= ANSWERED {
            UNTIL_KILLED.wait();
        }
        copies_examples(request)
    });
    let mut child =
        user.command(&["evolve", "colour"]).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    eventually(|| (user.requests().len() > ANSWERED).then_some(()));
    child.kill().unwrap();
    assert!(!child.wait().unwrap().success());
    UNTIL_KILLED.release();
    assert_eq!(user.ok(&["evolve", "colour"])["diff"], expected["diff"]);
    let in_flight = 8;
    assert!(user.requests().len() <= whole.requests().len() + in_flight);
}

#[test]
fn the_demo_promotes_only_what_passes_and_leaves_earlier_work_alone() {
    let user = User::new(copies_examples);
    let demo = user.ok(&["demo"]);
    assert_eq!((&demo["evolved"]["verdict"], &demo["version"]), (&json!("passed"), &json!(2)));
    assert_ne!(demo["harmful"]["verdict"], "passed");
    assert_eq!(user.ok(&["demo"])["skill"], "support-triage-2");
    assert_eq!(User::new(|_| Ok("billing".into())).ok(&["demo"])["promoted"], false);
}

#[test]
#[ignore = "needs the server that scripts/test starts"]
fn the_same_commands_work_on_postgres() {
    let user = User::new(copies_examples);
    user.write(
        "hivewright.toml",
        format!("database_url = '{}/postgres'", std::env::var("HIVEWRIGHT_TEST_POSTGRES").unwrap()),
    );
    assert_eq!(user.ok(&["demo"])["promoted"], true);
    assert!(!user.path("state/hivewright.db").exists());
}
