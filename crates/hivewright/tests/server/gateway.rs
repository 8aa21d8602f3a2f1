//! The gateway.

use serde_json::{Value, json};

use crate::protocols::{CHAT, ask, events};
use crate::support::loopback::Loopback;
use crate::support::script::{builder, each, in_turn, text, write};
use crate::support::user::{User, call};

fn content(chunks: &[Value]) -> String {
    chunks.iter().filter_map(|chunk| chunk["choices"][0]["delta"]["content"].as_str()).collect()
}

#[test]
fn the_callers_request_passes_through_with_the_skill_put_in_front() {
    let user = User::with_skill(|_| Ok("green".into()));
    let server = user.serve(&[]);
    let picture = json!([{ "type": "text", "text": "and this?" }, { "type": "image_url", "image_url": { "url": "data:image/png;base64,AA" } }]);
    let messages = json!([{ "role": "system", "content": "Be brief." }, { "role": "user", "content": picture, "name": "ana" }]);
    let own = json!({ "messages": messages, "tools": [{ "type": "function", "function": { "name": "look" } }], "top_k": 7, "user": "ana" });
    let reply = ask(&server, CHAT, own.clone()).json(200);
    let mut expected = own;
    expected["model"] = json!("scripted");
    expected["messages"][0]["content"] = json!("Name the colour.\n\nBe brief.");
    assert_eq!(user.requests()[0], expected);
    let task = user.ok(&["task", "show", text(&reply["id"])]);
    assert_eq!(
        (&task["output"], &task["version"], &task["usage"]["input_tokens"]),
        (&json!("green"), &json!(1), &json!(11))
    );
    // The picture is not kept, so there is nothing to replay.
    assert_eq!(user.ok(&["feedback", text(&reply["id"]), "--score", "1"])["case"], Value::Null);
    assert!(each(&server.get("/v1/models")["data"], "id").contains(&"skill/colour"));
    for model in ["gpt-4o", "skill/none"] {
        assert_eq!(ask(&server, CHAT, json!({ "model": model })).json(404)["error"]["code"], "not_found");
    }
}

#[test]
fn a_conversation_with_tools_is_replayed_as_it_was_sent() {
    let user = User::new(|_| call("look", json!({ "b": 1, "a": 2 })));
    user.ok(&["skill", "new", "colour", "--instructions", "Name the colour."]);
    let server = user.serve(&[]);
    let messages = ["user", "assistant", "user"]
        .map(|role| json!({ "role": role, "content": format!("from the {role}") }));
    let tools = json!([{ "type": "function", "function": { "name": "look", "description": "Looks.", "parameters": { "type": "object" } } }]);
    let id = ask(&server, CHAT, json!({ "messages": messages, "tools": tools })).json(200)["id"].clone();
    assert_eq!(
        user.ok(&["feedback", text(&id), "--score", "1"])["case"]["expected"],
        r#"look({"a":2,"b":1})"#
    );
    assert_eq!(user.ok(&["eval", "colour"])["score"], 1.0);
    let [live, replayed] = <[Value; 2]>::try_from(user.requests()).unwrap();
    assert_eq!((&replayed["messages"], &replayed["tools"]), (&live["messages"], &live["tools"]));
}

#[test]
fn a_stream_carries_the_tasks_id_and_usage_only_when_asked() {
    let user = User::with_skill(|_| Ok("a bright green".into()));
    let server = user.serve(&[]);
    let response = ask(&server, CHAT, json!({ "stream": true }));
    let plain = events(&response);
    assert_eq!(
        (content(&plain).as_str(), plain.len(), response.fields("data").pop()),
        ("a bright green", 6, Some("[DONE]"))
    );
    let task = server.task(&plain[0]["id"]);
    assert_eq!((&task["output"], &task["usage"]["output_tokens"]), (&json!("a bright green"), &json!(3)));
    let counted =
        events(&ask(&server, CHAT, json!({ "stream": true, "stream_options": { "include_usage": true } })));
    assert_eq!(counted[6]["usage"]["total_tokens"], 14);
    assert_eq!(server.get("/api/v1/usage")["days"][0]["tokens"], 28);
}

#[test]
fn a_skills_labels_are_enforced_and_come_back_bare() {
    let user = User::new(|request| {
        assert_eq!(request["response_format"]["type"], "json_schema");
        Ok(r#"{"label": "green"}"#.into())
    });
    user.write_skill("colour", "Name the colour.", "[output]\nlabels = ['red', 'green']");
    user.ok(&["skill", "add", "colour"]);
    let server = user.serve(&[]);
    assert_eq!(ask(&server, CHAT, json!({})).json(200)["choices"][0]["message"]["content"], "green");
    assert_eq!(content(&events(&ask(&server, CHAT, json!({ "stream": true })))), "green");
}

#[test]
fn a_failure_is_an_error_and_a_failed_task_also_in_mid_stream() {
    let user = User::with_skill(|request| match request["fail"].as_u64() {
        Some(status) => Err((status as u16, "no".into())),
        None => Ok("gre CUT".into()),
    });
    let server = user.serve(&[]);
    assert_eq!(
        [500, 401, 429, 400, 504]
            .map(|status| ask(&server, CHAT, json!({ "fail": status, "stream": true })).status),
        [502, 502, 429, 400, 504]
    );
    let cut = ask(&server, CHAT, json!({ "stream": true }));
    assert!(
        text(&events(&cut).last().unwrap()["error"]["message"]).contains("cut off")
            && !cut.text().contains("[DONE]")
    );
    let failed = server.get("/api/v1/tasks?status=failed");
    let failures: Value =
        failed["items"].as_array().unwrap().iter().map(|task| task["failure"].clone()).collect();
    assert_eq!(failures, json!(["error", "timeout", null, "error", "error", "error"]));
}

#[test]
fn a_fallback_takes_over_from_a_model_that_is_down_and_a_spent_budget_stops_both() {
    let user = User::with_skill(|request| {
        if request["model"] == "spare" { Ok("green".into()) } else { Err((503, "down".into())) }
    });
    user.write("hivewright.toml", "fallback_model = 'openai-compatible/spare'\n[budget.day]\ncalls = 8");
    let server = user.serve(&[]);
    assert_eq!([(); 6].map(|()| ask(&server, CHAT, json!({})).status), [200, 200, 200, 200, 200, 429]);
    assert_eq!(user.requests().iter().filter(|request| request["model"] == "scripted").count(), 3);
    assert_eq!(server.get("/api/v1/tasks?status=succeeded")["items"][0]["model"], "openai-compatible/spare");
}

#[test]
fn a_provider_of_another_kind_is_translated_for() {
    let answer = async |axum::Json(request): axum::Json<Value>| {
        assert!(request["system"].to_string().contains("Name the colour.\\n\\nBe brief."), "{request}");
        let call = json!({ "type": "tool_use", "id": "t1", "name": request["tools"][0]["name"], "input": { "at": "lime" } });
        axum::Json(
            json!({ "content": [call], "stop_reason": "tool_use", "usage": { "input_tokens": 5, "output_tokens": 2 } }),
        )
    };
    let anthropic = Loopback::serve(axum::Router::new().route("/v1/messages", axum::routing::post(answer)));
    let user = User::with_skill(|_| panic!("the wrong provider was asked"));
    let server = user.serve(&[
        ("HIVEWRIGHT_MODEL", "anthropic/m"),
        ("ANTHROPIC_BASE_URL", &anthropic.url),
        ("ANTHROPIC_API_KEY", "key"),
    ]);
    let messages =
        json!([{ "role": "system", "content": "Be brief." }, { "role": "user", "content": "lime" }]);
    let streamed = events(&ask(
        &server,
        CHAT,
        json!({ "stream": true, "messages": messages, "tools": [{ "function": { "name": "look" } }] }),
    ));
    assert_eq!(
        streamed[0]["choices"][0]["delta"]["tool_calls"][0]["function"],
        json!({ "name": "look", "arguments": r#"{"at":"lime"}"# })
    );
    assert_eq!(streamed[1]["choices"][0]["finish_reason"], "tool_calls");
    let picture = json!([{ "role": "user", "content": [{ "type": "image_url" }] }]);
    assert!(
        text(&ask(&server, CHAT, json!({ "messages": picture })).json(400)["error"]["message"])
            .contains("an image")
    );
}

#[test]
fn a_skill_with_tools_is_run_by_a_worker() {
    let user = builder("write_file", |request| in_turn(request, &[write("a.txt", "a")]));
    let server = user.serve(&[]);
    let reply = ask(&server, CHAT, json!({ "model": "skill/build" })).json(200);
    assert_eq!(reply["choices"][0]["message"]["content"], "Done.");
    assert_eq!(server.task_when(&reply["id"], "succeeded")["deliverables"], json!(["a.txt"]));
}

#[test]
fn the_application_gets_the_reasoning_and_the_task_keeps_only_the_answer() {
    const WRITTEN: &str = "<think>red or green?</think>\ngreen";
    let user = User::with_skill(|_| Ok(WRITTEN.into()));
    let server = user.serve(&[]);
    let whole = ask(&server, CHAT, json!({})).json(200);
    let streamed = events(&ask(&server, CHAT, json!({ "stream": true })));
    assert_eq!(whole["choices"][0]["message"]["content"], WRITTEN);
    assert_eq!(content(&streamed), WRITTEN);
    for id in [&whole["id"], &streamed[0]["id"]] {
        assert_eq!(user.ok(&["task", "show", text(id)])["output"], "green");
    }
}

#[test]
fn a_skills_labels_hold_on_a_server_that_refuses_response_format() {
    let user = User::new(|request| match request.get("response_format") {
        Some(_) => Err((400, "Unrecognized request argument: response_format".into())),
        None => Ok(r#"{"label": "green"}"#.into()),
    });
    user.write_skill("colour", "Name the colour.", "[output]\nlabels = ['red', 'green']");
    user.ok(&["skill", "add", "colour"]);
    let server = user.serve(&[]);
    assert_eq!(ask(&server, CHAT, json!({})).json(200)["choices"][0]["message"]["content"], "green");
    assert!(text(&user.requests()[1]["messages"][0]["content"]).contains(r#"["red","green"]"#));
    // The application's own format is its own affair.
    assert_eq!(ask(&server, CHAT, json!({ "response_format": { "type": "json_object" } })).status, 400);
}
