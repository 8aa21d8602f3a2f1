//! Other people's programs against the server: the providers' clients, two frameworks, schemathesis and a collector.

use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use crate::harness::{Server, TOKEN};
use crate::support::programs::{python, succeed};
use crate::support::script::{Reply, results, system};
use crate::support::user::{User, call};

fn uses_its_tool(request: &Value) -> Reply {
    match results(request).first() {
        Some(result) => Ok(format!("It is {result}.")),
        None if request["tools"].is_array() => call("look", json!({ "at": "lime" })),
        None => Ok("a bright green".into()),
    }
}

fn succeeds(server: &Server<'_>, command: &mut Command) {
    let variables = [
        ("OPENAI_BASE_URL", format!("{}/v1", server.url)),
        ("OPENAI_API_KEY", TOKEN.into()),
        ("NO_PROXY", "127.0.0.1".into()),
    ];
    succeed(command.envs(variables).current_dir(server.user.path("")));
}

fn peer(name: &str) -> std::path::PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/peers").join(name)
}

#[test]
#[ignore = "needs the packages that scripts/test installs"]
fn openais_python_client_works() {
    let user = User::with_skill(uses_its_tool);
    succeeds(&user.serve(&[]), Command::new(python()).arg(peer("openai_client.py")));
    assert_eq!(user.requests().len(), 5);
}

#[test]
#[ignore = "needs the packages that scripts/test installs"]
fn openais_node_client_works() {
    let user = User::with_skill(uses_its_tool);
    succeeds(&user.serve(&[]), Command::new("node").arg(peer("openai-client.mjs")));
    assert_eq!(user.requests().len(), 5);
}

#[test]
#[ignore = "needs the packages that scripts/test installs"]
fn each_client_and_framework_holds_a_streamed_conversation_with_a_tool_given_only_a_base_url_and_a_key() {
    let user = User::with_skill(|request| match results(request).first() {
        Some(result) => Ok(format!("It is {result}.")),
        None => call("look_up", json!({ "fruit": "zorple" })),
    });
    let server = user.serve(&[]);
    let mut command = Command::new(python());
    succeeds(
        &server,
        command.arg(peer("conversations.py")).args([&format!("{}/s/colour", server.url), TOKEN]),
    );
    let requests = user.requests();
    assert_eq!(requests.len(), 6 * 2);
    for request in &requests {
        assert!(
            request["stream"] == true && system(request).starts_with("Name the colour.\n\nYou know"),
            "{request}"
        );
    }
}

#[test]
#[ignore = "needs the packages that scripts/test installs"]
fn schemathesis_finds_no_fault() {
    let user = User::with_skill(|_| Ok("green".into()));
    let server = user.serve(&[]);
    let task = server.chat("", "lime").json(200)["id"].clone();
    let candidate = server
        .post("/api/v1/skills/colour/candidates", json!({ "instructions": "Look closely." }))
        .json(201)["id"]
        .clone();
    let mut command = Command::new(Path::new(&python()).with_file_name("schemathesis"));
    command.env("TASK", task.as_str().unwrap()).env("CANDIDATE", candidate.as_str().unwrap());
    command
        .arg("--config-file")
        .arg(peer("schemathesis.toml"))
        .args(["run", &format!("{}/api/v1/openapi.json", server.url)]);
    succeeds(&server, command.args(["--header", &format!("Authorization: Bearer {TOKEN}")]));
}

#[cfg(feature = "otel")]
#[test]
fn a_model_call_reaches_a_collector_as_a_span_without_its_text() {
    let (sender, received) = std::sync::mpsc::channel();
    let collect = async move |body: axum::body::Bytes| sender.send(body).unwrap();
    let collector = crate::support::loopback::Loopback::serve(
        axum::Router::new().route("/v1/traces", axum::routing::post(collect)),
    );
    let user = User::with_skill(uses_its_tool);
    let mut server = user.serve(&[("OTEL_EXPORTER_OTLP_ENDPOINT", &collector.url)]);
    server.chat("u", "a private lime").json(200);
    assert!(server.stop());
    let sent = String::from_utf8_lossy(&received.try_recv().unwrap()).into_owned();
    assert!(
        ["chat scripted", "gen_ai.usage.output_tokens"].iter().all(|part| sent.contains(part))
            && !sent.contains("private"),
        "{sent}"
    );
}
