//! Tokens, roles and origins, and forgetting a user.

use serde_json::json;

use crate::harness::{Server, TOKEN};
use crate::support::script::{each, text};
use crate::support::user::{KEY, User, copies_examples};
use crate::support::wait::eventually;

const ROLES: [&str; 4] = ["viewer", "submitter", "approver", "admin"];

pub(super) fn token(server: &Server<'_>, role: &str) -> String {
    text(&server.user.ok(&["token", "create", role, "--role", role])["token"]).to_owned()
}

/// The least role that each route should take, stated apart from the server's own table.
fn least_role(method: &str, path: &str) -> Option<&'static str> {
    let submits =
        ["/api/v1/tasks", "/api/v1/uploads", "/api/v1/episodes/", "/v1/", "/s/", "/api/v1/watch/events"];
    let administers = ["/api/v1/users/", "/api/v1/models/"];
    let administered = ["/rename", "/archive", "/unarchive", "/update", "/run", "/reset"];
    Some(match method {
        _ if ["/live", "/health", "/ready"].contains(&path) => return None,
        _ if path.starts_with("/hooks/") || path.starts_with("/ping/") => return None,
        _ if path.starts_with("/api/v1/tokens") => "admin",
        "GET" => "viewer",
        _ if administered.iter().any(|end| path.ends_with(end)) => "admin",
        _ if submits.iter().any(|start| path.starts_with(start)) => "submitter",
        _ if path == "/api/v1/skills" || administers.iter().any(|start| path.starts_with(start)) => "admin",
        _ => "approver",
    })
}

#[test]
fn every_route_takes_its_role_and_those_above_it_and_no_other() {
    let user = User::with_skill(copies_examples);
    let server = user.serve(&[]);
    let tokens = ROLES.map(|role| token(&server, role));
    let document = server.get("/api/v1/openapi.json");
    let mut tried = 0;
    for (pattern, item) in document["paths"].as_object().unwrap() {
        for method in item.as_object().unwrap().keys().map(|method| method.to_uppercase()) {
            let path = pattern.replace(['{', '}'], "");
            let Some(least) = least_role(&method, pattern) else {
                assert_ne!(server.send(&method, &path, &[], "").status, 403, "{method} {path}");
                continue;
            };
            assert_eq!(server.send(&method, &path, &[], "").status, 401, "{method} {path}");
            assert_eq!(server.ask("hw_wrong", &method, &path, "").status, 401, "{method} {path}");
            let least = ROLES.iter().position(|role| *role == least).unwrap();
            for (rank, token) in tokens.iter().enumerate() {
                let status = server.ask(token, &method, &path, "").status;
                assert!(
                    status < 500 && status != 401 && (status == 403) == (rank < least),
                    "{} {method} {path}: {status}",
                    ROLES[rank]
                );
            }
            tried += 1;
        }
    }
    assert!(tried > 50, "{tried}");
}

#[test]
fn a_token_is_named_in_the_audit_stored_as_a_hash_and_stops_at_once_when_revoked() {
    let user = User::with_skill(copies_examples);
    let mut server = user.serve(&[]);
    let secret = token(&server, "approver");
    server.ask(&secret, "POST", "/api/v1/loop/pause", "").json(200);
    assert_eq!(server.get("/api/v1/audit?limit=1")["items"][0]["actor"], "user:token/approver");
    user.ok(&["token", "revoke", "approver"]);
    assert_eq!(server.ask(&secret, "GET", "/api/v1/tasks", "").status, 401);
    server.chat("u", "lime").json(200);
    assert!(server.stop());
    let kept = ["state/hivewright.db", "state/hivewright.db-wal", "log"]
        .map(|name| std::fs::read(user.path(name)).unwrap_or_default());
    let kept = String::from_utf8_lossy(&kept.concat()).into_owned();
    assert!(
        kept.contains("lime") && ![secret.as_str(), TOKEN, KEY].iter().any(|secret| kept.contains(secret))
    );
}

#[test]
fn with_no_token_set_one_is_made_and_shown_once() {
    let user = User::new(copies_examples);
    let server = user.serve(&[("HIVEWRIGHT_TOKEN", "")]);
    let shown =
        eventually(|| Some(user.read("log").split_once("this once: ")?.1.split_once('\n')?.0.to_owned()));
    assert_eq!(each(&server.ask(&shown, "GET", "/api/v1/tokens", "").json(200), "name"), ["admin"]);
    assert_eq!(server.ask("", "GET", "/api/v1/tokens", "").status, 401);
    drop(server);
    let _again = user.serve(&[("HIVEWRIGHT_TOKEN", "")]);
    assert!(!user.read("log").contains("this once"));
}

#[test]
fn another_sites_name_or_page_is_refused() {
    let user = User::new(copies_examples);
    user.write("hivewright.toml", "[server]\nallowed_hosts = ['hive.example']");
    let server = user.serve(&[]);
    let status = |header| server.send("GET", "/health", &[header], "").status;
    let refused = [
        ("host", "evil.example"),
        ("origin", "https://evil.example"),
        ("origin", "null"),
        ("origin", "http://127.0.0.1:1"),
    ];
    assert_eq!(refused.map(status), [403; 4]);
    assert_eq!(
        [("host", "HIVE.example:443"), ("host", "localhost"), ("origin", &server.url)].map(status),
        [200; 3]
    );
}

#[test]
fn a_submitter_cannot_send_commands_that_reach_beyond_the_sandbox() {
    let user = User::with_skill(copies_examples);
    let token = user.ok(&["token", "create", "app", "--role", "submitter"])["token"].clone();
    let order = |field: &str| json!({ "goal": "lime", "skill": "colour", field: ["true"] }).to_string();
    for (sandbox, status) in [("", 202), ("network = true", 403), ("mode = 'none'", 403)] {
        user.write("hivewright.toml", format!("[server]\nworkers = 0\n[sandbox]\n{sandbox}"));
        let server = user.serve(&[]);
        for field in ["checks", "hidden_checks"] {
            assert_eq!(server.ask(text(&token), "POST", "/api/v1/tasks", order(field)).status, status);
            assert_eq!(server.ask(TOKEN, "POST", "/api/v1/tasks", order(field)).status, 202);
        }
    }
}

#[test]
fn a_forgotten_user_leaves_no_text_behind_and_the_audit_chain_holds() {
    let user = User::with_skill(copies_examples);
    let mut server = user.serve(&[]);
    let upload = server.ask(TOKEN, "POST", "/api/v1/uploads", "a secret attachment").json(201);
    let order = json!({ "goal": "a secret goal", "skill": "colour", "user": "ana", "inputs": { "a.txt": upload["digest"] } });
    let bearer = format!("Bearer {TOKEN}");
    let task = server
        .send(
            "POST",
            "/api/v1/tasks",
            &[("authorization", &bearer), ("idempotency-key", "k")],
            order.to_string(),
        )
        .json(202);
    server.task_when(&task["id"], "succeeded");
    for id in [&task["id"], &server.chat("ana", "a secret fruit").json(200)["id"]] {
        server
            .post(&format!("/api/v1/tasks/{}/feedback", text(id)), json!({ "expected": "a secret answer" }))
            .json(200);
    }
    server.chat("bo", "a public fruit").json(200);
    let gone = server.ask(TOKEN, "DELETE", "/api/v1/users/ana", "").json(200);
    assert_eq!((&gone["tasks"], &gone["cases"]), (&json!(2), &json!(2)));
    assert_eq!(each(&server.get("/api/v1/tasks")["items"], "user"), ["bo"]);
    assert_eq!(server.get("/api/v1/audit/verify")["valid"], true);
    assert!(server.stop());
    let kept = ["state/hivewright.db", "state/hivewright.db-wal"]
        .map(|name| std::fs::read(user.path(name)).unwrap_or_default());
    assert!(!String::from_utf8_lossy(&kept.concat()).contains("a secret"));
}
