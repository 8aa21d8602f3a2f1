//! Tools, calls and results, there and back.

use hivewright_core::chat::{Message, Reply, Speaker, ToolCall, ToolSpec, Usage};
use hivewright_model::Fault;
use serde_json::{Value, json};

use crate::mock::{Call, MODELS, complaint, reply_with};

const ARGUMENTS: &str = r#"{"q":"bees"}"#;
const CUT_OFF: &str = r#"{"q": "be"#;

fn provider(model: &str) -> &str {
    model.split_once('/').unwrap().0
}

fn schema() -> Value {
    json!({"type": "object", "properties": {"q": {"$ref": "#/$defs/q"}}, "$defs": {"q": {"type": "string"}}})
}

/// The tool has the name of one that providers have built in, and must not be taken for it.
fn with_tool(model: &'static str) -> Call {
    let mut call = Call::to(model);
    call.request.tools =
        vec![ToolSpec { name: "web_search".into(), description: "Looks.".into(), parameters: schema() }];
    call
}

fn call(id: &str, arguments: &str) -> ToolCall {
    ToolCall { id: id.into(), name: "web_search".into(), arguments: arguments.into() }
}

/// A call in the provider's format. An empty id is left out.
fn spelled(model: &str, id: &str, arguments: &str) -> Value {
    let name = "web_search";
    let object = serde_json::from_str(arguments).unwrap_or_else(|_| json!(arguments));
    let (mut call, id_field) = match provider(model) {
        "openai-responses" => {
            (json!({"type": "function_call", "name": name, "arguments": arguments}), "call_id")
        }
        "anthropic" => (json!({"type": "tool_use", "name": name, "input": object}), "id"),
        "gemini" => (json!({"name": name, "args": object}), "id"),
        "ollama" => (json!({"type": "function", "function": {"name": name, "arguments": object}}), "id"),
        _ => (json!({"type": "function", "function": {"name": name, "arguments": arguments}}), "id"),
    };
    if !id.is_empty() {
        call[id_field] = json!(id);
    }
    if provider(model) == "gemini" { json!({"functionCall": call}) } else { call }
}

/// A reply with these parts, which for Chat Completions and Ollama can only be calls.
fn holding(model: &str, parts: &[Value]) -> Value {
    let fields = match provider(model) {
        "openai-responses" => json!({"output": parts}),
        "anthropic" => json!({"content": parts}),
        "gemini" => json!({"candidates": [{"finishReason": "STOP", "content": {"parts": parts}}]}),
        "ollama" => json!({"message": {"content": "", "tool_calls": parts}}),
        _ => json!({"choices": [{"message": {"content": null, "tool_calls": parts}}]}),
    };
    reply_with(model, fields)
}

async fn reply_to(model: &'static str, body: Value) -> Reply {
    with_tool(model).answered(200, body).reply().await
}

/// What is sent after the user's message, once `reply` has been stored and each of its calls answered.
async fn sent_back(model: &'static str, reply: Reply) -> Vec<Value> {
    let Reply { text, tool_calls, native, .. } = serde_json::from_str(&json!(reply).to_string()).unwrap();
    let mut next = with_tool(model);
    let said = Message { tool_calls: tool_calls.clone(), native, ..Message::new(Speaker::Assistant, text) };
    next.request.messages.push(said);
    for call in tool_calls {
        next.request.messages.push(Message { answers: Some(call), ..Message::new(Speaker::Tool, "found") });
    }
    let body = next.sent().await.body;
    let all = ["messages", "input", "contents"].iter().find_map(|&field| body[field].as_array()).unwrap();
    all.iter().skip_while(|message| message["role"] != "user").skip(1).cloned().collect()
}

fn calling(tool_calls: Vec<ToolCall>) -> Reply {
    Reply { tool_calls, ..Reply::default() }
}

#[tokio::test]
async fn tools_are_sent_with_their_schemas_unchanged() {
    let tool = |field: &str| json!({"name": "web_search", "description": "Looks.", field: schema()});
    for model in MODELS {
        let expected = match provider(model) {
            "openai-responses" => json!({
                "type": "function", "name": "web_search", "description": "Looks.", "parameters": schema(),
                "strict": false,
            }),
            "anthropic" => tool("input_schema"),
            "gemini" => json!({"functionDeclarations": [tool("parametersJsonSchema")]}),
            _ => json!({"type": "function", "function": tool("parameters")}),
        };
        assert_eq!(with_tool(model).sent().await.body["tools"], json!([expected]), "{model}");
    }
}

#[tokio::test]
async fn arguments_come_back_as_the_model_wrote_them() {
    for model in MODELS {
        for arguments in [ARGUMENTS, CUT_OFF, "", "[1]"] {
            let reply = reply_to(model, holding(model, &[spelled(model, "a", arguments)])).await;
            assert_eq!((reply.tool_calls, reply.native), (vec![call("a", arguments)], None), "{model}");
        }
    }
}

#[tokio::test]
async fn a_reply_with_a_broken_call_keeps_its_text_usage_and_truncation() {
    let broken = |model| spelled(model, "", CUT_OFF);
    let chat = json!({
        "choices": [{"finish_reason": "length", "message": {"content": "So", "tool_calls": [broken("openai/m")]}}],
        "usage": {"prompt_tokens": 90, "completion_tokens": 30, "prompt_tokens_details": {"cached_tokens": 60}},
    });
    let text = json!({"type": "message", "content": [{"type": "output_text", "text": "So"}]});
    let responses = json!({
        "status": "incomplete", "output": [text, broken("openai-responses/m")],
        "usage": {"input_tokens": 90, "output_tokens": 30, "input_tokens_details": {"cached_tokens": 60}},
    });
    let anthropic = json!({
        "stop_reason": "max_tokens", "content": [{"type": "text", "text": "So"}, broken("anthropic/m")],
        "usage": {"input_tokens": 30, "output_tokens": 30, "cache_read_input_tokens": 60},
    });
    let usage = Usage { input_tokens: 90, cached_input_tokens: 60, output_tokens: 30, ..Usage::default() };
    for (model, fields) in [("openai/m", chat), ("openai-responses/m", responses), ("anthropic/m", anthropic)]
    {
        let reply = reply_to(model, reply_with(model, fields)).await;
        assert_eq!((reply.text.as_str(), reply.usage, reply.truncated), ("So", usage, true), "{model}");
    }
}

#[tokio::test]
async fn missing_and_repeated_ids_are_made_up_from_the_calls_place() {
    for model in MODELS {
        let calls = ["", "a", "a"].map(|id| spelled(model, id, ARGUMENTS));
        let reply = reply_to(model, holding(model, &calls)).await;
        let ids: Vec<_> = reply.tool_calls.into_iter().map(|call| call.id).collect();
        assert_eq!(ids, ["call_at_2_0", "a", "call_at_2_2"], "{model}");
    }
}

#[tokio::test]
async fn parallel_calls_and_their_results_go_back_in_the_providers_form() {
    let ids = ["a", "b"];
    for model in MODELS {
        let mut calls = ids.map(|id| spelled(model, id, ARGUMENTS));
        let expected = match provider(model) {
            "openai-responses" => {
                let [a, b] =
                    ids.map(|id| json!({"type": "function_call_output", "call_id": id, "output": "found"}));
                json!([calls[0], calls[1], a, b])
            }
            "anthropic" => {
                let results =
                    ids.map(|id| json!({"type": "tool_result", "tool_use_id": id, "content": "found"}));
                json!([{"role": "assistant", "content": calls}, {"role": "user", "content": results}])
            }
            "gemini" => {
                calls[0]["thoughtSignature"] = json!("skip_thought_signature_validator");
                let result = |id| json!({"id": id, "name": "web_search", "response": {"output": "found"}});
                let results = ids.map(|id| json!({"functionResponse": result(id)}));
                json!([{"role": "model", "parts": calls}, {"role": "user", "parts": results}])
            }
            other => {
                let mut said = json!({"role": "assistant", "content": "", "tool_calls": calls});
                let mut results =
                    ids.map(|id| json!({"role": "tool", "tool_call_id": id, "content": "found"}));
                match other {
                    "deepseek" => said["reasoning_content"] = json!(""),
                    "ollama" => {
                        results.iter_mut().for_each(|result| result["tool_name"] = json!("web_search"))
                    }
                    _ => {}
                }
                json!([said, results[0], results[1]])
            }
        };
        let reply = calling(ids.map(|id| call(id, ARGUMENTS)).into());
        assert_eq!(json!(sent_back(model, reply).await), expected, "{model}");
    }
}

#[tokio::test]
async fn arguments_that_are_not_an_object_go_back_as_one() {
    for model in MODELS {
        for (written, sent) in [
            ("", json!({})),
            (CUT_OFF, json!({"invalid_arguments": CUT_OFF})),
            ("[1]", json!({"invalid_arguments": "[1]"})),
        ] {
            assert_eq!(
                sent_back(model, calling(vec![call("a", written)])).await,
                sent_back(model, calling(vec![call("a", &sent.to_string())])).await,
                "{model}"
            );
        }
    }
}

/// For each provider, a reply with "secret" reasoning, and how the messages sent back must start.
fn reasoned_replies() -> Vec<(&'static str, Value, Vec<Value>)> {
    let in_parts = |model, first: Value, second: Value| {
        vec![first, spelled(model, "a", ARGUMENTS), second, spelled(model, "b", ARGUMENTS)]
    };
    let mut blocks = in_parts(
        "anthropic/m",
        json!({"type": "thinking", "thinking": " hmm\n", "signature": "secret"}),
        json!({"type": "redacted_thinking", "data": "secret too"}),
    );
    blocks.insert(1, json!({"type": "text", "text": "Looking."}));
    let reasoning = |id| json!({"type": "reasoning", "id": id, "summary": [], "encrypted_content": "secret"});
    let mut items = in_parts("openai-responses/m", reasoning("rs_1"), reasoning("rs_2"));
    items[1]["id"] = json!("fc_1");
    let mut parts = vec![json!({"text": "Looking."}), spelled("gemini/m", "", ARGUMENTS)];
    parts[1]["thoughtSignature"] = json!("secret");
    let said = |model, field: &str| json!({"role": "assistant", "content": "", field: " secret\n", "tool_calls": [spelled(model, "a", ARGUMENTS)]});
    let deepseek = said("deepseek/m", "reasoning_content");
    let ollama = said("ollama/m", "thinking");
    vec![
        (
            "anthropic/m",
            holding("anthropic/m", &blocks),
            vec![json!({"role": "assistant", "content": blocks})],
        ),
        ("openai-responses/m", holding("openai-responses/m", &items), items),
        ("gemini/m", holding("gemini/m", &parts), vec![json!({"role": "model", "parts": parts})]),
        ("deepseek/m", json!({"choices": [{"message": deepseek}]}), vec![deepseek]),
        ("ollama/m", json!({"done": true, "message": ollama}), vec![ollama]),
    ]
}

#[tokio::test]
async fn reasoning_goes_back_unchanged_and_in_order_to_its_own_provider_only() {
    for (model, body, expected) in reasoned_replies() {
        let reply = reply_to(model, body).await;
        assert_eq!(sent_back(model, reply.clone()).await[..expected.len()], expected, "{model}");
        for other in MODELS.into_iter().filter(|&other| other != model) {
            let sent = json!(sent_back(other, reply.clone()).await).to_string();
            assert!(!sent.contains("secret") && sent.contains("bees"), "{model} to {other}: {sent}");
        }
    }
}

#[tokio::test]
async fn a_request_without_tools_keeps_no_reasoning() {
    for model in MODELS {
        assert_eq!(Call::to(model).reply().await.native, None, "{model}");
    }
}

#[tokio::test]
async fn reasoning_that_led_to_nothing_is_not_sent_back() {
    for (model, part) in [
        ("anthropic/m", json!({"type": "thinking", "thinking": "hmm", "signature": "s"})),
        ("openai-responses/m", json!({"type": "reasoning", "summary": [], "encrypted_content": "s"})),
    ] {
        let reply = reply_to(model, holding(model, &[part])).await;
        assert!(sent_back(model, reply).await.is_empty(), "{model}");
    }
}

#[tokio::test]
async fn only_reasoning_models_are_asked_for_encrypted_reasoning() {
    for (model, include) in [
        ("openai-responses/gpt-5", json!(["reasoning.encrypted_content"])),
        ("openai-responses/gpt-4o", Value::Null),
    ] {
        let body = with_tool(model).sent().await.body;
        assert_eq!((&body["include"], &body["store"]), (&include, &json!(false)), "{model}");
    }
}

#[tokio::test]
async fn a_call_that_the_server_cannot_parse_is_the_prompts_fault() {
    for (model, status, body) in [
        ("openai-compatible/m", 500, complaint("Failed to parse input at pos 9: <tool_call>credit balance")),
        ("anthropic/m", 500, complaint("Failed to parse tool call arguments as JSON")),
        ("ollama/m", 500, json!({"error": "error parsing tool call: raw='{'"})),
        ("gemini/m", 200, json!({"candidates": [{"finishReason": "MALFORMED_FUNCTION_CALL"}]})),
    ] {
        let error = with_tool(model).answered(status, body).error().await;
        assert_eq!((error.fault, error.maybe_billed), (Fault::Prompt, true), "{error}");
    }
    assert_eq!(with_tool("openai/m").answered(500, complaint("No.")).error().await.fault, Fault::Outage);
}

#[tokio::test]
async fn a_server_without_tools_names_the_setting_that_does_without_them() {
    for (model, status, message) in [
        ("ollama/m", 400, "m does not support tools"),
        ("openai-compatible/m", 500, "tools param requires --jinja flag"),
        ("openai-compatible/m", 404, "No endpoints found that support tool use."),
        ("gemini/m", 400, "Function calling is not enabled for models/m"),
    ] {
        let error = with_tool(model).answered(status, json!({"error": message})).error().await;
        let remedy =
            format!("`tool_calls = \"schema\"` under `[providers.{}]` in hivewright.toml", provider(model));
        assert!(error.fault == Fault::Setup && error.message.contains(&remedy), "{error}");
    }
}
