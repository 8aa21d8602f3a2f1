//! A proof holds for what it was made on, and a change for the state that it was made against.

use std::process::Stdio;

use serde_json::{Value, json};

use crate::support::script::{Reply, system, task, text};
use crate::support::user::{FRUITS, User, copies_examples, json_of};
use crate::support::wait::{Hold, eventually};

const BIG: &str = "openai-compatible/big";
const SMALL: &str = "openai-compatible/scripted";

fn right(request: &Value) -> &'static str {
    FRUITS.iter().find(|(fruit, _)| task(request).contains(fruit)).map_or("none", |(_, colour)| colour)
}

/// Magic helps every model but the big one.
fn needs_magic(request: &Value) -> Reply {
    Ok(if system(request).contains("magic") != (request["model"] == "big") { right(request) } else { "grey" }
        .into())
}

/// A user with a candidate that has passed on the small model.
fn validated() -> (User, String) {
    let user = User::with_skill(needs_magic);
    let id = text(&user.ok(&["skill", "propose", "colour", "--instructions", "Use magic."])["id"]).to_owned();
    assert_eq!(user.ok(&["candidate", "replay", &id])["verdict"], "passed");
    (user, id)
}

#[test]
fn a_proof_names_both_versions_the_model_and_the_grader() {
    let (user, id) = validated();
    let made_on = &user.ok(&["candidate", "show", &id])["evidence"]["made_on"];
    assert_eq!(made_on["baseline"], user.ok(&["skill", "show", "colour"])["digest"]);
    assert_eq!(made_on["candidate"], user.ok(&["candidate", "list"])[0]["digest"]);
    assert_eq!((&made_on["model"], &made_on["graders"]), (&json!(SMALL), &json!([{ "kind": "equality" }])));
}

#[test]
fn promotion_for_another_model_is_refused_until_it_is_replayed_or_marked_unproven() {
    let (user, id) = validated();
    let cause = format!("was replayed on {SMALL}, but the model is now {BIG}");
    user.refused(&["candidate", "promote", &id, "--model", BIG], &cause);
    user.refused(&["candidate", "canary", &id, "--model", BIG], &cause);
    assert_eq!(user.ok(&["candidate", "show", &id, "--model", BIG])["needs_replay"], true);
    let mut server = user.serve(&[("HIVEWRIGHT_MODEL", BIG)]);
    let refusal = server.post(&format!("/api/v1/candidates/{id}/promote"), json!({})).json(409);
    assert!(text(&refusal["detail"]).contains(&cause));
    server.stop();

    assert_eq!(user.ok(&["candidate", "replay", &id, "--model", BIG])["verdict"], "rejected");
    let calls = user.requests().len();
    assert_eq!(user.ok(&["candidate", "replay", &id])["verdict"], "passed");
    assert_eq!(user.requests().len(), calls, "each model's pairs are kept");
    assert_eq!(
        user.ok(&["candidate", "promote", &id, "--model", BIG, "--override", "sure"])["standing"],
        "unproven"
    );
}

#[test]
fn a_version_proved_on_one_model_is_unproven_when_another_serves_it() {
    let user = User::with_skill(copies_examples);
    assert_eq!(user.ok(&["evolve", "colour", "--promote"])["state"], "promoted");
    let standing = |shown: &Value| (shown["standing"].clone(), shown["proved_on"].clone());
    assert_eq!(standing(&user.ok(&["skill", "show", "colour"])), (json!("proven"), json!(SMALL)));
    let unproven = (json!("unproven"), json!(SMALL));
    assert_eq!(standing(&user.ok(&["skill", "list", "--model", BIG])[0]), unproven);
    assert_eq!(standing(&user.serve(&[("HIVEWRIGHT_MODEL", BIG)]).get("/api/v1/skills/colour")), unproven);
    let run = user.command(&["run", "lime", "--skill", "colour", "--model", BIG]).output().unwrap();
    assert!(String::from_utf8_lossy(&run.stderr).contains(&format!("was proved on {SMALL}")));
}

#[test]
fn with_no_model_named_a_promotion_is_for_the_model_of_its_proof() {
    let (user, id) = validated();
    let mut promote = user.command(&["candidate", "promote", &id, "--json"]);
    assert_eq!(json_of(0, &promote.env_remove("HIVEWRIGHT_MODEL").output().unwrap())["standing"], "proven");
}

/// The replay of an edit to a skill whose check refuses every red answer, however often that is repaired.
fn replay_of_edit(file: &str, content: &str) -> Value {
    let user = User::with_skill(|request| Ok(right(request).into()));
    user.write_skill("checked", "Name the colour.", "[work]\nchecks = ['sh .skill/scripts/check.sh']");
    user.write("checked/scripts/check.sh", "! grep -q red .answer");
    user.ok(&["skill", "add", "checked"]);
    user.ok(&["cases", "import", "checked", "cases.csv"]);
    user.write(file, content);
    user.ok(&["skill", "propose", "checked", "checked"]);
    user.ok(&["candidate", "replay", "checked", "--max-pairs", "30"])
}

#[test]
fn a_candidate_gains_nothing_by_deleting_or_emptying_a_check() {
    for (file, content) in [("checked/skill.toml", ""), ("checked/scripts/check.sh", "true")] {
        let report = replay_of_edit(file, content);
        assert!(report["baseline_score"].as_f64().unwrap() < 0.9, "{report}");
        assert_eq!(report["candidate_score"], report["baseline_score"], "{file}");
        assert_ne!(report["verdict"], "passed");
        assert_eq!(report["evidence"]["made_on"]["changes_checks"], true);
    }
}

#[test]
fn a_check_that_a_candidate_adds_can_fail_only_the_candidate() {
    let report =
        replay_of_edit("checked/skill.toml", "[work]\nchecks = ['sh .skill/scripts/check.sh', 'false']");
    assert!(report["baseline_score"].as_f64().unwrap() > 0.0 && report["candidate_score"] == 0.0, "{report}");
}

#[test]
fn a_second_evolve_of_one_skill_is_refused_before_it_pays_and_the_servers_waits() {
    static FIRST_EVOLUTION: Hold = Hold::new();
    let user = User::with_skill(|request| {
        FIRST_EVOLUTION.wait();
        copies_examples(request)
    });
    user.write("hivewright.toml", "[calls]\nconcurrency = 1");
    let first = user
        .command(&["evolve", "colour", "--json"])
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    eventually(|| user.requests().pop());
    user.refused(&["evolve", "colour"], "already under way");
    let server = user.serve(&[]);
    let queue = |kind: &str| {
        let operation = server.post(&format!("/api/v1/skills/{kind}"), json!({})).json(202);
        format!("/api/v1/operations/{}", text(&operation["id"]))
    };
    let waiting = queue("colour/evolve");
    // Operations are taken oldest first, so the end of this one shows that the other was passed over.
    let later = queue("general/eval");
    eventually(|| (server.get(&later)["status"] == "failed").then_some(()));
    assert_eq!((&server.get(&waiting)["status"], user.requests().len()), (&json!("queued"), 1));

    FIRST_EVOLUTION.release();
    assert_eq!(json_of(0, &first.wait_with_output().unwrap())["verdict"], "passed");
    eventually(|| (server.get(&waiting)["status"] == "succeeded").then_some(()));
}

#[test]
fn a_change_made_against_a_state_that_has_gone_is_refused() {
    let (user, id) = validated();
    user.refused(&["candidate", "reject", &id, "--if-state", "proposed"], "is now validated, not proposed");
    user.refused(&["candidate", "canary", &id, "--if-version", "7"], "is now at version 1, not 7");
    user.refused(&["candidate", "promote", &id, "--if-state", "valid"], "use one of proposed, validated");
    user.ok(&["candidate", "promote", &id, "--if-state", "validated", "--if-version", "1"]);
    user.refused(&["skill", "rollback", "colour", "--if-version", "1"], "is now at version 2, not 1");
    user.refused(
        &["skill", "propose", "colour", "--instructions", "Old.", "--if-version", "1"],
        "at version 2",
    );

    let server = user.serve(&[]);
    let post = |path: &str, body: Value| server.post(&format!("/api/v1/{path}"), body);
    post("skills/colour/candidates", json!({ "instructions": "Old.", "if_version": 1 })).json(409);
    post("skills/colour/rollback", json!({ "if_version": 2 })).json(200);
    assert!(
        text(&post("skills/colour/rollback", json!({ "if_version": 2 })).json(409)["detail"])
            .contains("version 1")
    );
    for action in ["reject", "canary", "promote"] {
        let refusal = post(&format!("candidates/{id}/{action}"), json!({ "if_state": "promoted" })).json(409);
        assert!(text(&refusal["detail"]).contains("is now rolled back"), "{refusal}");
    }
}
