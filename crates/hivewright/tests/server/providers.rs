//! The gateway in front of providers that the settings name.

use serde_json::{Value, json};

use crate::protocols::{CHAT, ask};
use crate::support::script::text;
use crate::support::user::{Script, User};

/// A user whose scripted server is also the providers `first`, of this kind, and `spare`.
fn user_with(kind: &str, more: &str, script: Script) -> User {
    let user = User::with_skill(script);
    let url = user.model_url();
    let provider =
        |name: &str, kind: &str| format!("[providers.{name}]\nkind = '{kind}'\nbase_url = '{url}'\n");
    user.write(
        "hivewright.toml",
        format!("{}{}{more}", provider("spare", "openai-compatible"), provider("first", kind)),
    );
    user
}

#[test]
fn a_named_provider_without_credit_gives_way_to_the_fallback() {
    let user = user_with("openai", "send_temperature = false", |request| match request["model"].as_str() {
        Some("dear") => Err((400, "Your credit balance is too low".into())),
        _ => Ok("green".into()),
    });
    let server =
        user.serve(&[("HIVEWRIGHT_MODEL", "first/dear"), ("HIVEWRIGHT_FALLBACK_MODEL", "spare/cheap")]);
    let id = ask(&server, CHAT, json!({ "temperature": 0 })).json(200)["id"].clone();
    assert_eq!(server.task_when(&id, "succeeded")["model"], "spare/cheap");
    assert_eq!(
        Value::from_iter(user.requests().iter().map(|sent| sent["temperature"].clone())),
        json!([null, 0])
    );
}

#[test]
fn what_a_model_cannot_be_given_is_a_400_and_as_a_fallback_it_is_passed_over() {
    let user = user_with("anthropic", "", |_| Err((503, "down".into())));
    let server = user.serve(&[("HIVEWRIGHT_MODEL", "first/m")]);
    let refusal = ask(&server, CHAT, json!({ "seed": 7 })).json(400);
    assert!(
        text(&refusal["error"]["message"]).contains("first/m cannot be given the field seed"),
        "{refusal}"
    );
    assert_eq!(server.get("/api/v1/tasks")["items"], json!([]));
    drop(server);
    let server = user.serve(&[("HIVEWRIGHT_MODEL", "spare/m"), ("HIVEWRIGHT_FALLBACK_MODEL", "first/m")]);
    for _ in 0..5 {
        let response = ask(&server, CHAT, json!({ "seed": 7 }));
        assert!(response.status >= 500 && response.text().contains("down"), "{}", response.text());
    }
    assert_eq!(user.requests().len(), 5);
}

#[cfg(feature = "local")]
#[test]
fn the_built_in_model_refuses_by_name_what_it_would_ignore() {
    let user = User::with_skill(|_| panic!("the wrong provider was asked"));
    let server = user.serve(&[("HIVEWRIGHT_MODEL", "local/./nowhere"), ("HF_HUB_OFFLINE", "1")]);
    let tools = json!([{ "type": "function", "function": { "name": "look" } }]);
    for (fields, name) in [(json!({ "stop": "END" }), "the field stop"), (json!({ "tools": tools }), "tools")]
    {
        let refusal = ask(&server, CHAT, fields).json(400);
        assert!(text(&refusal["error"]["message"]).contains(&format!("cannot be given {name}")), "{refusal}");
    }
}

#[test]
fn a_pdf_and_a_long_conversation_are_answered_under_the_default_budgets() {
    let user = User::with_skill(|_| Ok("green".into()));
    let server = user.serve(&[]);
    let file = json!({ "file_data": format!("data:application/pdf;base64,{}", "A".repeat(800_000 * 4 / 3)) });
    let pdf = json!([{ "role": "user", "content": [{ "type": "file", "file": file }] }]);
    let turn = |n| json!({ "role": if n % 2 == 0 { "user" } else { "assistant" }, "content": "lime ".repeat(10_000) });
    for messages in [pdf, (0..21).map(turn).collect()] {
        assert_eq!(ask(&server, CHAT, json!({ "messages": messages })).status, 200);
    }
}
