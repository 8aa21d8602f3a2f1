//! The gateway in front of providers that the settings name.

use serde_json::{Value, json};

use crate::harness::{Response, Server};
use crate::support::script::text;
use crate::support::user::User;

/// A user whose scripted server is also the providers `first`, of this kind, and `spare`.
fn user_with(kind: &str, more: &str, script: crate::support::user::Script) -> User {
    let user = User::with_skill(script);
    let command = user.command(&[]);
    let url =
        command.get_envs().find(|(name, _)| *name == "HIVEWRIGHT_BASE_URL").unwrap().1.unwrap().display();
    let provider =
        |name: &str, kind: &str| format!("[providers.{name}]\nkind = '{kind}'\nbase_url = '{url}'\n");
    user.write(
        "hivewright.toml",
        format!("{}{}{more}", provider("spare", "openai-compatible"), provider("first", kind)),
    );
    user
}

fn ask(server: &Server<'_>, mut body: Value) -> Response {
    body["model"] = json!("skill/colour");
    let messages = body.as_object_mut().unwrap().entry("messages");
    messages.or_insert(json!([{ "role": "user", "content": "lime" }]));
    server.post("/v1/chat/completions", body)
}

#[test]
fn a_named_provider_without_credit_gives_way_to_the_fallback() {
    let user = user_with("openai", "send_temperature = false", |request| match request["model"].as_str() {
        Some("dear") => Err((400, "Your credit balance is too low".into())),
        _ => Ok("green".into()),
    });
    let server =
        user.serve(&[("HIVEWRIGHT_MODEL", "first/dear"), ("HIVEWRIGHT_FALLBACK_MODEL", "spare/cheap")]);
    let id = ask(&server, json!({ "temperature": 0 })).json(200)["id"].clone();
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
    let refusal = ask(&server, json!({ "seed": 7 })).json(400);
    assert!(
        text(&refusal["error"]["message"]).contains("first/m cannot be given the field seed"),
        "{refusal}"
    );
    assert_eq!(server.get("/api/v1/tasks")["items"], json!([]));
    drop(server);
    let server = user.serve(&[("HIVEWRIGHT_MODEL", "spare/m"), ("HIVEWRIGHT_FALLBACK_MODEL", "first/m")]);
    for _ in 0..5 {
        let response = ask(&server, json!({ "seed": 7 }));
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
        let refusal = ask(&server, fields).json(400);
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
        assert_eq!(ask(&server, json!({ "messages": messages })).status, 200);
    }
}

#[test]
fn a_mistake_in_a_provider_is_named_and_a_pasted_key_is_not_repeated() {
    let user = User::new(|_| Ok("green".into()));
    for (settings, cause) in [
        ("[providers.office]\nbase_url = 'http://h'", "give [providers.office] one of them as its kind"),
        ("[providers.openai]\nkind = 'anthropic'", "built-in provider"),
        ("[providers.office]\nkind = 'local'", "cannot be of the kind local"),
        ("fallback_model = 'opnai/m'", "there is no provider"),
        ("[providers.office]\nkind = 'openai'\nkey_env = 'sk-secret'", "name of an environment variable"),
    ] {
        user.write("hivewright.toml", settings);
        let error = user.exits(2, &["doctor"])["error"].to_string();
        assert!(error.contains(cause) && !error.contains("sk-secret"), "{error}");
    }
}

#[test]
fn a_named_provider_never_gets_its_kinds_key() {
    let user = User::new(|_| Ok("green".into()));
    user.write("hivewright.toml", "[providers.office]\nkind = 'openai'\nkey_env = 'OFFICE_KEY'");
    let doctor = |variable: &str| {
        let mut command = user.command(&["doctor", "--model", "office/m"]);
        String::from_utf8(command.env(variable, "sk-secret").output().unwrap().stdout).unwrap()
    };
    assert!(doctor("OPENAI_API_KEY").contains("office/m needs an API key; set OFFICE_KEY"));
    assert!(!doctor("OFFICE_KEY").contains("needs an API key"));
}
