//! What becomes of an application's request at a provider that does not speak Chat Completions.

use serde_json::{Value, json};

use crate::application::{Application, asking, tools};
use crate::recordings::TRANSLATED;

/// Each of `expected`'s keys is a JSON pointer into what is sent.
async fn check(model: &str, fields: &Value, expected: Value) {
    let sent = Application::of(model).await.sent(fields.clone()).await;
    for (pointer, value) in expected.as_object().unwrap() {
        assert_eq!(sent.pointer(pointer).unwrap_or(&Value::Null), value, "{model} {pointer} in {sent}");
    }
}

fn showing(part: Value) -> Value {
    json!({"messages": [{"role": "user", "content": [{"type": "text", "text": "This?"}, part]}]})
}

fn picture(url: &str) -> Value {
    showing(json!({"type": "image_url", "image_url": {"url": url}}))
}

fn pdf(data: &str) -> Value {
    let file = json!({"filename": "a.pdf", "file_data": format!("data:application/pdf;base64,{data}")});
    showing(json!({"type": "file", "file": file}))
}

fn sound() -> Value {
    showing(json!({"type": "input_audio", "input_audio": {"format": "wav", "data": "AA"}}))
}

#[tokio::test]
async fn sampling_settings_go_under_each_providers_names() {
    let mut fields = json!({"temperature": 0.3, "top_p": 0.9, "max_completion_tokens": 77, "user": "ana"});
    let expected = json!({"/temperature": 0.3, "/top_p": 0.9, "/max_output_tokens": 77, "/user": "ana"});
    check("openai-responses/m", &fields, expected).await;
    fields["stop"] = json!("END");
    let expected = json!({
        "/temperature": 0.3, "/top_p": 0.9, "/max_tokens": 77, "/metadata/user_id": "ana", "/stop_sequences": ["END"],
    });
    check("anthropic/m", &fields, expected).await;
    fields["seed"] = json!(7);
    let config =
        json!({"temperature": 0.3, "topP": 0.9, "maxOutputTokens": 77, "stopSequences": ["END"], "seed": 7});
    check("gemini/m", &fields, json!({"/generationConfig": config})).await;
    let options = json!({
        "temperature": 0.3, "top_p": 0.9, "num_predict": 77, "stop": ["END"], "seed": 7, "num_ctx": 8192,
    });
    check("ollama/m", &fields, json!({"/options": options})).await;
}

#[tokio::test]
async fn defaults_and_bookkeeping_are_no_reason_to_refuse() {
    let fields = json!({
        "n": 1, "top_p": 1.0, "frequency_penalty": 0, "logprobs": false, "logit_bias": {}, "stop": [], "seed": null,
        "response_format": {"type": "text"}, "tool_choice": "auto", "parallel_tool_calls": false,
        "metadata": {"run": "7"}, "store": true, "stream_options": {"include_usage": true},
    });
    for model in TRANSLATED {
        let application = Application::of(model).await;
        let plain = application.sent(json!({})).await;
        assert_eq!(application.sent(fields.clone()).await, plain, "{model}");
        assert!(!plain.to_string().contains("temperature"), "{plain}");
    }
}

#[tokio::test]
async fn what_a_provider_cannot_be_given_is_refused_by_name_and_costs_nothing() {
    let everywhere = [
        (json!({"n": 2}), "the field n"),
        (json!({"logprobs": true}), "logprobs"),
        (json!({"guided_regex": "a+"}), "guided_regex"),
        (json!({"tools": [{"type": "custom", "custom": {}}]}), "custom"),
        (json!({"response_format": {"type": "grammar"}}), "grammar"),
        (showing(json!({"type": "video_url"})), "video_url"),
    ];
    let some = [
        ("anthropic/m", (json!({"seed": 7}), "seed")),
        ("anthropic/m", (sound(), "input_audio")),
        ("anthropic/claude-opus-4-7", (json!({"temperature": 0}), "send_temperature")),
        ("openai-responses/m", (json!({"stop": "END"}), "stop")),
        ("gemini/m", (showing(json!({"type": "file", "file": {"file_id": "f"}})), "file_id")),
        ("ollama/m", (pdf("AA"), "application/pdf")),
        ("ollama/m", (picture("https://example.com/a.png"), "URL")),
        ("ollama/m", (json!({"tools": tools(), "tool_choice": "required"}), "tool_choice")),
    ];
    let all = TRANSLATED.into_iter().flat_map(|model| everywhere.clone().map(|case| (model, case)));
    for (model, (fields, name)) in all.chain(some) {
        let application = Application::of(model).await;
        let error = application.send(&asking(fields), None).await.err().unwrap();
        assert!(error.is_unsendable && error.message.contains(name), "{error}");
        assert!(application.heard.lock().unwrap().is_empty());
        assert_eq!(application.last_settlement().used.calls, 0);
    }
}

#[tokio::test]
async fn images_files_and_sounds_go_in_each_providers_form() {
    let png = picture("data:image/png;base64,AA");
    let url = "https://example.com/a.png?size=2";
    let encoded = |media_type| json!({"type": "base64", "media_type": media_type, "data": "AA"});
    let inline = |media_type| json!({"inlineData": {"mimeType": media_type, "data": "AA"}});
    let image = |url| json!({"type": "input_image", "detail": "auto", "image_url": url});
    let file =
        json!({"type": "input_file", "filename": "a.pdf", "file_data": "data:application/pdf;base64,AA"});
    for (model, pointer, cases) in [
        (
            "anthropic/m",
            "/messages/0/content/1",
            vec![
                (png.clone(), json!({"type": "image", "source": encoded("image/png")})),
                (picture(url), json!({"type": "image", "source": {"type": "url", "url": url}})),
                (
                    pdf("AA"),
                    json!({"type": "document", "source": encoded("application/pdf"), "title": "a.pdf"}),
                ),
            ],
        ),
        (
            "gemini/m",
            "/contents/0/parts/1",
            vec![
                (png.clone(), inline("image/png")),
                (picture(url), json!({"fileData": {"fileUri": url, "mimeType": "image/png"}})),
                (pdf("AA"), inline("application/pdf")),
                (sound(), inline("audio/wav")),
            ],
        ),
        (
            "openai-responses/m",
            "/input/1/content/1",
            vec![
                (png.clone(), image("data:image/png;base64,AA")),
                (picture(url), image(url)),
                (pdf("AA"), file),
            ],
        ),
        (
            "ollama/m",
            "/messages/1",
            vec![(png, json!({"role": "user", "content": "This?", "images": ["AA"]}))],
        ),
    ] {
        for (fields, expected) in cases {
            check(model, &fields, json!({pointer: expected})).await;
        }
    }
}

#[tokio::test]
async fn a_message_too_long_to_keep_is_sent_whole_and_it_and_a_pdf_fit_the_default_budget() {
    let long = "lime ".repeat(210_000);
    let data = "A".repeat(800_000 * 4 / 3);
    for model in ["openai/m", "anthropic/m", "gemini/m", "openai-responses/m"] {
        let application = Application::of(model).await;
        for (fields, text) in
            [(json!({"messages": [{"role": "user", "content": long}]}), &long), (pdf(&data), &data)]
        {
            assert!(application.sent(fields).await.to_string().contains(text), "{model}");
            let reserved = application.last_settlement().reserved.tokens;
            assert!((100_000..400_000).contains(&reserved), "{model}: {reserved}");
        }
    }
}

#[tokio::test]
async fn a_choice_of_tool_is_translated() {
    let choice = json!({"type": "function", "function": {"name": "look"}});
    let forced = json!({"tools": tools(), "tool_choice": choice, "parallel_tool_calls": false});
    let expected =
        json!({"/tool_choice": {"type": "tool", "name": "look", "disable_parallel_tool_use": true}});
    check("anthropic/m", &forced, expected).await;
    let expected =
        json!({"/toolConfig/functionCallingConfig": {"mode": "ANY", "allowedFunctionNames": ["look"]}});
    check("gemini/m", &forced, expected).await;
    let expected =
        json!({"/tool_choice": {"type": "function", "name": "look"}, "/parallel_tool_calls": false});
    check("openai-responses/m", &forced, expected).await;
    let allowed = json!({"type": "allowed_tools", "allowed_tools": {"mode": "required", "tools": [choice]}});
    let expected = json!({"/tool_choice/type": "any", "/tools/0/name": "look", "/tools/1": null});
    check("anthropic/m", &json!({"tools": tools(), "tool_choice": allowed}), expected).await;
    let none = json!({"tools": tools(), "tool_choice": "none"});
    check("anthropic/m", &none, json!({"/tool_choice/type": "none", "/tools/1/name": "wait"})).await;
    check("ollama/m", &none, json!({"/tools": null})).await;
}

#[tokio::test]
async fn a_format_holds_beside_tools() {
    let schema = json!({
        "type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"], "additionalProperties": false,
    });
    let format =
        json!({"type": "json_schema", "json_schema": {"name": "n", "strict": true, "schema": schema}});
    let strict =
        json!([{"type": "function", "function": {"name": "look", "strict": true, "parameters": schema}}]);
    let fields = json!({"tools": strict, "response_format": format});
    check("anthropic/m", &fields, json!({"/output_config/format/schema": schema, "/tools/0/strict": true}))
        .await;
    check("gemini/gemini-3-pro", &fields, json!({"/generationConfig/responseJsonSchema": schema})).await;
    let expected = json!({"/text/format/schema": schema, "/text/format/name": "n", "/tools/0/strict": true});
    check("openai-responses/m", &fields, expected).await;
    // These two could not call a tool if they were held to it.
    for (model, pointer) in
        [("ollama/m", "/messages/0/content"), ("gemini/gemini-2.5-pro", "/systemInstruction/parts/0/text")]
    {
        let sent = Application::of(model).await.sent(fields.clone()).await;
        assert!(sent.pointer(pointer).unwrap().as_str().unwrap().ends_with(&schema.to_string()), "{sent}");
    }
}

#[tokio::test]
async fn an_effort_becomes_what_the_model_takes() {
    let medium = json!({"reasoning_effort": "medium"});
    for (model, expected) in [
        (
            "anthropic/claude-sonnet-5",
            json!({"/thinking/type": "adaptive", "/output_config/effort": "medium"}),
        ),
        ("anthropic/claude-haiku-4-5", json!({"/thinking/budget_tokens": 2048, "/max_tokens": 4096})),
        ("gemini/gemini-3-flash", json!({"/generationConfig/thinkingConfig/thinkingLevel": "medium"})),
        ("gemini/gemini-2.5-flash", json!({"/generationConfig/thinkingConfig/thinkingBudget": 8192})),
        ("openai-responses/m", json!({"/reasoning/effort": "medium"})),
        ("ollama/m", json!({"/think": "medium"})),
    ] {
        check(model, &medium, expected).await;
    }
}
