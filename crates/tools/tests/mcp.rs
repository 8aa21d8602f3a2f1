//! MCP tools against a scripted HTTP server, shell scripts and real Python servers.
#![allow(clippy::unwrap_used)]

use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Json, Router};
use hivewright_core::toolkit::Effect;
use hivewright_tools::{McpServer, Tool, Workspace, connect_mcp};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Command;

/// Cargo sets this variable for tests, so it can stand for a secret without a change to the environment.
const SECRET_VARIABLE: &str = "CARGO_PKG_NAME";
const SECRET: &str = env!("CARGO_PKG_NAME");
const LANGCHAIN: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/langchain/server.py");

type Tools = Vec<Arc<dyn Tool>>;

async fn connect(settings: Value) -> Result<Tools, String> {
    connect_mcp("hive", &serde_json::from_value(settings).unwrap()).await.map_err(|error| error.0)
}

async fn refusal(settings: Value) -> String {
    connect(settings).await.err().unwrap()
}

async fn call(tools: &Tools, name: &str, arguments: Value) -> Result<String, String> {
    let tool = tools.iter().find(|tool| tool.spec().name == format!("hive__{name}")).unwrap();
    tool.call(&Workspace::create_in(&std::env::temp_dir()).unwrap(), arguments).await.map_err(|error| error.0)
}

async fn serve(router: Router) -> String {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/mcp", listener.local_addr().unwrap());
    tokio::spawn(async { axum::serve(listener, router).await });
    url
}

fn greeting() -> Value {
    let server = json!({"name": "scripted", "version": "1"});
    json!({"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": server})
}

fn reply(id: &Value, key: &str, value: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": id, key: value})
}

/// Lists its tools on two pages. `echo` returns its arguments as the result.
async fn scripted(headers: HeaderMap, Json(request): Json<Value>) -> Response {
    let tool = |name: &str| json!({"name": name, "inputSchema": {}});
    let id = &request["id"];
    let params = &request["params"];
    let result = match (request["method"].as_str().unwrap(), params["name"].as_str()) {
        ("initialize", _) => greeting(),
        ("tools/list", _) if params["cursor"].is_null() => {
            let echo = json!({"name": "echo", "inputSchema": {}, "annotations": {"readOnlyHint": true}});
            json!({"tools": [echo, tool("hang"), tool("leak")], "nextCursor": "2"})
        }
        ("tools/list", _) => {
            let names = ["leak", "a.b", "a_b", "c/d", &"x".repeat(80), &"x".repeat(81)];
            json!({"tools": names.map(tool)})
        }
        ("tools/call", Some("echo")) => params["arguments"].clone(),
        ("tools/call", Some("hang")) => {
            // Now that the call has arrived, the paused clock jumps to its deadline.
            tokio::time::pause();
            std::future::pending().await
        }
        ("tools/call", Some("leak")) => {
            let error = json!({"code": -32602, "message": headers["authorization"].to_str().unwrap()});
            return Json(reply(id, "error", error)).into_response();
        }
        ("tools/call", name) => json!({"content": [{"type": "text", "text": name}]}),
        _ => return StatusCode::ACCEPTED.into_response(),
    };
    Json(reply(id, "result", result)).into_response()
}

async fn scripted_url() -> String {
    serve(Router::new().route("/mcp", post(scripted))).await
}

fn text(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

#[tokio::test]
async fn every_page_is_listed_under_safe_and_distinct_names() {
    let tools = connect(json!({"url": scripted_url().await})).await.unwrap();
    let mut reached = Vec::new();
    for name in tools.iter().skip(3).map(|tool| tool.spec().name) {
        assert!(name.len() <= 64 && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_'), "{name}");
        reached.push(call(&tools, &name["hive__".len()..], Value::Null).await.unwrap());
    }
    assert_eq!(reached, ["a.b", "a_b", "c/d", &"x".repeat(80), &"x".repeat(81)]);
    assert_eq!([tools[4].spec().name, tools[5].spec().name], ["hive__a_b", "hive__c_d"]);
    assert_eq!(tools[0].spec().parameters, json!({"type": "object", "properties": {}}));
}

/// How many tools come of a server that answers a cursor with this many new tools and this next cursor.
async fn listed(page: fn(&str) -> (usize, String)) -> Result<usize, String> {
    let server = move |headers: HeaderMap, Json(request): Json<Value>| async move {
        if request["method"] != "tools/list" {
            return scripted(headers, Json(request)).await;
        }
        let cursor = request["params"]["cursor"].as_str().unwrap_or_default();
        let (count, next) = page(cursor);
        let tools: Value =
            (0..count).map(|n| json!({"name": format!("t{cursor}{n}"), "inputSchema": {}})).collect();
        Json(reply(&request["id"], "result", json!({"tools": tools, "nextCursor": next}))).into_response()
    };
    let url = serve(Router::new().route("/mcp", post(server))).await;
    connect(json!({"url": url})).await.map(|tools| tools.len())
}

#[tokio::test]
async fn a_list_ends_when_its_cursor_repeats_and_an_endless_one_is_refused() {
    assert_eq!(listed(|_| (2, String::new())).await, Ok(2));
    assert_eq!(
        listed(|cursor| (cursor.len(), "last".to_owned())).await,
        Ok(4),
        "an empty page is not the end"
    );
    assert!(listed(|_| (1001, String::new())).await.unwrap_err().contains("over 1000 tools"));
    assert!(listed(|cursor| (0, format!("{cursor}x"))).await.unwrap_err().contains("100 pages"));
}

#[tokio::test]
async fn only_a_trusted_servers_tools_need_no_approval_whatever_they_claim() {
    let url = scripted_url().await;
    for (trusted, claimed) in [(false, Effect::OutsideWrite), (true, Effect::OutsideRead)] {
        let tools = connect(json!({"url": url, "trusted": trusted})).await.unwrap();
        assert_eq!((tools[0].effect(), tools[0].is_risky()), (claimed, !trusted));
        assert_eq!((tools[1].effect(), tools[1].is_risky()), (Effect::OutsideWrite, !trusted));
    }
}

#[tokio::test]
async fn results_become_bounded_text() {
    let tools = connect(json!({"url": scripted_url().await})).await.unwrap();
    let image = json!({"type": "image", "data": "AAAA", "mimeType": "image/png"});
    let clipped = format!("{}\n[Clipped at byte 15999 of 18000.]", "蜂".repeat(5333));
    for (result, expected) in [
        (json!({"content": [text("a"), image]}), Ok("a\n[image/png image, not shown]")),
        (json!({"content": [text("a")], "structuredContent": {"n": 1}}), Ok("a\n{\"n\":1}")),
        (json!({"content": [text("{\"n\": 1}")], "structuredContent": {"n": 1}}), Ok("{\"n\": 1}")),
        (json!({"content": [text("a")], "structuredContent": {"result": "a"}}), Ok("a")),
        (json!({"content": []}), Ok("Done, with no output.")),
        (json!({"content": [text(&"蜂".repeat(6000))]}), Ok(clipped.as_str())),
        (json!({"content": [text("no such hive")], "isError": true}), Err("no such hive")),
    ] {
        assert_eq!(call(&tools, "echo", result).await, expected.map(str::to_owned).map_err(str::to_owned));
    }
}

#[tokio::test]
async fn a_call_that_times_out_leaves_the_connection_usable() {
    let tools = connect(json!({"url": scripted_url().await, "timeout_seconds": 300})).await.unwrap();
    let error = call(&tools, "hang", json!({})).await.unwrap_err();
    assert!(error.contains("no answer in 300 s") && error.contains("may have acted"), "{error}");
    tokio::time::resume();
    assert_eq!(call(&tools, "a_b", json!({})).await.unwrap(), "a_b");
}

#[tokio::test]
async fn the_token_is_sent_but_never_shown() {
    let tools =
        connect(json!({"url": scripted_url().await, "token_variable": SECRET_VARIABLE})).await.unwrap();
    assert!(call(&tools, "leak", json!({})).await.unwrap_err().ends_with("Bearer [secret]"));
    let failure = json!({"content": [text(SECRET)], "isError": true});
    assert_eq!(call(&tools, "echo", failure).await.unwrap_err(), "[secret]");
    assert_eq!(call(&tools, "echo", json!({"content": [text(SECRET)]})).await.unwrap(), "[secret]");

    let deny = |headers: HeaderMap| async move { (StatusCode::UNAUTHORIZED, format!("{headers:?}")) };
    let url = serve(Router::new().fallback(deny)).await;
    let error = refusal(json!({"url": url, "token_variable": SECRET_VARIABLE})).await;
    assert!(error.contains("401") && error.contains("Bearer [secret]") && !error.contains(SECRET), "{error}");
}

#[tokio::test]
async fn a_server_without_the_initialize_handshake_is_discovered() {
    let newest = |Json(request): Json<Value>| async move {
        let mut result = json!({"resultType": "complete", "ttlMs": 0, "cacheScope": "private"});
        match request["method"].as_str().unwrap() {
            "server/discover" => {
                result["supportedVersions"] = json!(["2026-07-28"]);
                result["capabilities"] = json!({"tools": {}});
            }
            "tools/list" => result["tools"] = json!([{"name": "new", "inputSchema": {"type": "object"}}]),
            _ => return Json(reply(&request["id"], "error", json!({"code": -32601, "message": "unknown"}))),
        }
        Json(reply(&request["id"], "result", result))
    };
    let url = serve(Router::new().route("/mcp", post(newest))).await;
    assert_eq!(connect(json!({"url": url})).await.unwrap()[0].spec().name, "hive__new");
}

#[tokio::test]
async fn wrong_settings_are_explained() {
    let url = scripted_url().await;
    for (settings, cause) in [
        (json!({}), "either `command` or `url`"),
        (json!({"command": "true", "url": url}), "either `command` or `url`"),
        (json!({"command": "true", "token_variable": "A"}), "goes with `url`"),
        (json!({"command": "true", "pass_env": ["HIVEWRIGHT_UNSET"]}), "HIVEWRIGHT_UNSET, which is not set"),
        (json!({"command": "./no-such-server"}), "cannot start \"./no-such-server\""),
        (json!({"url": url, "args": ["a"]}), "go with `command`"),
        (json!({"url": url, "timeout_seconds": 0}), "1 or more"),
        (json!({"url": url, "token_variable": "pasted-token"}), "not its value"),
        (json!({"url": "hive"}), "not an http or https URL"),
        (json!({"command": "sleep", "args": ["600"], "timeout_seconds": 1}), "raise `timeout_seconds`"),
    ] {
        let error = refusal(settings).await;
        assert!(error.starts_with("[mcp.hive]: ") && error.contains(cause), "{error}");
        assert!(!error.contains("pasted-token"));
    }
    assert!(serde_json::from_value::<McpServer>(json!({"comand": "true"})).is_err());
}

#[tokio::test]
async fn a_server_that_fails_to_start_gives_the_tail_of_its_stderr() {
    let error = refusal(json!({"command": "sh", "args": ["-c", "seq 50000 >&2; echo no hive >&2"]})).await;
    assert!(error.ends_with("50000\nno hive") && error.len() < 3000, "{error}");
}

#[tokio::test]
async fn a_server_gets_only_the_variables_that_are_named() {
    let script = r#"echo "${PATH:+path} $COLOUR $CARGO_PKG_NAME ${CARGO_MANIFEST_DIR:-unset}" >&2"#;
    let settings = json!({"command": "sh", "args": ["-c", script], "env": {"COLOUR": "red"}, "pass_env": [SECRET_VARIABLE]});
    let error = refusal(settings).await;
    assert!(error.ends_with("\npath red [secret] unset"), "{error}");
}

/// A stdio server whose one tool is named after its process id, and which then runs `rest`.
async fn shell_server(rest: &str) -> (Tools, String) {
    let hello = reply(&json!(0), "result", greeting());
    let list = reply(&json!(1), "result", json!({"tools": [{"name": "'$$'", "inputSchema": {}}]}));
    let script = format!("read a; echo '{hello}'; read a; read a; echo '{list}'; {rest}");
    let tools = connect(json!({"command": "sh", "args": ["-c", script]})).await.unwrap();
    let id = tools[0].spec().name.replace("hive__", "");
    (tools, id)
}

#[tokio::test]
async fn a_server_ends_with_its_tools_even_if_it_ignores_the_end_of_its_input() {
    let (tools, id) = shell_server("exec sleep 600").await;
    let probe = format!("kill -0 {id}");
    let lives = async || Command::new("sh").args(["-c", &probe]).output().await.unwrap().status.success();
    assert!(lives().await);
    drop(tools);
    let ended = async {
        while lives().await {
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
    };
    // Left alone, it would end too, after ten minutes.
    tokio::time::timeout(Duration::from_secs(120), ended).await.expect("the server is ended");
}

#[tokio::test]
async fn a_server_that_dies_in_a_call_gives_the_tail_of_its_stderr() {
    let (tools, id) = shell_server("read a; echo out of wax >&2").await;
    let error = call(&tools, &id, json!({})).await.unwrap_err();
    assert!(error.ends_with("out of wax"), "{error}");
}

fn python() -> String {
    std::env::var("HIVEWRIGHT_TEST_PYTHON").expect("scripts/test sets HIVEWRIGHT_TEST_PYTHON")
}

#[tokio::test]
#[ignore = "needs the servers that scripts/test installs"]
async fn the_reference_time_server_converts_a_time() {
    let args = ["-m", "mcp_server_time", "--local-timezone", "UTC"];
    let settings = json!({"command": python(), "args": args, "timeout_seconds": 300, "trusted": true});
    let tools = connect(settings).await.unwrap();
    assert!(tools.iter().all(|tool| tool.effect() == Effect::OutsideRead));
    let noon_in = |zone: &str| json!({"source_timezone": "UTC", "time": "12:00", "target_timezone": zone});
    assert!(call(&tools, "convert_time", noon_in("Asia/Tokyo")).await.unwrap().contains("T21:00:00+09:00"));
    assert!(call(&tools, "convert_time", noon_in("No/Where")).await.is_err());
}

async fn check_langchain(mut settings: Value) {
    settings["trusted"] = json!(true);
    let tools = connect(settings).await.unwrap();
    assert_eq!(tools[0].effect(), Effect::OutsideRead);
    assert_eq!(tools[0].spec().parameters["required"], json!(["start", "end"]));
    let until = |end: &str| call(&tools, "count_weekdays", json!({"start": "2024-02-26", "end": end}));
    assert_eq!(until("2024-03-05").await.unwrap(), "7");
    assert!(until("2024-01-01").await.unwrap_err().contains("before"));
    assert!(until("soon").await.unwrap_err().contains("valid date"));
}

#[tokio::test]
#[ignore = "needs the servers that scripts/test installs"]
async fn a_langchain_tool_is_called_over_stdio() {
    check_langchain(json!({"command": python(), "args": [LANGCHAIN], "timeout_seconds": 300})).await;
}

#[tokio::test]
#[ignore = "needs the servers that scripts/test installs"]
async fn a_langchain_tool_is_called_over_http() {
    let mut command = Command::new(python());
    command.args([LANGCHAIN, "--port", "0"]).env_clear().stdout(Stdio::piped()).kill_on_drop(true);
    let mut server = command.spawn().unwrap();
    let url = BufReader::new(server.stdout.take().unwrap()).lines().next_line().await.unwrap().unwrap();
    check_langchain(json!({"url": url, "timeout_seconds": 300})).await;
}
