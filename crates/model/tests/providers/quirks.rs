//! What one provider or model refuses, though the others take it.

use hivewright_core::chat::ToolSpec;
use hivewright_core::plan::Plan;
use hivewright_model::{Fault, connect};
use serde_json::{Value, json};

use crate::application::{Application, asking, tools};
use crate::mock::{Call, MODELS, body_for, complaint, endpoint, reply_with, saying};

fn with_tool(model: &'static str, parameters: Value) -> Call {
    let mut call = Call::to(model);
    call.request.tools = vec![ToolSpec { name: "look".into(), description: String::new(), parameters }];
    call
}

#[tokio::test]
async fn tools_beside_reasoning_go_to_openais_responses() {
    let chat = "/chat/completions";
    let responses = "/responses";
    let answer =
        |path| saying(if path == chat { "openai/m" } else { "openai-responses/m" }, "ok").to_string();
    for (model, effort, path) in [
        ("openai/gpt-5.6-sol", None, responses),
        ("openai/gpt-6-luna", None, responses),
        ("openai/gpt-5.4", Some("high"), responses),
        ("openai/gpt-5.6-sol", Some("none"), chat),
        ("openai/gpt-5.4", None, chat),
        ("openai-compatible/gpt-5.6-sol", None, chat),
    ] {
        let application = Application::answered(model, answer(path)).await;
        application.sent(json!({"tools": tools(), "reasoning_effort": effort})).await;
        assert_eq!(application.heard.lock().unwrap()[0].0, path, "{model}");
        if effort.is_none() {
            assert_eq!(with_tool(model, json!({})).answered(200, answer(path)).sent().await.path, path);
        }
    }
    assert_eq!(Call::to("openai/gpt-5.6-sol").sent().await.path, chat);
}

#[tokio::test]
async fn an_output_limit_that_openai_reports_as_an_error_is_a_reply_that_was_cut_short() {
    let message = "Could not finish the message because max_tokens or model output limit was reached.";
    let reply = Call::to("openai/gpt-5").answered(400, complaint(message)).reply().await;
    assert_eq!((reply.text.as_str(), reply.truncated, reply.usage.output_tokens), ("", true, 100));
    let error = Call::to("openai/gpt-5").answered(200, format!("data: {message}\n\n")).error().await;
    assert!(error.message.contains("without a valid reply"), "only a report in JSON says so: {error}");
}

#[tokio::test]
async fn a_models_words_in_a_damaged_reply_are_not_taken_for_the_providers() {
    for words in ["model output limit was reached", "insufficient_quota", "content_filter"] {
        for damaged in [format!(r#"{{"choices": [{{"text": "{words}"#), json!({"said": words}).to_string()] {
            let error = Call::to("openai/gpt-5").answered(200, &damaged).error().await;
            assert_eq!((error.fault, error.code), (Fault::Outage, None), "{damaged}");
        }
    }
}

#[tokio::test]
async fn a_request_for_another_model_is_fitted_on_its_way_through() {
    let sent = Application::of("openai/o3").await.sent(json!({"max_tokens": 9})).await;
    assert_eq!((sent.get("max_tokens"), &sent["max_completion_tokens"]), (None, &json!(9)));
    let call = json!({"id": "a", "type": "function", "function": {"name": "look", "arguments": "{}"}});
    let messages = json!([{"role": "user", "content": "lime"}, {"role": "assistant", "tool_calls": [call]}]);
    let fields = json!({"messages": messages, "max_completion_tokens": 9});
    let sent = Application::of("deepseek/m").await.sent(fields.clone()).await;
    assert_eq!((&sent["max_tokens"], &sent["messages"][2]["reasoning_content"]), (&json!(9), &json!("")));
    let sent = Application::of("openai-compatible/gemini-3-pro").await.sent(fields).await;
    assert!(sent["messages"][2]["tool_calls"][0]["extra_content"]["google"]["thought_signature"].is_string());
}

#[tokio::test]
async fn reasoning_that_shows_only_in_the_total_is_charged_on_its_way_through() {
    let model = "openai-compatible/m";
    let usage = json!({"usage": {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 500}});
    let application = Application::answered(model, reply_with(model, usage).to_string()).await;
    assert_eq!(application.send(&asking(json!({})), None).await.unwrap().reply.usage.output_tokens, 400);
    assert_eq!(application.last_settlement().used.tokens, 500);
}

#[tokio::test]
async fn openai_enforces_lengths_and_so_our_own_schemas() {
    let plan = Plan::schema(&["look".into()]);
    for (model, pointer, strict) in [
        ("openai/m", "/response_format/json_schema/strict", true),
        ("openai-responses/m", "/text/format/strict", true),
        ("openai-compatible/m", "/response_format/json_schema/strict", false),
    ] {
        assert_eq!(body_for(model, &plan).await.pointer(pointer), Some(&json!(strict)), "{model}");
    }
}

#[tokio::test]
async fn anthropic_is_sent_no_schema_that_it_refuses() {
    let holding = |field: Value| json!({"type": "object", "properties": {"a": field}, "required": ["a"]});
    let enforced =
        async |schema| body_for("anthropic/m", &schema).await["output_config"]["format"]["schema"].clone();
    let nullable = holding(json!({"type": ["string", "null"], "enum": ["low", null]}));
    assert_eq!(enforced(nullable).await["properties"]["a"], json!({"enum": ["low", null]}));

    let optional = |count: usize| {
        let fields = Value::from_iter((0..count).map(|n| (n.to_string(), json!({"type": "string"}))));
        json!({"type": "object", "properties": fields})
    };
    let leading_to = |last: Value| {
        let mut schema = holding(json!({"$ref": "#/$defs/one"}));
        schema["$defs"] = json!({"one": holding(json!({"$ref": "#/$defs/two"})), "two": holding(last)});
        schema
    };
    for (schema, is_taken) in [
        (optional(24), true),
        (optional(25), false),
        (leading_to(json!({"type": "string"})), true),
        (leading_to(json!({"$ref": "#/$defs/one"})), false),
        (leading_to(json!({"$ref": "#"})), false),
    ] {
        assert_eq!(enforced(schema.clone()).await.is_object(), is_taken, "{schema}");
    }
}

#[tokio::test]
async fn a_tool_whose_root_is_a_choice_is_flattened_for_those_who_refuse_it() {
    let by = |kind: &str| {
        let properties = json!({"by": {"const": kind}, kind: {"type": "string"}});
        json!({"properties": properties, "required": ["by", kind]})
    };
    for (keyword, required) in
        [("oneOf", json!(["by"])), ("anyOf", json!(["by"])), ("allOf", json!(["by", "id", "name"]))]
    {
        let parameters =
            json!({keyword: [by("id"), {"$ref": "#/$defs/name"}], "$defs": {"name": by("name")}});
        for (model, pointer) in [
            ("anthropic/m", "/tools/0/input_schema"),
            ("openai/m", "/tools/0/function/parameters"),
            ("openai-responses/m", "/tools/0/parameters"),
        ] {
            let body = with_tool(model, parameters.clone()).sent().await.body;
            let sent = body.pointer(pointer).unwrap();
            assert_eq!(
                (sent.get(keyword), &sent["type"], &sent["required"]),
                (None, &json!("object"), &required)
            );
            assert_eq!(Vec::from_iter(sent["properties"].as_object().unwrap().keys()), ["by", "id", "name"]);
            assert!(sent["description"].as_str().unwrap().contains(keyword), "{sent}");
        }
    }
}

#[tokio::test]
async fn a_setting_leaves_the_temperature_out() {
    for model in MODELS {
        let mut call = Call::to(model);
        call.endpoint.omits_temperature = true;
        assert!(!call.sent().await.body.to_string().contains("temperature"), "{model}");
    }
}

#[test]
fn providers_have_opentelemetrys_names() {
    let name = |model: &str| {
        connect(&model.parse().unwrap(), endpoint(Some("http://h".into()))).unwrap().telemetry_name()
    };
    let expected = ["openai", "openai", "anthropic", "gcp.gemini", "deepseek", "ollama", "openai"];
    assert_eq!(MODELS.map(name), expected.map(Some));
}
