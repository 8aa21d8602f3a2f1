//! A task, `eval`, a replay and the gateway send the model the same requests.

use std::collections::BTreeSet;

use hivewright_core::case::Split;
use hivewright_core::openai;
use serde_json::{Value, json};

use crate::harness::Server;
use crate::support::script::{Reply, each, text};
use crate::support::user::{User, call};

const CHECKS: &str = "[work]\nchecks = ['grep -qx green .answer']";

/// Wrong at first, and right when it is told so, except about a stone.
fn needs_repair(request: &Value) -> Reply {
    let last = request["messages"].as_array().unwrap().last().unwrap()["content"].to_string();
    Ok(if last.contains("Your earlier answer") && !last.contains("stone") { "green" } else { "purple" }
        .into())
}

fn write_skill(user: &User, description: &str, settings: &str) {
    user.write(
        "colour/SKILL.md",
        format!("---\nname: colour\ndescription: {description}\n---\nName the colour."),
    );
    user.write("colour/skill.toml", format!("max_output_tokens = 50\n[nearest]\ncount = 1\n{settings}"));
    user.write("colour/examples.jsonl", r#"{"input": "coal", "output": "black"}"#);
    user.write(
        "colour/pool.jsonl",
        "{\"input\": \"a ripe lime\", \"output\": \"green\"}\n{\"input\": \"sky\", \"output\": \"blue\"}",
    );
}

fn user_with(settings: &str, script: fn(&Value) -> Reply) -> User {
    let user = User::new(script);
    write_skill(&user, "Colours.", settings);
    user.ok(&["skill", "add", "colour"]);
    user
}

/// The distinct requests that `work` causes, whole.
fn sent(user: &User, work: impl FnOnce()) -> BTreeSet<String> {
    let before = user.requests().len();
    work();
    let spell = |mut request: Value| {
        // Only the gateway leaves it to the application whether the reply is streamed.
        request.as_object_mut().unwrap().retain(|name, _| !name.starts_with("stream"));
        request.sort_all_objects();
        request.to_string()
    };
    user.requests().split_off(before).into_iter().map(spell).collect()
}

/// Asks as an application does that sets what a replay sets.
fn ask(server: &Server<'_>, messages: Value) -> Value {
    let body = json!({ "model": "skill/colour", "messages": messages, "temperature": 0.0, "stream": false });
    server.post("/v1/chat/completions", body).json(200)
}

/// The requests for one conversation, once all four ways are known to send the same.
fn sent_every_way(settings: &str, before: &[Value]) -> Vec<Value> {
    let user = user_with(settings, needs_repair);
    let conversation = |input: &str| [before, &[json!({ "role": "user", "content": input })]].concat();
    let is_held_out = |input: &String| {
        Split::of(&openai::input(&json!({ "messages": conversation(input) })).full_text()) == Split::HeldOut
    };
    let input = (0..).map(|n| format!("lime {n}")).find(is_held_out).unwrap();
    let messages = conversation(&input);
    let mut server = user.serve(&[]);
    let mut reply = Value::Null;
    let gateway = sent(&user, || reply = ask(&server, json!(messages)));
    server.stop();
    let id = text(&reply["id"]);
    user.ok(&["feedback", id, "--score", "0", "--expected", "green"]);
    assert_eq!(sent(&user, || drop(user.ok(&["eval", "colour"]))), gateway, "eval");

    // The candidate has the same prompt, so both arms are to send what the gateway did.
    write_skill(&user, "Reworded.", settings);
    let candidate = user.ok(&["skill", "propose", "colour", "colour"])["id"].clone();
    let calls = user.requests().len();
    assert_eq!(sent(&user, || drop(user.ok(&["candidate", "replay", "colour"]))), gateway, "replay");
    assert_eq!(user.requests().len() - calls, gateway.len(), "the arms share their equal requests");

    // A patrol's second try is a task with the whole conversation.
    user.ok(&["candidate", "promote", text(&candidate), "--override", "reworded"]);
    user.ok(&["patrol", "accept", id]);
    assert_eq!(sent(&user, || drop(user.ok(&["worker", "--until-empty"]))), gateway, "queued task");
    if before.is_empty() {
        assert_eq!(sent(&user, || drop(user.ok(&["run", &input, "--skill", "colour"]))), gateway, "run");
    }
    gateway.iter().map(|request| serde_json::from_str(request).unwrap()).collect()
}

#[test]
fn examples_are_shown_alike() {
    let [request] = &sent_every_way("", &[])[..] else { panic!("there should be one call") };
    assert_eq!(
        each(&request["messages"], "content")[..5],
        ["Name the colour.", "coal", "black", "a ripe lime", "green"]
    );
}

#[test]
fn an_applications_system_message_joins_the_skills() {
    let before =
        [("system", "Be brief."), ("user", "Hello"), ("assistant", "Yes?"), ("developer", "In English.")];
    let before = before.map(|(role, content)| json!({ "role": role, "content": content }));
    let [request] = &sent_every_way("", &before)[..] else { panic!("there should be one call") };
    let turns = ["user", "assistant"].repeat(3);
    assert_eq!(each(&request["messages"], "role"), [&["system"], &turns[..], &["user"]].concat());
    assert_eq!(request["messages"][0]["content"], "Name the colour.\n\nBe brief.\n\nIn English.");
}

#[test]
fn a_skill_with_checks_is_repaired_alike() {
    for before in [&[][..], &[json!({ "role": "system", "content": "Be brief." })]] {
        let requests = sent_every_way(CHECKS, before);
        let repairs = requests.iter().filter(|request| request.to_string().contains("Your earlier answer"));
        assert_eq!((requests.len(), repairs.count()), (2, 1));
    }
}

#[test]
fn the_gateway_serves_only_an_answer_that_has_passed_the_skills_checks() {
    let user = user_with(CHECKS, needs_repair);
    let server = user.serve(&[]);
    let picture = json!({ "type": "image_url", "image_url": { "url": "data:image/png;base64,AA" } });
    let body = json!({ "model": "skill/colour", "stream": true, "top_k": 7, "messages": [{ "role": "user", "content": [picture] }] });
    let stream = server.post("/v1/chat/completions", body);
    assert!(stream.text().contains("green") && !stream.text().contains("purple"), "{}", stream.text());
    let repair = user.requests().pop().unwrap();
    assert_eq!(
        (&repair["top_k"], &repair["messages"].as_array().unwrap().last().unwrap()["content"][0]),
        (&json!(7), &picture)
    );
    let task = &server.get("/api/v1/tasks")["items"][0];
    assert_eq!(
        (&task["repairs"], &task["score"], &task["usage"]["input_tokens"]),
        (&json!(1), &json!(1.0), &json!(22))
    );

    assert!(text(&server.chat("ana", "a stone").json(502)["error"]["message"]).contains("not met: grep"));
    assert_eq!(server.get("/api/v1/tasks?status=failed")["items"][0]["failure"], "error");
}

#[test]
fn a_call_to_the_applications_tools_is_not_an_answer_to_check() {
    let user = user_with(CHECKS, |_| call("look", json!({})));
    let server = user.serve(&[]);
    let tools = json!([{ "type": "function", "function": { "name": "look" } }]);
    let body = json!({ "model": "skill/colour", "tools": tools, "messages": [{ "role": "user", "content": "lime" }] });
    let reply = server.post("/v1/chat/completions", body).json(200);
    user.ok(&["feedback", text(&reply["id"]), "--score", "1"]);
    assert_eq!((&user.ok(&["eval", "colour"])["score"], user.requests().len()), (&json!(1.0), 2));
}

#[test]
fn an_applications_response_format_is_replayed() {
    let user = user_with("", |_| Ok(r#"{"colour": "green"}"#.into()));
    let server = user.serve(&[]);
    let schema = json!({ "type": "object", "properties": { "colour": { "type": "string" } } });
    let format = json!({ "type": "json_schema", "json_schema": { "name": "colour", "schema": schema } });
    let body = json!({ "model": "skill/colour", "response_format": format, "messages": [{ "role": "user", "content": "lime" }] });
    user.ok(&["feedback", text(&server.post("/v1/chat/completions", body).json(200)["id"]), "--score", "1"]);
    user.ok(&["eval", "colour"]);
    assert_eq!(
        user.requests()[1]["response_format"]["json_schema"]["schema"]["properties"],
        schema["properties"]
    );
}
