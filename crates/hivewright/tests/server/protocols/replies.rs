//! What an application gets back in each protocol.

use serde_json::{Value, json};

use super::{ALL, MESSAGES, RESPONSES, ask, events, id_in};
use crate::harness::Server;
use crate::mock::{Provider, completion, says_green, user_with};
use crate::support::script::{each, text};

fn check(message: Value, end: Value, test: impl FnOnce(&Server<'_>, &Provider)) {
    let provider = Provider::new(move |request| completion(request, message.clone(), end.clone()));
    test(&provider.serve(&user_with("")), &provider);
}

fn call(index: u32, arguments: &str) -> Value {
    let function = json!({ "name": "look", "arguments": arguments });
    json!({ "index": index, "id": format!("c{index}"), "type": "function", "function": function })
}

fn thinks_says_and_calls() -> Value {
    let calls = [call(0, r#"{"at":"lime"}"#), call(1, "")];
    json!({ "reasoning_content": "I should look.", "content": "One moment.", "tool_calls": calls })
}

#[test]
fn the_id_that_a_client_sees_takes_feedback_in_every_protocol() {
    let provider = Provider::new(says_green);
    let user = user_with("");
    let server = provider.serve(&user);
    for path in ALL {
        let whole = ask(&server, path, json!({})).json(200);
        let streamed = events(&ask(&server, path, json!({ "stream": true })));
        for id in [text(&whole["id"]), id_in(&streamed[0])] {
            let rated = server.post(&format!("/api/v1/tasks/{id}/feedback"), json!({ "score": 1 })).json(200);
            assert_eq!(rated["case"]["expected"], "green", "{path}");
        }
    }
}

#[test]
fn a_response_has_reasoning_text_and_calls_as_items_and_its_events_add_up_to_it() {
    check(thinks_says_and_calls(), json!({ "finish_reason": "tool_calls" }), |server, _| {
        let whole = ask(server, RESPONSES, json!({ "metadata": { "order": "7" } })).json(200);
        let output = &whole["output"];
        assert_eq!(each(output, "type"), ["reasoning", "message", "function_call", "function_call"]);
        assert_eq!(
            json!([output[0]["summary"][0]["text"], output[1]["content"][0]["text"], output[3]["arguments"]]),
            json!(["I should look.", "One moment.", "{}"])
        );
        assert_eq!(whole["metadata"]["order"], "7");
        assert_eq!(
            whole["usage"]["input_tokens_details"],
            json!({ "cached_tokens": 60, "cache_write_tokens": 30 })
        );

        let streamed = events(&ask(server, RESPONSES, json!({ "stream": true })));
        let kinds = streamed.iter().map(|event| text(&event["type"]).strip_prefix("response.").unwrap());
        let a_call =
            "output_item.added function_call_arguments.delta function_call_arguments.done output_item.done";
        assert_eq!(
            Vec::from_iter(kinds).join(" "),
            format!(
                "created in_progress output_item.added reasoning_summary_part.added reasoning_summary_text.delta \
                 reasoning_summary_text.done reasoning_summary_part.done output_item.done output_item.added \
                 content_part.added output_text.delta output_text.done content_part.done output_item.done \
                 {a_call} {a_call} completed"
            )
        );
        assert!(streamed.iter().enumerate().all(|(n, event)| event["sequence_number"] == n));
        let done = streamed.iter().filter(|event| event["type"] == "response.output_item.done");
        assert_eq!(
            Value::from_iter(done.map(|event| event["item"].clone())),
            streamed.last().unwrap()["response"]["output"]
        );
    });
}

#[test]
fn a_message_shows_thinking_only_when_it_was_asked_for() {
    check(thinks_says_and_calls(), json!({ "finish_reason": "tool_calls" }), |server, _| {
        let whole = ask(server, MESSAGES, json!({})).json(200);
        assert_eq!(each(&whole["content"], "type"), ["text", "tool_use", "tool_use"]);
        assert_eq!(
            json!([whole["content"][1]["input"], whole["stop_reason"]]),
            json!([{ "at": "lime" }, "tool_use"])
        );
        let counts =
            ["input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens", "output_tokens"];
        assert_eq!(counts.map(|name| whole["usage"][name].clone()), [10, 60, 30, 7]);

        let streamed =
            events(&ask(server, MESSAGES, json!({ "stream": true, "thinking": { "type": "adaptive" } })));
        let deltas = streamed.iter().filter(|event| event["type"] == "content_block_delta");
        assert_eq!(
            Value::from_iter(deltas.map(|event| json!([event["index"], event["delta"]]))),
            json!([
                [0, { "type": "thinking_delta", "thinking": "I should look." }],
                [1, { "type": "text_delta", "text": "One moment." }],
                [2, { "type": "input_json_delta", "partial_json": r#"{"at":"lime"}"# }],
                [3, { "type": "input_json_delta", "partial_json": "{}" }],
            ])
        );
        assert_eq!(streamed[streamed.len() - 2]["usage"], whole["usage"]);
    });
}

#[test]
fn a_refusal_a_limit_and_a_stop_sequence_are_each_told_as_such() {
    check(json!({ "refusal": "No." }), json!({ "finish_reason": "stop" }), |server, _| {
        let part = ask(server, RESPONSES, json!({})).json(200)["output"][0]["content"][0].take();
        assert_eq!(part, json!({ "type": "refusal", "refusal": "No." }));
        assert_eq!(ask(server, MESSAGES, json!({})).json(200)["stop_reason"], "refusal");
    });
    check(json!({ "content": "gr" }), json!({ "finish_reason": "length" }), |server, _| {
        let last = events(&ask(server, RESPONSES, json!({ "stream": true }))).pop().unwrap();
        assert_eq!(last["type"], "response.incomplete");
        assert_eq!(last["response"]["incomplete_details"]["reason"], "max_output_tokens");
        assert_eq!(ask(server, MESSAGES, json!({})).json(200)["stop_reason"], "max_tokens");
    });
    check(
        json!({ "content": "green" }),
        json!({ "finish_reason": "stop", "stop_reason": "END" }),
        |server, _| {
            let message = ask(server, MESSAGES, json!({ "stop_sequences": ["END"] })).json(200);
            assert_eq!([&message["stop_reason"], &message["stop_sequence"]], ["stop_sequence", "END"]);
        },
    );
}

#[test]
fn arguments_that_messages_cannot_hold_are_an_error_and_not_an_empty_call() {
    check(
        json!({ "tool_calls": [call(0, "{at: lime")] }),
        json!({ "finish_reason": "tool_calls" }),
        |server, _| {
            let error = ask(server, MESSAGES, json!({})).json(502);
            assert!(text(&error["error"]["message"]).contains("called look"), "{error}");
        },
    );
}

#[test]
fn a_signature_on_a_call_goes_back_to_the_model_with_its_result() {
    let mut signed = call(0, "{}");
    signed["extra_content"] = json!({ "google": { "thought_signature": "abc" } });
    check(json!({ "tool_calls": [signed] }), json!({ "finish_reason": "tool_calls" }), |server, provider| {
        let lime = json!({ "role": "user", "content": "lime" });
        let mut input = ask(server, RESPONSES, json!({})).json(200)["output"].as_array().unwrap().clone();
        input.insert(0, lime.clone());
        input.push(json!({ "type": "function_call_output", "call_id": "c0", "output": "green" }));
        let said = ask(server, MESSAGES, json!({})).json(200)["content"].take();
        let result = json!([{ "type": "tool_result", "tool_use_id": "c0", "content": "green" }]);
        let messages =
            json!([lime, { "role": "assistant", "content": said }, { "role": "user", "content": result }]);
        for (path, request) in
            [(RESPONSES, json!({ "input": input })), (MESSAGES, json!({ "messages": messages }))]
        {
            ask(server, path, request).json(200);
            assert_eq!(
                provider.last()["messages"][2]["tool_calls"][0]["extra_content"],
                signed["extra_content"],
                "{path}"
            );
        }
    });
}
