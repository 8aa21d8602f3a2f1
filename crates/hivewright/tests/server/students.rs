//! A student on live traffic: learning from the model's answers, its canary, its audits, and its refits.

use std::cell::Cell;

use serde_json::{Value, json};

use crate::harness::{HALF, Server, TOKEN};
use crate::protocols::{CHAT, MESSAGES, RESPONSES};
use crate::support::script::{each, text};
use crate::support::topics::{message, sorter, sorts};
use crate::support::user::User;
use crate::support::wait::eventually;
use crate::together::new_database;

const SETTINGS: &str = "[server]\nrequests_per_minute = 600000\n[loop]\naudit_sample = 0.3";

fn request(asked: &str) -> Value {
    json!({ "model": "skill/sort", "messages": [{ "role": "user", "content": asked }] })
}

/// Sends new messages, to each server in turn.
struct Application<'a> {
    servers: Vec<Server<'a>>,
    sent: Cell<usize>,
}

impl<'a> Application<'a> {
    fn new(user: &'a User, servers: usize) -> Self {
        Self { servers: (0..servers).map(|_| user.serve(&HALF)).collect(), sent: Cell::new(10_000) }
    }

    /// The task of the next message, which ends in `suffix`.
    fn ask(&self, suffix: &str) -> Value {
        let n = self.sent.replace(self.sent.get() + 1);
        let server = &self.servers[n % self.servers.len()];
        let reply = server.post(CHAT, request(&(message(n).0 + suffix))).json(200);
        server.task(&reply["id"])
    }

    /// Goes on asking until what is at `path` passes `test`.
    #[track_caller]
    fn until(&self, suffix: &str, path: &str, test: impl Fn(&Value) -> bool) -> Value {
        eventually(|| {
            (0..5).for_each(|_| drop(self.ask(suffix)));
            Some(self.servers[0].get(path)).filter(&test)
        })
    }
}

fn learns_drifts_and_learns_again(user: &User, servers: usize) {
    let application = Application::new(user, servers);
    let server = &application.servers[0];
    assert!((0..300).all(|_| application.ask("")["answered_by"] == "model"));
    let report = user.ok(&["distill", "sort", "--agreement", "0.9"]);
    assert_eq!((&report["verdict"], &report["pairs"]), (&json!("passed"), &json!(0)), "{report:#}");
    let id = text(&report["id"]);
    user.ok(&["candidate", "canary", id]);
    application.until("", &format!("/api/v1/candidates/{id}"), |report| report["state"] == "promoted");
    let skill = "/api/v1/skills/sort";
    let live = application.until("", skill, |live| live["student_status"]["audited"].as_u64() > Some(10));
    assert_eq!((&live["standing"], &live["student_status"]["agreement"]), (&json!("proven"), &json!(1.0)));
    assert!(server.ask(TOKEN, "GET", "/metrics", "").text().contains("outcome=\"answered\""));

    application.until(" lawyer", skill, |live| live["student_status"]["withdrawal"].is_object());
    for _ in 0..servers {
        let task = application.ask(" lawyer");
        assert_eq!([&task["output"], &task["answered_by"]], ["legal", "model"]);
    }
    let incidents = server.get("/api/v1/rollbacks");
    assert!(incidents.to_string().contains("The student has stepped aside"), "{incidents:#}");
    let trail = user.ok(&["audit"]);
    assert_eq!(each(&trail, "action").iter().filter(|it| **it == "incident.student_withdrawn").count(), 1);

    application.until(" lawyer", "/api/v1/candidates", |page| page["items"].as_array().unwrap().len() > 1);
    application.until(" lawyer", skill, |live| live["version"] == 3);
    let task =
        eventually(|| Some(application.ask(" lawyer")).filter(|task| task["answered_by"] == "student"));
    assert_eq!(task["output"], "legal");
    for page in [format!("/candidates/{id}"), "/skills/sort".into()] {
        let shown = server.ask(TOKEN, "GET", &page, "");
        assert!(shown.status == 200 && shown.text().contains("student"), "{page}: {}", shown.text());
    }
    assert_eq!(user.ok(&["audit", "verify"])["valid"], true);
}

#[test]
fn with_no_labels_a_student_is_promoted_steps_aside_on_a_drift_and_is_fitted_again() {
    let user = sorter(sorts, 0);
    user.write("hivewright.toml", SETTINGS);
    learns_drifts_and_learns_again(&user, 1);
}

#[test]
#[ignore = "needs the server that scripts/test starts"]
fn two_servers_on_postgres_share_one_student() {
    let user = sorter(sorts, 0);
    user.write("hivewright.toml", format!("database_url = '{}'\n{SETTINGS}", new_database()));
    user.ok(&["skill", "new", "sort", "--instructions", "Name the topic."]);
    learns_drifts_and_learns_again(&user, 2);
}

#[test]
fn a_student_that_the_model_disagrees_with_in_its_canary_is_rolled_back() {
    let user = sorter(sorts, 400);
    user.write("hivewright.toml", SETTINGS);
    let id = text(&user.ok(&["distill", "sort"])["id"]).to_owned();
    user.ok(&["candidate", "canary", &id]);
    let path = format!("/api/v1/candidates/{id}");
    let report =
        Application::new(&user, 1).until(" lawyer", &path, |report| report["state"] == "rolled_back");
    assert_eq!(report["rollouts"][0]["incident"]["harm"], "agreement");
}

#[test]
fn retries_of_one_message_are_no_drift_and_forgetting_a_user_names_the_student() {
    let user = sorter(sorts, 400);
    user.write("hivewright.toml", "[loop]\naudit_sample = 1.0");
    user.ok(&["distill", "sort", "--promote"]);
    let application = Application::new(&user, 1);
    let server = &application.servers[0];
    let mut body = request("parcel courier arrived lawyer");
    (0..10).for_each(|_| drop(server.post(CHAT, body.clone()).json(200)));
    let is_caught_up = |live: &Value| live["student_status"]["audited"].as_u64() > Some(30);
    let status = &application.until("", "/api/v1/skills/sort", is_caught_up)["student_status"];
    assert!(status["withdrawal"].is_null() && status["agreement"].as_f64() < Some(1.0), "{status}");

    body["user"] = json!("someone");
    server.post(CHAT, body).json(200);
    assert_eq!(user.ok(&["task", "forget", "--user", "someone"])["students"], json!(["sort"]));
}

#[test]
fn a_student_answers_in_each_protocol_and_leaves_other_kinds_of_request_to_the_model() {
    let user = sorter(sorts, 400);
    user.write("hivewright.toml", "[loop]\naudit_sample = 0.0");
    user.ok(&["distill", "sort", "--promote"]);
    let server = user.serve(&[]);
    let asked = "parcel courier never arrived";
    let with = |field: &str, value: Value| {
        let mut body = request(asked);
        body[field] = value;
        body
    };
    let calls = user.requests().len();
    for (path, body) in [
        (CHAT, request(asked)),
        (CHAT, with("stream", json!(true))),
        (MESSAGES, with("max_tokens", json!(20))),
        (RESPONSES, json!({ "model": "skill/sort", "input": asked })),
    ] {
        let reply = server.post(path, body);
        assert!(reply.status == 200 && reply.text().contains("\"delivery\""), "{}", reply.text());
    }
    assert_eq!(user.requests().len(), calls);

    let schema =
        json!({ "type": "json_schema", "json_schema": { "name": "a", "schema": { "type": "object" } } });
    for body in [
        with("tools", json!([{ "type": "function", "function": { "name": "track", "parameters": {} } }])),
        with("response_format", schema),
        with("response_format", json!({ "type": "json_object" })),
        with("logprobs", json!(true)),
        with(
            "messages",
            json!([{ "role": "system", "content": "In French." }, { "role": "user", "content": asked }]),
        ),
    ] {
        let calls = user.requests().len();
        server.post(CHAT, body.clone());
        assert!(user.requests().len() > calls, "{body}");
    }
}
