//! A client of one protocol, served by a provider that has to be translated for in its turn.

use axum::Json;
use axum::response::IntoResponse;
use serde_json::json;

use super::{MESSAGES, RESPONSES, ask};
use crate::mock::{Provider, user_with};

#[test]
fn anthropics_signed_thinking_and_marks_for_its_cache_survive_both_translations() {
    let thinking = json!({ "type": "thinking", "thinking": "I should look.", "signature": "c2lnbmVk" });
    let content = json!([thinking, { "type": "tool_use", "id": "t1", "name": "look", "input": {} }]);
    let usage = json!({ "input_tokens": 5, "cache_creation_input_tokens": 30, "output_tokens": 2 });
    let reply = json!({ "content": content, "stop_reason": "tool_use", "usage": usage });
    let provider = Provider::new(move |_| Json(reply.clone()).into_response());
    let user = user_with("");
    let server = user.serve(&[
        ("HIVEWRIGHT_MODEL", "anthropic/m"),
        ("ANTHROPIC_BASE_URL", provider.url.strip_suffix("/v1").unwrap()),
        ("ANTHROPIC_API_KEY", "key"),
    ]);
    let lime = json!({ "role": "user", "content": "lime" });

    let mark = json!({ "type": "ephemeral", "ttl": "1h" });
    let tools = json!([{ "name": "look", "input_schema": { "type": "object" }, "cache_control": mark }]);
    let mut request = json!({ "tools": tools, "max_tokens": 9000, "thinking": { "type": "adaptive" } });
    let message = ask(&server, MESSAGES, request.clone()).json(200);
    assert_eq!(
        [&message["usage"]["input_tokens"], &message["usage"]["cache_creation_input_tokens"]],
        [5, 30]
    );
    let result =
        json!([{ "type": "tool_result", "tool_use_id": message["content"][1]["id"], "content": "green" }]);
    request["messages"] = json!([lime, { "role": "assistant", "content": message["content"] }, { "role": "user", "content": result }]);
    ask(&server, MESSAGES, request).json(200);
    let sent = provider.last();
    assert_eq!([&sent["tools"][0]["cache_control"], &sent["messages"][1]["content"]], [&mark, &content]);

    let mut request =
        json!({ "tools": [{ "type": "function", "name": "look" }], "reasoning": { "effort": "low" } });
    let output = ask(&server, RESPONSES, request.clone()).json(200)["output"].take();
    let result =
        json!({ "type": "function_call_output", "call_id": output[1]["call_id"], "output": "green" });
    request["input"] = json!([lime, output[0], output[1], result]);
    ask(&server, RESPONSES, request).json(200);
    assert_eq!(provider.last()["messages"][1]["content"], content);
}
