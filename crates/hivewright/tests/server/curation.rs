//! Curation beside a running server, whose caches must follow at once.

use hivewright_core::Digest;
use serde_json::json;

use crate::harness::Server;
use crate::support::script::{each, text};
use crate::support::user::{User, copies_examples};

/// The inputs that the model is shown as examples when `asker` asks.
fn shown(server: &Server<'_>, asker: &str) -> Vec<String> {
    server.chat(asker, "a fruit").json(200);
    let request = server.user.requests().pop().unwrap();
    let messages = each(&request["messages"], "content");
    messages[1..messages.len() - 1].iter().step_by(2).map(|&input| input.to_owned()).collect()
}

#[test]
fn a_running_canary_and_the_version_that_follows_drop_a_case_at_once() {
    let user = User::with_skill(copies_examples);
    user.ok(&["skill", "export", "colour", "edit"]);
    let lines = [("0 cherry", "red"), ("1 lime", "green"), ("2 banana", "yellow")]
        .map(|(input, output)| format!("{}\n", json!({ "input": input, "output": output })));
    user.write("edit/examples.jsonl", lines.concat());
    let candidate = user.ok(&["skill", "propose", "colour", "edit"]);
    user.ok(&["candidate", "canary", text(&candidate["id"]), "--override", "to try it"]);
    let server = user.serve(&[]);
    let asker =
        (0..500).map(|n| format!("user {n}")).find(|asker| !shown(&server, asker).is_empty()).unwrap();

    user.ok(&["cases", "remove", "colour", Digest::of("0 cherry").short()]);
    assert_eq!(shown(&server, &asker), ["1 lime", "2 banana"]);
    let edit = format!("/api/v1/skills/colour/cases/{}/edit", Digest::of("1 lime").short());
    server.post(&edit, json!({ "expected": "yelow" })).json(422);
    assert_eq!(server.post(&edit, json!({ "expected": "yellow" })).json(200)["previous"], "green");
    user.ok(&["candidate", "promote", text(&candidate["id"]), "--override", "it will do"]);
    assert_eq!(shown(&server, "anyone"), ["2 banana"]);
    let remove = "/api/v1/skills/colour/cases/remove";
    server.post(remove, json!({})).json(422);
    server.post(remove, json!({ "ids": [Digest::of("2 banana")] })).json(200);
    assert!(shown(&server, "anyone").is_empty());
}

#[test]
fn doubtful_feedback_is_stored_with_a_warning() {
    let user = User::with_skill(copies_examples);
    let server = user.serve(&[]);
    let reply = server.chat("ada", "1 LIME").json(200);
    let feedback = format!("/api/v1/tasks/{}/feedback", text(&reply["id"]));
    let recorded = server.post(&feedback, json!({ "expected": "yellow" })).json(200);
    assert!(text(&recorded["warnings"][0]).contains("expects \"green\""), "{recorded}");
    assert_eq!(each(&server.get("/api/v1/skills/colour/doubts"), "input"), ["1 lime", "1 LIME"]);
}

#[test]
fn the_gateway_follows_a_rename_and_an_archive() {
    let user = User::with_skill(copies_examples);
    let server = user.serve(&[]);
    let is_listed = |model: &str| each(&server.get("/v1/models")["data"], "id").contains(&model);
    server.chat("ada", "lime").json(200);
    user.ok(&["skill", "rename", "colour", "shade"]);
    server.post("/api/v1/skills/shade/rename", json!({ "name": "hue" })).json(200);
    assert!(is_listed("skill/hue") && !is_listed("skill/colour"));
    server.chat("ada", "lime").json(200);
    let request = json!({ "model": "skill/hue", "messages": [{ "role": "user", "content": "lime" }] });
    server.post("/v1/chat/completions", request).json(200);
    assert_eq!(each(&server.get("/api/v1/tasks?skill=hue")["items"], "skill"), ["hue"; 3]);

    server.post("/api/v1/skills/hue/archive", json!({})).json(200);
    assert!(!is_listed("skill/hue"));
    assert_eq!(each(&server.get("/api/v1/skills?archived=true"), "name"), ["hue"]);
    assert!(server.chat("ada", "lime").json(400).to_string().contains("skill unarchive hue"));
    server.post("/api/v1/skills/hue/unarchive", json!({})).json(200);
    server.chat("ada", "lime").json(200);
}
