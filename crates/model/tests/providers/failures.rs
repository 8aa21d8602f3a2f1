//! How failures are sorted and worded.

use std::time::Duration;

use axum::Router;
use hivewright_core::chat::Constraint;
use hivewright_model::{Endpoint, Fault, ModelError, connect};
use serde_json::{Value, json};
use tokio::net::TcpSocket;

use crate::mock::{Call, KEY, MODELS, USER, complaint, endpoint, reply_with, serve};

#[tokio::test]
async fn the_status_decides_when_the_body_adds_nothing() {
    for model in ["anthropic/m", "ollama/m"] {
        for (fault, statuses) in [
            (Fault::Outage, &[408, 409, 429, 500, 503, 529][..]),
            (Fault::Setup, &[400, 401, 402, 403, 404, 422]),
        ] {
            for &status in statuses {
                let error = Call::to(model).answered(status, complaint("No.")).error().await;
                assert_eq!((error.fault, error.maybe_billed), (fault, false), "{error}");
                assert!(
                    error.message.starts_with(&format!("{model} answered HTTP {status}: No; ")),
                    "{error}"
                );
            }
        }
    }
}

#[tokio::test]
async fn the_wording_tells_the_prompts_fault_from_the_accounts() {
    let coded = |field: &str, code: &str| json!({"error": {"message": "No.", field: code}});
    let overflow = (Fault::Prompt, "shorten the input");
    for (model, status, body, (fault, remedy)) in [
        ("openai/m", 400, coded("code", "context_length_exceeded"), overflow),
        (
            "openai-responses/m",
            400,
            complaint("Your input exceeds the context window of this model."),
            overflow,
        ),
        ("anthropic/m", 400, complaint("prompt is too long: 210000 tokens > 200000 maximum"), overflow),
        ("anthropic/m", 413, coded("type", "request_too_large"), overflow),
        (
            "gemini/m",
            400,
            complaint("The input token count (9) exceeds the maximum number of tokens (8)."),
            overflow,
        ),
        ("deepseek/m", 400, complaint("This model's maximum context length is 65536 tokens."), overflow),
        ("ollama/m", 400, json!({"error": "the input length exceeds the context length"}), overflow),
        ("openai-compatible/m", 400, coded("type", "exceed_context_size_error"), overflow),
        ("openai/m", 400, coded("code", "content_filter"), (Fault::Prompt, "reword")),
        ("deepseek/m", 400, complaint("Content Exists Risk"), (Fault::Prompt, "reword")),
        ("anthropic/m", 400, complaint("messages must have non-empty content"), (Fault::Prompt, "some text")),
        (
            "openai/m",
            400,
            complaint("Invalid schema for response_format 'reply'"),
            (Fault::Prompt, "simplify"),
        ),
        ("ollama/m", 500, json!({"error": "invalid JSON schema in format"}), (Fault::Prompt, "simplify")),
        ("openai/m", 429, coded("type", "insufficient_quota"), (Fault::Setup, "add credit")),
        ("anthropic/m", 400, complaint("Your credit balance is too low"), (Fault::Setup, "add credit")),
        ("gemini/m", 400, complaint("API key not valid."), (Fault::Setup, "GEMINI_API_KEY")),
        ("ollama/m", 404, json!({"error": "model 'm' not found"}), (Fault::Setup, "ollama pull")),
    ] {
        let call = Call::to(model).constrained(Constraint::Labels(vec!["a".into()]));
        let error = call.answered(status, body).error().await;
        assert_eq!(error.fault, fault, "{error}");
        assert!(error.message.contains(remedy), "{error}");
    }
}

#[tokio::test]
async fn a_200_that_is_not_a_reply_is_an_outage() {
    for model in MODELS {
        for body in
            [r#"{"error": {"message": "Overloaded"}}"#, "<html>", "", "{}", "[]", r#"{"choices": []}"#]
        {
            let error = Call::to(model).answered(200, body).error().await;
            assert_eq!(error.fault, Fault::Outage, "{error}");
            assert_eq!(error.message.contains("Overloaded"), body.contains("Overloaded"), "{error}");
            assert!(!error.message.contains(USER.trim()), "the prompt is in {error}");
        }
    }
}

#[tokio::test]
async fn a_reply_that_broke_off_is_an_outage() {
    let choice = json!({"finish_reason": "insufficient_system_resource", "message": {"content": "ha"}});
    for (model, fields) in [
        ("deepseek/m", json!({"choices": [choice]})),
        ("openai-responses/m", json!({"status": "failed", "error": {"message": "No."}})),
        ("ollama/m", json!({"done": false})),
        (
            "openai-compatible/m",
            json!({"choices": [{"finish_reason": "abort", "message": {"content": "ha"}}]}),
        ),
        ("gemini/m", json!({"candidates": [{"finishReason": "OTHER"}]})),
        ("gemini/m", json!({"candidates": [{"finishReason": "MALFORMED_RESPONSE"}]})),
    ] {
        assert_eq!(
            Call::to(model).answered(200, reply_with(model, fields)).error().await.fault,
            Fault::Outage
        );
    }
}

#[tokio::test]
async fn a_refusal_is_the_prompts_fault_and_is_charged_for() {
    let refusing = json!({"type": "message", "content": [{"type": "refusal", "refusal": "No."}]});
    for (model, fields) in [
        (
            "openai/m",
            json!({"choices": [{"finish_reason": "stop", "message": {"content": null, "refusal": "No."}}]}),
        ),
        ("openai/m", json!({"choices": [{"finish_reason": "content_filter", "message": {}}]})),
        ("openai-responses/m", json!({"output": [refusing]})),
        (
            "openai-responses/m",
            json!({"status": "incomplete", "incomplete_details": {"reason": "content_filter"}}),
        ),
        ("anthropic/m", json!({"stop_reason": "refusal"})),
        ("anthropic/m", json!({"stop_reason": "schema_enforcement_failed"})),
        (
            "openai-responses/m",
            json!({"status": "failed", "error": {"code": "bio_policy", "message": "No."}}),
        ),
        ("gemini/m", json!({"candidates": [{"finishReason": "SAFETY"}]})),
        ("gemini/m", json!({"candidates": [{"finishReason": "ESCALATION"}]})),
        ("gemini/m", json!({"candidates": [{"finishReason": "UNEXPECTED_TOOL_CALL"}]})),
    ] {
        let error = Call::to(model).answered(200, reply_with(model, fields)).error().await;
        assert_eq!((error.fault, error.maybe_billed), (Fault::Prompt, true), "{error}");
    }
    let blocked = json!({"promptFeedback": {"blockReason": "PROHIBITED_CONTENT"}});
    assert_eq!(Call::to("gemini/m").answered(200, blocked).error().await.fault, Fault::Prompt);
}

#[tokio::test]
async fn an_echoed_key_is_scrubbed_even_when_escaped_or_at_the_clip() {
    let at_the_clip = format!("{}{KEY}{}", "x".repeat(290), "y".repeat(5000));
    let escaped = json!({"got": KEY}).to_string().replace('/', "\\/");
    for model in ["openai/m", "anthropic/m", "gemini/m"] {
        for (status, body) in
            [(401, complaint(KEY).to_string()), (500, at_the_clip.clone()), (200, escaped.clone())]
        {
            let error = Call::to(model).answered(status, body).error().await;
            assert!(error.message.contains("[key]") && !error.message.contains("sk-test"), "{error}");
            assert!(error.message.len() < 500);
        }
    }
}

#[tokio::test]
async fn a_redirect_is_not_followed() {
    let mut call = Call::to("anthropic/m").answered(307, "");
    call.headers.push(("location", "/elsewhere".into()));
    assert_eq!(call.error().await.fault, Fault::Setup);
}

async fn hint(headers: &[(&'static str, &str)], body: Value) -> Option<Duration> {
    let mut call = Call::to("gemini/m").answered(429, body);
    call.headers = headers.iter().map(|&(name, value)| (name, value.into())).collect();
    call.error().await.retry_after
}

#[tokio::test]
async fn hints_are_read_in_order_of_precision() {
    let gemini = json!({"error": {"details": [{"reason": "quota"}, {"retryDelay": "7.5s"}]}});
    for (headers, milliseconds) in [
        (&[("retry-after-ms", "1500"), ("retry-after", "2")][..], 1500),
        (&[("retry-after-ms", "soon"), ("retry-after", "2")], 2000),
        (&[("retry-after", "-1")], 7500),
        (&[("retry-after", "Sun, 06 Nov 1994 08:49:37 GMT")], 7500),
        (&[], 7500),
    ] {
        assert_eq!(
            hint(headers, gemini.clone()).await,
            Some(Duration::from_millis(milliseconds)),
            "{headers:?}"
        );
    }
    assert_eq!(hint(&[], json!({})).await, None);
    assert_eq!(hint(&[("retry-after", "0")], json!({})).await, None);
    let next_century = hint(&[("retry-after", "Fri, 01 Jan 2100 00:00:00 GMT")], json!({})).await;
    assert!(next_century > Some(Duration::from_secs(86_400)));
}

async fn error_from(endpoint: Endpoint) -> ModelError {
    let call = Call::to("openai-compatible/m");
    connect(&call.model.parse().unwrap(), endpoint).unwrap().complete(&call.request).await.unwrap_err()
}

#[tokio::test]
async fn a_refused_connection_is_an_outage_that_costs_nothing() {
    // Bound but not listening, so the port stays this test's own.
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let url = format!("http://user:hidden@{}/v1?token=hidden", socket.local_addr().unwrap());
    let error = error_from(endpoint(Some(url))).await;
    assert_eq!((error.fault, error.maybe_billed), (Fault::Outage, false), "{error}");
    assert!(error.message.contains("HIVEWRIGHT_BASE_URL") && !error.message.contains("hidden"), "{error}");
}

#[tokio::test]
async fn a_timeout_is_an_outage_that_may_be_charged_for() {
    // Once the request has arrived, the paused clock jumps to the deadline.
    let hang = || async {
        tokio::time::pause();
        std::future::pending::<()>().await
    };
    let error = error_from(endpoint(Some(serve(Router::new().fallback(hang)).await))).await;
    assert_eq!((error.fault, error.maybe_billed), (Fault::Outage, true), "{error}");
    assert!(error.message.contains("timed out"), "{error}");
}

#[tokio::test]
async fn a_200_that_turns_the_account_down_is_not_retried() {
    for (model, body) in [
        ("gemini/m", json!({"candidates": [{"finishReason": "PUP_LIMITED_DISABLED"}]})),
        ("openai-compatible/m", json!({"error": {"code": "insufficient_quota", "message": "No."}})),
    ] {
        assert_eq!(Call::to(model).answered(200, body).error().await.fault, Fault::Setup, "{model}");
    }
}

#[tokio::test]
async fn a_request_for_no_retry_is_passed_on() {
    for (value, is_final) in [("false", true), ("true", false)] {
        let mut call = Call::to("anthropic/m").answered(500, complaint("No."));
        call.headers.push(("x-should-retry", value.into()));
        let error = call.error().await;
        assert_eq!((error.fault, error.is_final), (Fault::Outage, is_final));
    }
}

#[tokio::test]
async fn a_reply_that_never_ends_is_given_up_at_the_limit() {
    for (status, fault, words) in
        [(200, Fault::Outage, "larger than 32 MiB"), (401, Fault::Setup, "HTTP 401")]
    {
        let endless = move || async move {
            let spaces = futures::stream::repeat(Ok::<_, std::convert::Infallible>(vec![b' '; 1 << 20]));
            (axum::http::StatusCode::from_u16(status).unwrap(), axum::body::Body::from_stream(spaces))
        };
        let error = error_from(endpoint(Some(serve(Router::new().fallback(endless)).await))).await;
        assert!(error.fault == fault && error.message.contains(words), "{error}");
    }
}

#[tokio::test]
async fn an_account_that_is_turned_down_is_not_the_requests_fault_whatever_the_status() {
    let capped = json!({"error": {
        "type": "rate_limit_error", "message": "No.", "details": {"error_code": "enforced_spend_limit_reached"},
    }});
    for (model, status, body) in [
        ("anthropic/m", 400, complaint("Your credit balance is too low to access the Anthropic API.")),
        ("anthropic/m", 400, complaint("You have reached your specified workspace API usage limits.")),
        ("anthropic/m", 429, capped),
        ("gemini/m", 400, complaint("API key not valid. Please pass a valid API key.")),
    ] {
        let error = Call::to(model).answered(status, body).error().await;
        assert!(error.fault == Fault::Setup && !error.blames_request(), "{error}");
    }
    assert!(Call::to("anthropic/m").answered(400, complaint("No.")).error().await.blames_request());
}

#[tokio::test]
async fn a_cause_has_openais_code_whatever_the_provider() {
    let typed = |kind: &str| json!({"type": "error", "error": {"type": kind, "message": "No."}});
    for (model, status, body, code) in [
        ("anthropic/m", 400, complaint("prompt is too long"), Some("context_length_exceeded")),
        ("anthropic/m", 400, complaint("Your credit balance is too low"), Some("insufficient_quota")),
        ("deepseek/m", 402, complaint("Insufficient Balance"), Some("insufficient_quota")),
        ("gemini/m", 429, complaint("No."), Some("rate_limit_exceeded")),
        ("gemini/m", 200, json!({"candidates": [{"finishReason": "SAFETY"}]}), Some("content_filter")),
        ("anthropic/m", 529, typed("overloaded_error"), Some("overloaded")),
        ("anthropic/m", 200, typed("rate_limit_error"), Some("rate_limit_exceeded")),
        (
            "openai/m",
            400,
            json!({"error": {"message": "No.", "code": "invalid_value"}}),
            Some("invalid_value"),
        ),
        ("openai/m", 400, json!({"error": {"message": "No.", "code": KEY}}), Some("[key]")),
        ("ollama/m", 500, json!({"error": "No."}), None),
    ] {
        let error = Call::to(model).answered(status, body).error().await;
        assert_eq!(error.code.as_deref(), code, "{error}");
    }
}
