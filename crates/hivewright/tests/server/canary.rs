//! Canaries, promotion and rollback, with live traffic.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use axum::http::{HeaderMap, StatusCode};
use hmac::{Hmac, KeyInit, Mac};
use serde_json::{Value, json};

use crate::access::token;
use crate::harness::{HALF, Server, TOKEN};
use crate::support::loopback::Loopback;
use crate::support::media::base64;
use crate::support::script::{Reply, each, last, system, text};
use crate::support::user::{FRUITS, Script, User, copies_examples};
use crate::support::wait::eventually;

/// Right when told to look closely, and otherwise always "red". An instruction to crash works only on live traffic.
fn follows_orders(request: &Value) -> Reply {
    let input = last(request);
    if system(request).contains("Crash") && request["user"].is_string() {
        return Err((500, "crashed".into()));
    }
    let fruit = FRUITS.iter().find(|(fruit, _)| input.contains(fruit) && system(request).contains("closely"));
    Ok(fruit.map_or("red", |(_, colour)| colour).to_owned())
}

struct Trial<'a> {
    server: Server<'a>,
    candidate: String,
}

impl<'a> Trial<'a> {
    /// A canary of a candidate that has passed its replay.
    fn start(user: &'a User, instructions: &str, settings: &str, variables: &[(&str, &str)]) -> Self {
        user.write("edit/SKILL.md", format!("---\nname: colour\ndescription: Colours.\n---\n{instructions}"));
        user.write("edit/skill.toml", settings);
        let candidate = text(&user.ok(&["skill", "propose", "colour", "edit"])["id"]).to_owned();
        user.refused(&["candidate", "canary", &candidate], "not validated");
        assert_eq!(user.ok(&["candidate", "replay", &candidate])["verdict"], "passed");
        let server = user.serve(variables);
        assert_eq!(
            server.post(&format!("/api/v1/candidates/{candidate}/canary"), json!({})).json(200)["state"],
            "canary"
        );
        Self { server, candidate }
    }

    fn report(&self) -> Value {
        self.server.get(&format!("/api/v1/candidates/{}", self.candidate))
    }

    /// Sends traffic until the candidate is in this state. `rate` is given whether each answer is right.
    #[track_caller]
    fn until(&self, state: &str, rate: fn(bool) -> bool) -> Value {
        for _ in 0..100 {
            let report = self.report();
            if report["state"] == state {
                return report;
            }
            (0..10).for_each(|_| exchange(&self.server, TOKEN, rate));
        }
        panic!("{:#}", self.report())
    }
}

/// A new user's request, and their feedback.
fn exchange(server: &Server<'_>, token: &str, rate: fn(bool) -> bool) {
    static USERS: AtomicUsize = AtomicUsize::new(1000);
    let n = USERS.fetch_add(1, Ordering::Relaxed);
    let (fruit, colour) = FRUITS[fastrand::Rng::with_seed(n as u64).usize(..3)];
    let reply = server.chat(&format!("user {n}"), &format!("{n} {fruit}"));
    if reply.status == 200 {
        let reply = reply.json(200);
        let said = json!({ "score": u8::from(rate(reply["choices"][0]["message"]["content"] == colour)), "expected": colour });
        server
            .ask(token, "POST", &format!("/api/v1/tasks/{}/feedback", text(&reply["id"])), said.to_string())
            .json(200);
    }
}

fn user_without_rounds(script: Script, settings: &str) -> User {
    let user = User::with_skill(script);
    user.write("hivewright.toml", format!("{settings}\n[loop]\nmin_feedback = 100000"));
    user
}

#[test]
fn a_better_wording_is_promoted_and_rolled_back_when_it_later_goes_wrong() {
    let user = user_without_rounds(follows_orders, "");
    let trial = Trial::start(&user, "Look closely.", "", &HALF);
    let waiting =
        eventually(|| Some(trial.report()).filter(|report| !report["rollouts"][0]["progress"].is_null()));
    assert!(text(&waiting["summary"]).contains("needs ratings of the candidate from 3 more"), "{waiting}");
    (0..30).for_each(|_| exchange(&trial.server, TOKEN, |right| right));
    trial.until("promoted", |right| right);
    assert_eq!(user.ok(&["skill", "show", "colour"])["standing"], "proven");
    let incident = trial.until("rolled_back", |_| false)["rollouts"][0]["incident"].clone();
    assert_eq!(
        (&incident["harm"], &user.ok(&["skill", "show", "colour"])["version"]),
        (&json!("quality"), &json!(1))
    );
    assert!(
        user.text(&["candidate", "show", &trial.candidate]).contains(text(&incident["tasks_affected"][0]))
    );
    assert_eq!(user.ok(&["audit", "verify"])["valid"], true);
}

#[test]
fn a_candidate_that_errors_is_withdrawn_and_a_webhook_hears_of_it_though_it_fails_at_first() {
    let heard = Arc::<Mutex<Vec<(HeaderMap, String)>>>::default();
    let hear = {
        let heard = heard.clone();
        async move |headers: HeaderMap, body: String| {
            // On a busy machine the Supervisor may announce an incident too, such as a task that was unusually slow.
            if serde_json::from_str::<Value>(&body).unwrap()["type"] != "candidate.rolled_back" {
                return StatusCode::OK;
            }
            let mut heard = heard.lock().unwrap();
            heard.push((headers, body));
            if heard.len() == 1 { StatusCode::BAD_GATEWAY } else { StatusCode::OK }
        }
    };
    let receiver = Loopback::serve(axum::Router::new().route("/", axum::routing::post(hear)));
    let hook = format!("[[webhooks]]\nurl = '{}/'\nsecret_variable = 'SECRET'", receiver.url);

    let user = user_without_rounds(follows_orders, &hook);
    let trial = Trial::start(&user, "Look closely. Crash.", "", &[("SECRET", "whsec_c2VjcmV0")]);
    let report = trial.until("rolled_back", |right| right);
    assert!(report["rollouts"][0]["incident"]["tasks_served"].as_u64().unwrap() <= 10, "{report}");
    assert!((0..40).all(|n| trial.server.chat(&n.to_string(), "lime").status == 200));

    user.ok(&["evolve", "colour"]);
    let is_warned = |request: &Value| {
        ["rolled back", "Crash.", "Errors rose"].iter().all(|part| request.to_string().contains(part))
    };
    assert!(user.requests().iter().any(is_warned));

    let heard = eventually(|| Some(heard.lock().unwrap().clone()).filter(|heard| heard.len() >= 2));
    assert_eq!(heard.len(), 2);
    let (headers, body) = &heard[1];
    assert_eq!((&heard[0].0["webhook-id"], &heard[0].1), (&headers["webhook-id"], body));
    let notice: Value = serde_json::from_str(body).unwrap();
    assert!(text(&notice["text"]).contains("Errors rose"), "{notice}");
    let signed = format!(
        "{}.{}.{body}",
        headers["webhook-id"].to_str().unwrap(),
        headers["webhook-timestamp"].to_str().unwrap()
    );
    let mac = Hmac::<sha2::Sha256>::new_from_slice(b"secret").unwrap().chain_update(signed);
    let signature = base64(&mac.finalize().into_bytes());
    assert_eq!(headers["webhook-signature"], format!("v1,{signature}"));
}

#[test]
fn a_user_stays_on_one_arm() {
    let user = user_without_rounds(follows_orders, "");
    let trial = Trial::start(&user, "Look closely.", "", &HALF);
    let answers = || {
        (0..30)
            .map(|n| {
                trial.server.chat(&n.to_string(), "lime").json(200)["choices"][0]["message"]["content"]
                    .clone()
            })
            .collect::<Vec<_>>()
    };
    let first = answers();
    assert!(first.contains(&json!("green")) && first.contains(&json!("red")) && first == answers());
    user.ok(&["candidate", "reject", &trial.candidate]);
    assert!(answers().iter().all(|answer| answer == "red"));
}

const OTHER_MODEL: &str = "model = 'openai-compatible/other'";

#[test]
fn another_model_needs_a_persons_approval() {
    let user = user_without_rounds(follows_orders, "");
    let trial = Trial::start(&user, "Look closely.", OTHER_MODEL, &HALF);
    trial.until("awaiting_approval", |right| right);
    let question = user.ok(&["approvals"])[0].clone();
    assert!(text(&question["summary"]).contains("moves to openai-compatible/other"), "{question}");
    assert_eq!(user.ok(&["skill", "show", "colour"])["version"], 1);
    assert_eq!(
        user.ok(&["approve", text(&question["id"])])["outcome"],
        format!("{} is promoted.", trial.candidate)
    );
    trial.server.chat("u", "lime").json(200);
    assert_eq!(user.requests().last().unwrap()["model"], "other");
    user.ok(&["skill", "rollback", "colour"]);
    trial.server.chat("u", "lime").json(200);
    assert_eq!(user.requests().last().unwrap()["model"], "scripted");
}

#[test]
fn a_candidate_is_rolled_back_while_its_approval_is_pending_and_the_loop_is_paused() {
    static SPOILT: AtomicBool = AtomicBool::new(false);
    let user = user_without_rounds(
        |request| {
            if SPOILT.load(Ordering::Relaxed) && request["model"] == "other" {
                Err((504, "slow".into()))
            } else {
                follows_orders(request)
            }
        },
        "",
    );
    let trial = Trial::start(&user, "Look closely.", OTHER_MODEL, &HALF);
    let question = trial.until("awaiting_approval", |right| right)["approval"]["id"].clone();
    user.ok(&["loop", "pause"]);
    SPOILT.store(true, Ordering::Relaxed);
    assert_eq!(trial.until("rolled_back", |right| right)["rollouts"][0]["incident"]["harm"], "timeouts");
    user.refused(&["approve", text(&question)], "withdrawn");
}

#[test]
fn an_undecided_canary_asks_a_person_and_ends_when_nobody_answers_in_time() {
    let user =
        user_without_rounds(follows_orders, "[canary]\npatience_hours = 0.0003\napproval_hours = 0.0001");
    let trial = Trial::start(&user, "Look closely.", "", &[]);
    eventually(|| (trial.report()["state"] == "inconclusive").then_some(()));
    let audit = user.ok(&["audit", "--limit", "2"]);
    assert!(text(&audit[0]["reason"]).contains("undecided"), "{audit}");
    user.refused(&["approve", text(&audit[0]["subject"])], "expired");
    assert_eq!(user.ok(&["skill", "show", "colour"])["version"], 1);
}

/// A server on which this edit has just been promoted.
fn watching<'a>(user: &'a User, instructions: &str) -> Server<'a> {
    let server = user.serve(&[]);
    let id = server
        .post("/api/v1/skills/colour/candidates", json!({ "instructions": instructions }))
        .json(201)["id"]
        .clone();
    server
        .post(&format!("/api/v1/candidates/{}/promote", text(&id)), json!({ "override": "trust me" }))
        .json(200);
    server
}

#[test]
fn a_providers_outage_or_a_callers_mistake_does_not_roll_a_promoted_version_back() {
    let script = |request: &Value| Err((if request["temperature"] == 99 { 400 } else { 503 }, "no".into()));
    let user = user_without_rounds(script, "[calls]\nretries = 0");
    let server = watching(&user, "Look closely.");
    for (field, value) in [("temperature", 99), ("max_tokens", 2_000_000)] {
        let request = json!({ "model": "skill/colour", "messages": [{ "role": "user", "content": "lime" }], field: value });
        assert_eq!(server.post("/v1/chat/completions", request).status, 400);
        assert_eq!(server.get("/api/v1/tasks")["items"][0]["failure"], Value::Null);
    }
    (0..20).for_each(|n| assert_eq!(server.chat(&n.to_string(), "lime").status, 502));
    eventually(|| user.read("log").contains("fails too").then_some(()));
    assert_eq!(server.get("/api/v1/skills/colour")["version"], 2);
}

#[test]
fn failures_that_cannot_be_repeated_are_let_pass_once_and_the_queue_follows_the_rollback() {
    let user = user_without_rounds(follows_orders, "[server]\nworkers = 0");
    let server = watching(&user, "Crash.");
    assert_eq!(
        server.post("/api/v1/tasks", json!({ "goal": "lime", "skill": "colour" })).json(202)["version"],
        2
    );
    let mut users = 0..;
    eventually(|| (server.chat(&users.next()?.to_string(), "lime").status == 200).then_some(()));
    assert_eq!(user.read("log").matches("they have stopped").count(), 1);
    assert_eq!(user.ok(&["worker", "--until-empty"])[0]["version"], 1);
}

#[test]
fn a_canary_that_began_with_an_override_is_never_promoted_without_a_person() {
    let user = user_without_rounds(follows_orders, "");
    let trial = Trial::start(&user, "Look closely.", "", &HALF);
    user.ok(&["candidate", "reject", &trial.candidate]);
    user.ok(&["candidate", "canary", &trial.candidate, "--override", "look again"]);
    let question = trial.until("awaiting_approval", |right| right)["approval"]["id"].clone();
    trial.server.post(&format!("/api/v1/approvals/{}/deny", text(&question)), json!({})).json(200);
    assert_eq!(trial.report()["state"], "rejected");
}

/// A skill with no cases, whose loop begins a round after 80 scored tasks.
fn unattended() -> User {
    let user = User::new(copies_examples);
    user.ok(&["skill", "new", "colour", "--instructions", "Name the colour."]);
    user.write("hivewright.toml", "[loop]\nmin_feedback = 80");
    user
}

#[test]
fn feedback_alone_leads_to_a_proposal_a_replay_a_canary_and_a_promotion() {
    let user = unattended();
    let server = user.serve(&HALF);
    user.ok(&["loop", "pause"]);
    (0..120).for_each(|_| exchange(&server, TOKEN, |right| right));
    assert_eq!(
        (user.requests().len(), &user.ok(&["loop", "status"])["skills"][0]["waiting_for"]),
        (120, &Value::Null)
    );
    server.post("/api/v1/loop/resume", json!({})).json(200);
    let candidate =
        eventually(|| server.get("/api/v1/candidates")["items"][0]["id"].as_str().map(str::to_owned));
    let trial = Trial { server, candidate };
    eventually(|| (trial.report()["state"] == "canary").then_some(()));
    assert!(
        text(&trial.until("promoted", |right| right)["diff"]).contains("would enter other users' prompts")
    );
    let audit = user.ok(&["audit", "--limit", "1000"]);
    let steps = each(&audit, "action")
        .into_iter()
        .zip(each(&audit, "actor"))
        .filter(|(action, _)| action.starts_with("candidate."));
    let expected = [("propose", "worm"), ("validated", "queen"), ("canary", "queen"), ("promoted", "queen")];
    assert_eq!(steps.map(|(action, actor)| (&action[10..], actor)).collect::<Vec<_>>(), expected);
}

#[test]
fn an_untrusted_roles_text_never_enters_another_prompt() {
    let user = unattended();
    let server = user.serve(&[]);
    let submitter = token(&server, "submitter");
    (0..80).for_each(|_| exchange(&server, &submitter, |right| right));
    let status = eventually(|| {
        Some(server.get("/api/v1/loop")["skills"][0].clone())
            .filter(|skill| skill["waiting_for"] == "160 more scored tasks")
    });
    assert!(text(&status["last_round"]["note"]).contains("trusted_role"), "{status}");
    assert_eq!(user.requests().len(), 80);
}
