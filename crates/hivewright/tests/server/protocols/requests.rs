//! What a model is sent for a request in each protocol.

use serde_json::{Value, json};

use super::{CHAT, MESSAGES, RESPONSES, ask};
use crate::mock::{Provider, says_green, user_with};
use crate::support::script::text;

const PICTURE: &str = "data:image/png;base64,AA";

fn look(arguments: &str) -> Value {
    json!({ "id": "c1", "type": "function", "function": { "name": "look", "arguments": arguments } })
}

fn sent(path: &str, request: Value) -> Value {
    let provider = Provider::new(says_green);
    ask(&provider.serve(&user_with("")), path, request).json(200);
    provider.last()
}

#[test]
fn the_model_gets_one_system_message_in_every_protocol() {
    let provider = Provider::new(says_green);
    let user = user_with("");
    let server = provider.serve(&user);
    let [brief, english, lime] = [("system", "Be brief."), ("developer", "In English."), ("user", "lime")]
        .map(|(role, content)| json!({ "role": role, "content": content }));
    for (path, request) in [
        (CHAT, json!({ "messages": [brief, lime, english] })),
        (RESPONSES, json!({ "instructions": "Be brief.", "input": [english, lime] })),
        (
            MESSAGES,
            json!({ "system": "Be brief.", "messages": [lime, { "role": "system", "content": "In English." }] }),
        ),
    ] {
        ask(&server, path, request).json(200);
        let system = json!({ "role": "system", "content": "Name the colour.\n\nBe brief.\n\nIn English." });
        assert_eq!(provider.last()["messages"], json!([system, lime]), "{path}");
    }
}

#[test]
fn a_responses_request_keeps_its_turns_tools_and_format() {
    let input = json!([
        { "role": "user", "content": [
            { "type": "input_text", "text": "lime" },
            { "type": "input_file", "filename": "a.pdf", "file_data": "data:application/pdf;base64,AA" },
        ] },
        { "type": "reasoning", "id": "rs_1", "summary": [{ "type": "summary_text", "text": "I should look." }] },
        { "type": "message", "id": "msg_1", "status": "completed", "role": "assistant",
          "content": [{ "type": "output_text", "text": "One moment.", "annotations": [] }] },
        { "type": "function_call", "id": "fc_1", "call_id": "c1", "name": "look", "arguments": "{}" },
        { "type": "function_call_output", "call_id": "c1", "output": [
            { "type": "input_text", "text": "seen" },
            { "type": "input_image", "image_url": PICTURE, "detail": "low" },
        ] },
    ]);
    let schema = json!({ "type": "object" });
    let sent = sent(
        RESPONSES,
        json!({
            "input": input,
            "tools": [{ "type": "function", "name": "look", "parameters": schema, "strict": true }],
            "tool_choice": { "type": "function", "name": "look" },
            "text": { "format": { "type": "json_schema", "name": "colour", "schema": schema } },
            "reasoning": { "effort": "low", "summary": "auto" },
            "max_output_tokens": 50,
            "store": true,
        }),
    );
    let expected = json!({
        "model": "scripted",
        "max_completion_tokens": 50,
        "messages": [
            { "role": "system", "content": "Name the colour." },
            { "role": "user", "content": [
                { "type": "text", "text": "lime" },
                { "type": "file", "file": { "filename": "a.pdf", "file_data": "data:application/pdf;base64,AA" } },
            ] },
            { "role": "assistant", "content": "One moment.", "tool_calls": [look("{}")], "reasoning_content": "I should look." },
            { "role": "tool", "tool_call_id": "c1", "content": "seen" },
            { "role": "user", "content": [{ "type": "image_url", "image_url": { "url": PICTURE, "detail": "low" } }] },
        ],
        "tools": [{ "type": "function", "function": { "name": "look", "parameters": schema, "strict": true } }],
        "tool_choice": { "type": "function", "function": { "name": "look" } },
        "response_format": { "type": "json_schema", "json_schema": { "name": "colour", "schema": schema } },
        "reasoning_effort": "low",
    });
    assert_eq!(sent, expected);
}

#[test]
fn a_messages_request_keeps_its_turns_tools_and_format() {
    let picture =
        json!({ "type": "image", "source": { "type": "base64", "media_type": "image/png", "data": "AA" } });
    let messages = json!([
        { "role": "user", "content": [
            { "type": "document", "title": "Fruit", "source": { "type": "text", "media_type": "text/plain", "data": "Limes." } },
            { "type": "text", "text": "lime" },
        ] },
        { "role": "assistant", "content": [
            { "type": "thinking", "thinking": "I should look.", "signature": "" },
            { "type": "tool_use", "id": "c1", "name": "look", "input": { "at": "lime" } },
        ] },
        { "role": "user", "content": [
            { "type": "tool_result", "tool_use_id": "c1", "is_error": true, "content": [{ "type": "text", "text": "dark" }, picture] },
        ] },
    ]);
    let schema = json!({ "type": "object" });
    let sent = sent(
        MESSAGES,
        json!({
            "messages": messages,
            "max_tokens": 50,
            "stop_sequences": ["END"],
            "metadata": { "user_id": "ana" },
            "thinking": { "type": "enabled", "budget_tokens": 5000 },
            "tools": [{ "name": "look", "input_schema": schema }],
            "tool_choice": { "type": "any", "disable_parallel_tool_use": true },
            "output_config": { "format": { "type": "json_schema", "schema": schema } },
        }),
    );
    let expected = json!({
        "model": "scripted",
        "max_tokens": 50,
        "stop": ["END"],
        "user": "ana",
        "messages": [
            { "role": "system", "content": "Name the colour." },
            { "role": "user", "content": "Fruit\nLimes.\nlime" },
            { "role": "assistant", "content": null, "tool_calls": [look(r#"{"at":"lime"}"#)], "reasoning_content": "I should look." },
            { "role": "tool", "tool_call_id": "c1", "content": "Error: dark" },
            { "role": "user", "content": [{ "type": "image_url", "image_url": { "url": PICTURE } }] },
        ],
        "tools": [{ "type": "function", "function": { "name": "look", "parameters": schema } }],
        "tool_choice": "required",
        "parallel_tool_calls": false,
        "reasoning_effort": "medium",
        "response_format": { "type": "json_schema", "json_schema": { "name": "output", "schema": schema, "strict": true } },
    });
    assert_eq!(sent, expected);
}

#[test]
fn what_cannot_be_translated_is_refused_by_name() {
    let provider = Provider::new(says_green);
    let user = user_with("");
    let server = provider.serve(&user);
    let part = |part: Value| json!({ "input": [{ "role": "user", "content": [part] }] });
    let block = |block: Value| json!({ "messages": [{ "role": "user", "content": [block] }] });
    let plain = json!({ "type": "text", "data": "Limes." });
    for (path, request, name) in [
        (RESPONSES, json!({ "previous_response_id": "task_1" }), "previous_response_id"),
        (RESPONSES, json!({ "background": true }), "background"),
        (RESPONSES, json!({ "tools": [{ "type": "web_search" }] }), "web_search"),
        (RESPONSES, json!({ "include": ["message.output_text.logprobs"] }), "logprobs"),
        (RESPONSES, json!({ "input": [{ "type": "item_reference", "id": "a" }] }), "item_reference"),
        (
            RESPONSES,
            json!({ "input": [{ "type": "reasoning", "encrypted_content": "gAAA" }] }),
            "encrypted_content",
        ),
        (RESPONSES, part(json!({ "type": "input_image", "file_id": "a" })), "file_id"),
        (RESPONSES, json!({ "input": [] }), "input is empty"),
        (MESSAGES, json!({ "container": "a" }), "container"),
        (MESSAGES, json!({ "tools": [{ "type": "bash_20250124", "name": "bash" }] }), "bash_20250124"),
        (
            MESSAGES,
            block(json!({ "type": "document", "source": plain, "citations": { "enabled": true } })),
            "citations",
        ),
        (
            MESSAGES,
            block(json!({ "type": "image", "source": { "type": "file", "file_id": "a" } })),
            "source is file",
        ),
        (MESSAGES, block(json!({ "type": "text", "text": "lime", "novel": 1 })), "novel"),
        (MESSAGES, block(json!({ "type": "redacted_thinking", "data": "EmwK" })), "redacted_thinking"),
    ] {
        let error = &ask(&server, path, request).json(400)["error"];
        assert!(
            text(&error["message"]).contains(name) && error["type"] == "invalid_request_error",
            "{error}"
        );
    }
    assert_eq!(provider.received().len(), 0);
}

#[test]
fn a_count_of_tokens_includes_the_skill_and_calls_no_model() {
    let provider = Provider::new(says_green);
    let user = user_with("");
    user.ok(&["skill", "new", "wordy", "--instructions", &"Say it. ".repeat(500)]);
    let server = provider.serve(&user);
    let count = |model| ask(&server, "/v1/messages/count_tokens", json!({ "model": model }));
    let [short, long] =
        ["colour", "wordy"].map(|model| count(model).json(200)["input_tokens"].as_u64().unwrap());
    assert!((5..20).contains(&short) && (1000..1020).contains(&long), "{short} {long}");
    assert_eq!(count("none").json(404)["error"]["type"], "not_found_error");
    assert_eq!(provider.received().len(), 0);
}
