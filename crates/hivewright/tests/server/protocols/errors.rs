//! Failures, in each protocol's own words.

use axum::Json;
use axum::http::StatusCode;
use axum::response::IntoResponse;
use serde_json::{Value, json};

use super::{ALL, CHAT, MESSAGES, RESPONSES, ask, events, question, turns_field};
use crate::access::token;
use crate::harness::{Response, TOKEN};
use crate::mock::{self, Provider, chunk, says_green, user_with};
use crate::support::script::text;

/// The status, with the code where the protocol has codes and the type where it has none.
fn told(path: &str, response: &Response) -> (u16, String) {
    let body = response.json(response.status);
    assert_eq!(body["type"] == "error", path == MESSAGES, "{path}: {body}");
    assert!(body["error"]["message"].is_string() && body["error"]["type"].is_string(), "{body}");
    (response.status, text(&body["error"][if path == MESSAGES { "type" } else { "code" }]).to_owned())
}

/// `expected` is for Chat Completions, Responses and Messages.
#[track_caller]
fn check(send: impl Fn(&str) -> Response, expected: [(u16, &str); 3]) {
    assert_eq!(
        ALL.map(|path| told(path, &send(path))),
        expected.map(|(status, word)| (status, word.to_owned()))
    );
}

#[test]
fn the_servers_own_refusals_have_each_protocols_form() {
    let provider = Provider::new(says_green);
    let user = user_with("");
    let server = provider.serve(&user);
    let viewer = token(&server, "viewer");
    let with_key = |key: &str, path: &str| {
        server.send("POST", path, &[("x-api-key", key)], question(path, json!({})).to_string())
    };
    assert_eq!(with_key(TOKEN, MESSAGES).status, 200);
    check(
        |path| with_key("wrong", path),
        [(401, "unauthorized"), (401, "invalid_api_key"), (401, "authentication_error")],
    );
    check(
        |path| with_key(&viewer, path),
        [(403, "forbidden"), (403, "forbidden"), (403, "permission_error")],
    );
    for model in ["skill/none", "gpt-4.1"] {
        check(
            |path| ask(&server, path, json!({ "model": model })),
            [(404, "not_found"), (404, "model_not_found"), (404, "not_found_error")],
        );
        let refusal = ask(&server, MESSAGES, json!({ "model": model })).json(404);
        assert!(refusal.to_string().contains("/s/NAME/v1"), "{refusal}");
    }
    check(
        |path| server.ask(TOKEN, "POST", path, "{"),
        [(400, "bad_request"), (400, "bad_request"), (400, "invalid_request_error")],
    );
    check(
        |path| server.ask(TOKEN, "POST", path, " ".repeat((16 << 20) + 1)),
        [(413, "payload_too_large"), (413, "request_too_large"), (413, "request_too_large")],
    );
    check(
        |path| server.ask(TOKEN, "GET", path, ""),
        [(405, "method_not_allowed"), (405, "method_not_allowed"), (405, "invalid_request_error")],
    );
}

#[test]
fn a_token_that_asks_too_often_is_told_when_to_come_back() {
    let provider = Provider::new(says_green);
    let user = user_with("[server]\nrequests_per_minute = 1");
    let server = provider.serve(&user);
    ask(&server, CHAT, json!({})).json(200);
    let again = |path: &str| {
        Some(ask(&server, path, json!({}))).filter(|reply| reply.headers.contains_key("retry-after"))
    };
    check(
        |path| again(path).unwrap(),
        [(429, "too_many_requests"), (429, "rate_limit_exceeded"), (429, "rate_limit_error")],
    );
}

#[test]
fn a_providers_cause_reaches_the_client_as_its_protocol_has_it() {
    let provider = Provider::new(|request| {
        let (status, code) = match text(&request.json()["messages"][1]["content"]) {
            "long" => (StatusCode::BAD_REQUEST, "context_length_exceeded"),
            "broke" => (StatusCode::TOO_MANY_REQUESTS, "insufficient_quota"),
            "busy" => (StatusCode::TOO_MANY_REQUESTS, "rate_limit_exceeded"),
            _ => (StatusCode::UNAUTHORIZED, "invalid_api_key"),
        };
        (status, Json(json!({ "error": { "message": "No.", "code": code } }))).into_response()
    });
    let user = user_with("");
    let server = provider.serve(&user);
    let say = |path: &str, said: &str| {
        ask(&server, path, json!({ turns_field(path): [{ "role": "user", "content": said }] }))
    };
    let too_long = (400, "context_length_exceeded");
    check(|path| say(path, "long"), [too_long, too_long, (400, "invalid_request_error")]);
    assert!(text(&say(MESSAGES, "long").json(400)["error"]["message"]).starts_with("prompt is too long"));
    let no_quota = (429, "insufficient_quota");
    check(|path| say(path, "broke"), [no_quota, no_quota, (402, "billing_error")]);
    assert_eq!(say(CHAT, "broke").headers["x-should-retry"], "false");
    check(
        |path| say(path, "busy"),
        [(429, "too_many_requests"), (429, "rate_limit_exceeded"), (429, "rate_limit_error")],
    );
    // The application's own key is right, and it must not be told otherwise.
    check(|path| say(path, "locked"), [(502, "bad_gateway"), (502, "server_error"), (502, "api_error")]);
}

#[test]
fn a_request_that_no_wait_would_fit_into_its_budget_is_not_a_429() {
    let provider = Provider::new(says_green);
    for budget in ["task", "day"] {
        let user = user_with(&format!("[budget.{budget}]\ntokens = 50000"));
        let server = provider.serve(&user);
        let limit = |path: &str| if path == RESPONSES { "max_output_tokens" } else { "max_tokens" };
        let over = (400, "request_over_budget");
        check(
            |path| ask(&server, path, json!({ limit(path): 60_000 })),
            [over, over, (400, "invalid_request_error")],
        );
        assert!(
            ask(&server, CHAT, json!({ "max_tokens": 60_000 }))
                .text()
                .contains(&format!("[budget.{budget}]"))
        );
        ask(&server, CHAT, json!({})).json(200);
    }
    assert_eq!(provider.received().len(), 2);
}

#[test]
fn a_stream_that_breaks_off_ends_with_its_protocols_error_and_no_sign_of_success() {
    let provider = Provider::new(|_| mock::events(chunk(&json!({ "content": "gre" }))));
    let user = user_with("");
    let server = provider.serve(&user);
    let [chat, responses, messages] = ALL.map(|path| ask(&server, path, json!({ "stream": true })));
    let last = |response: &Response| -> Value { events(response).pop().unwrap() };
    assert!(last(&chat)["error"]["type"] == "server_error" && !chat.text().contains("[DONE]"));
    assert!(responses.fields("event").ends_with(&["response.output_text.delta", "error", "response.failed"]));
    assert_eq!(last(&responses)["response"]["error"]["code"], "server_error");
    assert!(messages.fields("event").ends_with(&["content_block_delta", "error"]));
    assert_eq!(last(&messages)["error"]["type"], "api_error");
}
