use hivewright_core::openai;
use serde_json::{Value, json};

use crate::support::*;

fn turn(role: &str, content: &str) -> Value {
    json!({ "role": role, "content": content })
}

fn request(said: &str) -> Value {
    json!({ "model": "m", "messages": [turn("user", said)] })
}

fn completion(said: &str, ending: &str) -> Value {
    json!({ "choices": [{ "message": turn("assistant", said), "finish_reason": ending }] })
}

#[test]
fn openai_evals_have_turns_and_any_listed_answer_passes() {
    let turns =
        json!([turn("user", "Which state?"), turn("assistant", "Maharashtra"), turn("user", "Its capital?")]);
    let reading = jsonl(&[
        json!({ "input": turns, "ideal": ["Mumbai", "Bombay"] }),
        json!({ "input": "2 + 2", "ideal": "4" }),
        json!({ "input": [turn("system", "Say yes.")], "ideal": ["yes"] }),
    ]);
    let first = "user: Which state? / assistant: Maharashtra / user: Its capital? -> Mumbai | Bombay";
    let reading = check(reading, "OpenAI evals", &[first, "2 + 2 -> 4", "Say yes. -> yes"]);
    assert_eq!(reading.cases[0].input, openai::input(&json!({ "messages": turns })));
}

#[test]
fn the_last_assistant_turn_is_the_answer_and_the_rest_is_as_at_the_gateway() {
    let tools =
        json!([{ "type": "function", "function": { "name": "track", "parameters": { "type": "object" } } }]);
    let call = json!({ "role": "assistant", "tool_calls": [
        { "id": "c1", "type": "function", "function": { "name": "track", "arguments": "{\"z\": 1, \"a\": 2}" } }
    ] });
    let result = json!({ "role": "tool", "tool_call_id": "c1", "content": "in Leeds" });
    let asked = [turn("user", "Where?"), call.clone(), result];
    let whole = [&asked[..], &[turn("assistant", "Leeds.")]].concat();
    let reading = jsonl(&[
        json!({ "messages": [asked[0], call], "tools": tools, "thread_id": 1 }),
        json!({ "messages": whole, "tools": tools, "thread_id": 1 }),
        json!({ "messages": [turn("user", "Hi"), turn("assistant", "Hello")], "thread_id": 2 }),
    ]);
    let second = "user: Where? / assistant: \ntrack({\"z\": 1, \"a\": 2}) / tool: in Leeds -> Leeds. @1";
    let reading = check(
        reading,
        "chat fine-tuning",
        &[r#"Where? -> track({"a":2,"z":1}) @1"#, second, "Hi -> Hello @2"],
    );
    assert_eq!(reading.cases[1].input, openai::input(&json!({ "messages": asked, "tools": tools })));
    assert!(reading.cases[2].input.is_plain());
}

#[test]
fn a_conversation_that_cannot_be_a_case_refuses_the_file() {
    let good = json!({ "messages": [turn("user", "Hi"), turn("assistant", "Hello")] });
    let image = json!({ "role": "user", "content": [{ "type": "image_url" }] });
    for (bad, cause) in [
        (json!({ "messages": [turn("user", "Hi there")] }), "it does not end in an answer"),
        (json!({ "messages": [image, turn("assistant", "A cat")] }), "a message has a part that is not text"),
        (json!({ "messages": [turn("narrator", "Hi")] }), "its messages are not a list of turns"),
        (json!({ "messages": [turn("assistant", "Hi")] }), "the user's last message is missing"),
        (json!({ "prompt": "Hi" }), "it has no messages"),
    ] {
        refused(jsonl(&[good.clone(), bad]), &format!("a.jsonl, line 2: {cause}"));
    }
    refused(jsonl(&[json!({ "messages": [turn("narrator", "Hi")] })]), "line 1: its messages are not a list");
}

#[test]
fn a_list_of_objects_that_are_not_turns_stays_text() {
    let reading = jsonl(&[json!({ "input": [{ "role": "user", "name": "Ann" }], "expected": "deny" })]);
    check(reading, "table", &[r#"[{"role":"user","name":"Ann"}] -> deny"#]);
}

#[test]
fn a_log_gives_its_usable_pairs_and_counts_the_others() {
    let anthropic = json!({ "model": "m", "system": "Be brief.", "messages": [turn("user", "c")], "metadata": { "user_id": "bo" } });
    let message =
        json!({ "type": "message", "role": "assistant", "content": [{ "type": "text", "text": "C" }] });
    let output =
        json!({ "output": [{ "role": "assistant", "content": [{ "type": "output_text", "text": "D" }] }] });
    let reading = jsonl(&[
        json!({ "request": request("a"), "response": completion("A", "stop") }),
        json!({ "request": request("a"), "response": completion("other", "stop") }),
        json!({ "request": request("b"), "response": completion("B", "length") }),
        json!({ "request": request("b"), "response": { "error": { "code": 500 } } }),
        json!({ "request": anthropic, "response": message }),
        json!({ "request": { "model": "m", "input": "d" }, "response": output }),
    ]);
    let reading =
        check(reading, "logged requests", &["a -> A", "system: Be brief. / user: c -> C @bo", "d -> D"]);
    let warnings = [
        "Left out line 2: an earlier row has the same input with another answer.",
        "Left out line 3: its answer was cut off.",
        "Left out line 4: the request failed.",
    ];
    assert_eq!(reading.warnings, warnings);
}

#[test]
fn a_batch_is_joined_by_its_ids_and_half_of_one_is_refused() {
    let asked = |id: &str| json!({ "custom_id": id, "method": "POST", "url": "/v1/chat/completions", "body": request(id) });
    let told = |id: &str| {
        let response = json!({ "status_code": 200, "body": completion(&id.to_uppercase(), "stop") });
        json!({ "id": "r", "custom_id": id, "response": response, "error": null })
    };
    let reading = check(
        jsonl(&[asked("a"), asked("b"), told("b"), told("a")]),
        "logged requests",
        &["a -> A", "b -> B"],
    );
    assert_eq!(reading.warnings, [""; 0]);
    refused(jsonl(&[asked("a")]), "has requests but no responses");
    refused(jsonl(&[told("a")]), "responses but not its requests");
    refused(jsonl(&[asked("a"), asked("a"), told("a")]), "line 2: an earlier request has its custom_id");
}

#[test]
fn a_response_may_follow_its_request() {
    let pair = |said: &str| json!([request(said), completion(&said.to_uppercase(), "stop")]);
    check(jsonl(&[pair("a"), pair("b")]), "logged requests", &["a -> A", "b -> B"]);
}

#[test]
fn a_last_turn_that_is_the_named_answer_is_not_shown_to_the_model() {
    let text =
        lines(&[json!({ "messages": [turn("user", "Hi"), turn("assistant", "Hello")], "mood": "glad" })]);
    check(read("a.jsonl", &text, "--expected messages.1.content", &[]), "chat fine-tuning", &["Hi -> Hello"]);
    let whole = ["user: Hi / assistant: Hello -> glad"];
    check(read("a.jsonl", &text, "--expected mood", &[]), "chat fine-tuning", &whole);
}

#[test]
fn a_reply_with_no_weight_is_not_the_answer() {
    let weighed = |said: &str, weight: u8| json!({ "role": "assistant", "content": said, "weight": weight });
    let turns = [turn("user", "Hi"), weighed("Hello", 1), turn("user", "Help"), weighed("No", 0)];
    check(jsonl(&[json!({ "messages": turns })]), "chat fine-tuning", &["Hi -> Hello"]);
    let unlearned = json!({ "messages": [turn("user", "Help"), weighed("No", 0)] });
    refused(jsonl(&[unlearned]), "line 1: each of its answers has the weight 0");
}
