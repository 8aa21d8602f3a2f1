//! What each provider is sent.

use hivewright_core::chat::{Constraint, Message, Speaker};
use hivewright_core::media::{Format, Media};
use hivewright_model::{Endpoint, Fault, connect};
use serde_json::{Value, json};

use crate::mock::{Call, KEY, MODELS, SYSTEM, USER, body_for, endpoint};

fn closed_schema() -> Value {
    json!({"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"], "additionalProperties": false})
}

#[tokio::test]
async fn a_plain_request_holds_the_messages_unchanged_and_nothing_else() {
    let user = json!({"role": "user", "content": USER});
    let messages = json!([{"role": "system", "content": SYSTEM}, user]);
    let chat = json!({
        "model": "m", "stream": true, "stream_options": {"include_usage": true}, "messages": messages,
        "max_tokens": 100, "temperature": 0.7,
    });
    let responses = json!({
        "model": "m", "stream": true, "store": false, "input": messages, "max_output_tokens": 100, "temperature": 0.7,
    });
    let anthropic = json!({
        "model": "m", "stream": true, "system": SYSTEM, "messages": [user], "max_tokens": 100, "temperature": 0.7,
    });
    let gemini = json!({
        "systemInstruction": {"parts": [{"text": SYSTEM}]},
        "contents": [{"role": "user", "parts": [{"text": USER}]}],
        "generationConfig": {"maxOutputTokens": 100, "temperature": 0.7},
    });
    let ollama = json!({
        "model": "m", "stream": true, "messages": messages, "truncate": false, "shift": false,
        "options": {"num_ctx": 8192, "num_predict": 100, "temperature": 0.7},
    });
    for (model, path, body) in [
        ("openai/m", "/chat/completions", &chat),
        ("deepseek/m", "/chat/completions", &chat),
        ("openai-compatible/m", "/chat/completions", &chat),
        ("openai-responses/m", "/responses", &responses),
        ("anthropic/m", "/v1/messages", &anthropic),
        ("gemini/m", "/v1beta/models/m:streamGenerateContent?alt=sse", &gemini),
        ("ollama/m", "/api/chat", &ollama),
    ] {
        let sent = Call::to(model).sent().await;
        assert_eq!((sent.path.as_str(), &sent.body), (path, body), "{model}");
    }
}

#[tokio::test]
async fn an_image_of_our_own_goes_before_the_text_in_each_providers_form() {
    let url = "data:image/png;base64,AA==";
    for (model, pointer, expected) in [
        ("openai/m", "/messages/1/content/0/image_url/url", url),
        ("openai-responses/m", "/input/1/content/0/image_url", url),
        ("anthropic/m", "/messages/0/content/0/source/data", "AA=="),
        ("gemini/m", "/contents/0/parts/0/inlineData/data", "AA=="),
        ("ollama/m", "/messages/1/images/0", "AA=="),
    ] {
        let call = Call::to(model);
        let image = Media::new("a.png", Format::named("a.png").unwrap(), &[0]);
        let body = Call { request: call.request.clone().with_media(&[image]), ..call }.sent().await.body;
        assert_eq!(body.pointer(pointer), Some(&json!(expected)), "{body}");
        assert!(body.to_string().contains(USER.trim()), "{body}");
    }
}

#[tokio::test]
async fn the_key_travels_in_the_providers_own_header_only() {
    for model in MODELS {
        let expected = match model {
            "anthropic/m" => vec!["x-api-key"],
            "gemini/m" => vec!["x-goog-api-key"],
            _ => vec!["authorization"],
        };
        let headers = Call::to(model).sent().await.headers;
        let carriers = headers.iter().filter(|(_, value)| value.to_str().unwrap().contains(KEY));
        assert_eq!(carriers.map(|(name, _)| name.as_str()).collect::<Vec<_>>(), expected, "{model}");
        assert_eq!(headers.contains_key("anthropic-version"), model == "anthropic/m");
    }
}

#[tokio::test]
async fn a_server_of_ones_own_needs_no_key() {
    for model in ["openai-compatible/m", "ollama/m"] {
        let mut call = Call::to(model);
        call.endpoint.api_key = None;
        let headers = call.sent().await.headers;
        assert!(!headers.contains_key("authorization") && headers.contains_key("user-agent"), "{model}");
    }
}

#[test]
fn a_missing_or_unusable_setting_is_named() {
    for (model, base_url, api_key, named) in [
        ("openai/m", None, None, "OPENAI_API_KEY"),
        ("openai-responses/m", None, Some(" "), "OPENAI_API_KEY"),
        ("anthropic/m", None, Some("two\nlines"), "ANTHROPIC_API_KEY"),
        ("gemini/m", None, None, "GEMINI_API_KEY"),
        ("deepseek/m", None, None, "DEEPSEEK_API_KEY"),
        ("openai-compatible/m", None, Some(KEY), "HIVEWRIGHT_BASE_URL"),
        ("openai-compatible/m", Some("localhost:8080/v1"), None, "HIVEWRIGHT_BASE_URL"),
        ("local/m", None, None, "in this process"),
    ] {
        let endpoint = Endpoint { api_key: api_key.map(Into::into), ..endpoint(base_url.map(Into::into)) };
        let error = connect(&model.parse().unwrap(), endpoint).err().unwrap();
        assert!(error.0.contains(named), "{error}");
    }
}

#[test]
fn debug_output_hides_the_key() {
    assert!(!format!("{:?}", endpoint(None)).contains(KEY));
}

#[tokio::test]
async fn a_models_name_is_sent_as_written() {
    for model in
        ["openai-compatible/qwen-max", "openai/org/team::m-low", "anthropic/a::b-high", "ollama/a::b:7b"]
    {
        let body = Call::to(model).sent().await.body;
        assert_eq!(body["model"], model.split_once('/').unwrap().1);
        assert!(body.get("reasoning_effort").or(body.get("thinking")).is_none(), "{body}");
    }
}

#[tokio::test]
async fn reasoning_models_get_their_own_limit_and_no_temperature() {
    for (model, limit) in [
        ("openai/o3-mini", "max_completion_tokens"),
        ("openai-compatible/openai/gpt-5", "max_completion_tokens"),
        ("openai-responses/gpt-5.1", "max_output_tokens"),
        ("anthropic/claude-opus-4-7", "max_tokens"),
    ] {
        let body = Call::to(model).sent().await.body;
        let keys = body.as_object().unwrap().keys();
        assert_eq!(
            keys.filter(|key| key.starts_with("max_") || *key == "temperature").collect::<Vec<_>>(),
            [limit]
        );
    }
}

#[tokio::test]
async fn a_schema_goes_into_the_providers_structured_output() {
    for (model, pointer) in [
        ("openai/m", "/response_format/json_schema/schema"),
        ("openai-compatible/m", "/response_format/json_schema/schema"),
        ("openai-responses/m", "/text/format/schema"),
        ("anthropic/m", "/output_config/format/schema"),
        ("gemini/m", "/generationConfig/responseJsonSchema"),
        ("ollama/m", "/format"),
    ] {
        let body = body_for(model, &closed_schema()).await;
        assert_eq!(body.pointer(pointer), Some(&closed_schema()), "{model}");
        for text in [SYSTEM, USER] {
            assert!(body.to_string().contains(&json!(text).to_string()), "{model} changed {text:?}");
        }
        let body =
            Call::to(model).constrained(Constraint::Labels(vec!["a".into(), "b".into()])).sent().await.body;
        assert_eq!(
            body.pointer(pointer).unwrap()["properties"]["label"]["enum"],
            json!(["a", "b"]),
            "{model}"
        );
    }
}

#[tokio::test]
async fn deepseek_gets_json_mode_and_the_schema_after_the_system_text() {
    let body = body_for("deepseek/m", &closed_schema()).await;
    assert_eq!(body["response_format"], json!({"type": "json_object"}));
    let system = body["messages"][0]["content"].as_str().unwrap();
    assert!(system.starts_with(SYSTEM) && system.ends_with(&closed_schema().to_string()), "{system}");
    assert_eq!(body["messages"][1]["content"], USER);
}

#[tokio::test]
async fn optional_fields_stay_optional_for_openai() {
    let optional = json!({"type": "object", "properties": {"n": {"type": "integer"}}});
    for (model, pointer) in
        [("openai/m", "/response_format/json_schema"), ("openai-responses/m", "/text/format")]
    {
        for (schema, strict) in [(&closed_schema(), true), (&optional, false)] {
            let body = body_for(model, schema).await;
            let format = body.pointer(pointer).unwrap();
            assert_eq!((&format["strict"], &format["schema"]), (&json!(strict), schema), "{model}");
        }
    }
}

#[tokio::test]
async fn what_anthropic_cannot_enforce_is_put_in_the_prompt() {
    let mut bounded = closed_schema();
    bounded["properties"]["n"]["maximum"] = json!(5);
    let open_ended = json!({"type": "object", "additionalProperties": {"type": "string"}});
    for (schema, enforced) in [(bounded, closed_schema()), (open_ended, Value::Null)] {
        let body = body_for("anthropic/m", &schema).await;
        assert_eq!(body["output_config"]["format"]["schema"], enforced);
        let system = body["system"].as_str().unwrap();
        assert!(system.starts_with(SYSTEM) && system.ends_with(&schema.to_string()), "{system}");
    }
}

#[tokio::test]
async fn a_tiny_limit_leaves_room_for_the_label_wrapper_and_the_responses_minimum() {
    let mut call = Call::to("openai/m").constrained(Constraint::Labels(vec!["a".into()]));
    call.request.max_output_tokens = 2;
    assert_eq!(call.sent().await.body["max_tokens"], 50);
    let mut call = Call::to("openai-responses/m");
    call.request.max_output_tokens = 2;
    assert_eq!(call.sent().await.body["max_output_tokens"], 16);
}

fn long_ollama_call(context_tokens: Option<u32>) -> Call {
    let mut call = Call::to("ollama/m");
    call.request.messages.push(Message::new(Speaker::User, "7".repeat(20_000)));
    call.endpoint.context_tokens = context_tokens;
    call
}

#[tokio::test]
async fn ollamas_context_grows_to_fit_unless_it_is_fixed() {
    assert_eq!(long_ollama_call(None).sent().await.body["options"]["num_ctx"], 32_768);
    assert_eq!(long_ollama_call(Some(25_000)).sent().await.body["options"]["num_ctx"], 25_000);
}

#[tokio::test]
async fn a_prompt_beyond_ollamas_fixed_context_is_not_sent() {
    let exchange = long_ollama_call(Some(2048)).run().await;
    assert!(exchange.sent.is_empty());
    assert_eq!(exchange.outcome.unwrap_err().fault, Fault::Prompt);
}
