//! One rating for several calls.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::access::token;
use crate::harness::{HALF, Response, Server, TOKEN};
use crate::protocols::{ALL, CHAT, question, turns_field};
use crate::support::script::{each, text};
use crate::support::user::User;
use crate::support::wait::eventually;

fn call(server: &Server<'_>, token: &str, episode: &str, path: &str, more: Value) -> Response {
    let headers = [("x-api-key", token), ("x-hivewright-episode", episode)];
    server.send("POST", path, &headers, question(path, more).to_string())
}

fn say(server: &Server<'_>, episode: &str, path: &str, said: &str) -> Value {
    let turns = json!({ turns_field(path): [{ "role": "user", "content": said }] });
    call(server, TOKEN, episode, path, turns).json(200)["id"].take()
}

fn rate(server: &Server<'_>, episode: &str, feedback: Value) -> Response {
    server.post(&format!("/api/v1/episodes/{episode}/feedback"), feedback)
}

fn user() -> User {
    let user = User::new(|_| Ok("green".into()));
    user.ok(&["skill", "new", "colour", "--instructions", "Name the colour."]);
    user
}

#[test]
fn an_episode_is_rated_by_its_own_id_and_its_cases_share_a_group() {
    let user = user();
    let server = user.serve(&[]);
    let said = ["a lime", "the sky at noon", "my old bicycle"];
    let ids = [0, 1, 2].map(|n| say(&server, "café 7/a", ALL[n], said[n]));
    let rated = rate(&server, "caf%C3%A9%207%2Fa", json!({ "expected": "red" })).json(200);
    assert_eq!(
        json!([
            rated["episode"],
            rated["calls"],
            rated["task"],
            rated["case"]["input"],
            rated["case"]["expected"]
        ]),
        json!(["café 7/a", 3, ids[2], said[2], "red"])
    );
    server.post(&format!("/api/v1/tasks/{}/feedback", text(&ids[0])), json!({ "score": 1 })).json(200);
    let cases = user.ok(&["cases", "list", "colour"]);
    assert_eq!(each(&cases, "group"), [text(&rated["case"]["group"]); 2]);
    assert_eq!(server.task(&ids[1])["episode"], "café 7/a");
    assert!(!server.get("/api/v1/audit").to_string().contains("café"));

    let alone = server.chat("", "lime").json(200);
    assert_eq!(server.task(&alone["id"]).get("episode"), None);
    assert_eq!(rate(&server, "unknown", json!({ "score": 1 })).status, 404);
    assert!(call(&server, TOKEN, &"a".repeat(257), CHAT, json!({})).json(400).to_string().contains("256"));
}

#[test]
fn two_applications_may_use_one_id_and_a_submitters_word_stays_private() {
    let user = user();
    let server = user.serve(&[]);
    let submitter = token(&server, "submitter");
    let theirs = call(&server, &submitter, "1", CHAT, json!({})).json(200);
    assert!(rate(&server, "1", json!({ "score": 1 })).json(404).to_string().contains("?submitter="));
    let ours = say(&server, "1", CHAT, "plum");
    assert_eq!(rate(&server, "1", json!({ "score": 1 })).json(200)["task"], ours);
    let own = server.ask(&submitter, "POST", "/api/v1/episodes/1/feedback", r#"{"score": 1}"#).json(200);
    assert_eq!(json!([own["task"], own["calls"], own["case"]["private"]]), json!([theirs["id"], 1, true]));
    let named =
        server.post("/api/v1/episodes/1/feedback?submitter=submitter", json!({ "score": 1 })).json(200);
    assert_eq!(named["task"], theirs["id"]);
}

#[test]
fn a_canary_keeps_each_episode_on_one_arm_and_counts_its_rating_once() {
    let user = user();
    user.write("hivewright.toml", "APP_CANARY_MIN_FEEDBACK_COUNT = 1000");
    let candidate = user.ok(&["skill", "propose", "colour", "--instructions", "Look closely."]);
    let candidate = text(&candidate["id"]);
    user.ok(&["candidate", "canary", candidate, "--override", "a test"]);
    let server = user.serve(&HALF);
    let mut seen = BTreeSet::new();
    for episode in (0..24).map(|n| n.to_string()) {
        // Calls that name different users would otherwise part ways.
        let arms = BTreeSet::from(["", "ana", "bo"].map(|name| {
            let user = if name.is_empty() { String::new() } else { format!("{name} {episode}") };
            let reply = call(&server, TOKEN, &episode, CHAT, json!({ "user": user })).json(200);
            server.task(&reply["id"])["canary"]["arm"].to_string()
        }));
        assert_eq!(arms.len(), 1);
        seen.extend(arms);
        for score in [0, 1] {
            rate(&server, &episode, json!({ "score": score })).json(200);
        }
    }
    assert_eq!(seen.len(), 2);
    eventually(|| {
        let report = server.get(&format!("/api/v1/candidates/{candidate}"));
        let arms = ["candidate", "control"].map(|arm| &report["rollouts"][0]["progress"]["figures"][arm]);
        let total = |field: &str| arms.iter().filter_map(|arm| arm[field].as_u64()).sum::<u64>();
        let is_amended = arms.iter().all(|arm| arm["score"]["mean"] == 1.0);
        (is_amended && ["requests", "ratings", "raters"].map(total) == [72, 24, 24]).then_some(())
    });
}
