//! Requests just past each limit, and just within one.

use serde_json::json;

use crate::harness::TOKEN;
use crate::support::json::nested;
use crate::support::user::{User, copies_examples};
use crate::support::wait::eventually;

const MIB: usize = 1 << 20;

#[test]
fn a_request_past_a_limit_is_refused() {
    let user = User::with_skill(copies_examples);
    let server = user.serve(&[]);
    let for_user = json!({ "model": "colour", "messages": [{ "role": "user" }], "user": "ann", "safety_identifier": "a".repeat(257) });
    for (path, body, status, cause) in [
        ("/api/v1/tasks", " ".repeat(4 * MIB + 1), 413, "4 MiB"),
        ("/v1/chat/completions", " ".repeat(16 * MIB + 1), 413, "16 MiB"),
        ("/api/v1/uploads", " ".repeat(32 * MIB + 1), 413, "32 MiB"),
        ("/api/v1/tasks", format!("{{\"goal\": \"a\", \"context\": {}}}", nested(127)), 400, "127 levels"),
        (
            "/api/v1/tasks",
            json!({ "goal": "a".repeat(256 * 1024 + 1) }).to_string(),
            422,
            "the limit is 262144",
        ),
        ("/v1/chat/completions", for_user.to_string(), 400, "256 characters"),
    ] {
        let refusal = server.ask(TOKEN, "POST", path, body).json(status).to_string();
        assert!(refusal.contains(cause), "{path}: {refusal}");
    }
    assert_eq!(server.send("GET", "/health", &[("x-a", "a"); 101], "").status, 431);
}

#[test]
fn a_request_that_is_nested_just_within_the_limit_leaves_the_store_readable() {
    let user = User::with_skill(copies_examples);
    let server = user.serve(&[]);
    let tools = json!([{ "type": "function", "function": { "name": "a", "parameters": nested(123) } }]);
    let request = json!({ "model": "skill/colour", "messages": [{ "role": "user", "content": "plum" }], "tools": tools });
    let reply = server.post("/v1/chat/completions", request).json(200);
    let path = format!("/api/v1/tasks/{}/feedback", reply["id"].as_str().unwrap());
    server.post(&path, json!({ "expected": "purple" })).json(200);
    assert_eq!(user.ok(&["cases", "list", "colour"]).as_array().unwrap().len(), 120);
}

#[test]
fn a_full_queue_refuses_a_task_and_names_its_setting() {
    let user = User::with_skill(copies_examples);
    user.write("hivewright.toml", "[server]\nworkers = 0\nmax_queued_tasks = 1");
    let server = user.serve(&[]);
    let start = |goal| server.post("/api/v1/tasks", json!({ "goal": goal, "skill": "colour" }));
    start("lime").json(202);
    // The queue is counted in the background. Until then an empty goal gets a 422, and adds nothing to it.
    eventually(|| (start("").status != 422).then_some(()));
    assert!(start("lime").json(429)["detail"].to_string().contains("max_queued_tasks"));
}

#[test]
fn a_token_past_its_rate_is_told_the_rate_and_when_to_come_back() {
    let user = User::new(copies_examples);
    user.write("hivewright.toml", "[server]\nrequests_per_minute = 6");
    let server = user.serve(&[]);
    let mut replies = (0..20).map(|_| server.ask(TOKEN, "GET", "/api/v1/tasks", ""));
    let refusal = replies.find(|reply| reply.status != 200).unwrap();
    assert!(refusal.json(429)["detail"].to_string().contains("6 requests a minute"));
    assert!(refusal.headers.contains_key("retry-after"));
    assert_eq!(refusal.headers["content-type"], "application/problem+json");
}
