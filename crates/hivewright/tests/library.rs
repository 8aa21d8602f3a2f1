//! Every item of the public API, used as a program would use it. A change that needs an edit here breaks the promise in
//! docs/library.md: add to this file, and change nothing in it.
//!
//! It has its own `main`, because the sandbox starts commands through the program's executable.
#![allow(clippy::unwrap_used)]

use std::fmt::Debug;
use std::path::{Path, PathBuf};
use std::process::Command;

use axum::Json;
use hivewright::{
    Analyser, Effect, Error, Evolution, Hive, Outcome, Request, Review, Tool, ToolError, ToolSpec, Workspace,
};
use serde_json::{Value, json};

/// Set in the process that has the test's own environment.
const INSIDE: &str = "HIVEWRIGHT_TEST_LIBRARY";

/// Copies a file in capitals.
struct Shout;

impl Tool for Shout {
    fn spec(&self) -> ToolSpec {
        let parameters = json!({ "type": "object", "properties": { "path": { "type": "string" } } });
        ToolSpec::new("shout", String::from("Copies a file in capitals."), parameters)
    }

    fn effect(&self) -> Effect {
        Effect::Workspace
    }

    async fn call(&self, workspace: &Workspace<'_>, arguments: Value) -> Result<String, ToolError> {
        let path = arguments["path"].as_str().ok_or_else(|| ToolError::new("give a path"))?;
        let bytes: Vec<u8> = workspace.read(path)?;
        workspace.write("loud.txt", bytes.to_ascii_uppercase())?;
        let folder: &Path = workspace.path();
        assert!(folder.join("loud.txt").is_file());
        Ok("copied".into())
    }
}

struct Post;

impl Tool for Post {
    fn spec(&self) -> ToolSpec {
        ToolSpec::new("post", "Sends a letter.", json!({ "type": "object", "properties": {} }))
    }

    fn effect(&self) -> Effect {
        Effect::OutsideWrite
    }

    fn is_risky(&self) -> bool {
        true
    }

    async fn call(&self, _: &Workspace<'_>, _: Value) -> Result<String, ToolError> {
        Ok("sent".into())
    }
}

struct Lists;

impl Analyser for Lists {
    fn review(&self, result: &Review<'_>) -> Vec<String> {
        let skill: &str = result.skill();
        let goal: &str = result.goal();
        let output: &str = result.output();
        let line = |(path, bytes): (&str, &[u8])| {
            format!("{skill}, {goal}: {output} {} bytes to {path}", bytes.len())
        };
        result.files().map(line).collect()
    }
}

/// With tools, it calls the one that the goal's first word names, and answers with the result. With none, it repeats
/// the answer of the last example.
async fn model(Json(request): Json<Value>) -> Json<Value> {
    let last =
        |role: &str| request["messages"].as_array().unwrap().iter().rfind(|message| message["role"] == role);
    let message = match (request["tools"].is_array(), last("tool")) {
        (true, None) => {
            let mut words = last("user").unwrap()["content"].as_str().unwrap().split_whitespace();
            let function =
                json!({ "name": words.next(), "arguments": json!({ "path": words.next() }).to_string() });
            json!({ "role": "assistant", "tool_calls": [{ "id": "1", "type": "function", "function": function }] })
        }
        (_, result) => {
            let said =
                result.or(last("assistant")).map_or(json!("red"), |message| message["content"].clone());
            json!({ "role": "assistant", "content": said })
        }
    };
    let usage = json!({ "prompt_tokens": 11, "completion_tokens": 3, "total_tokens": 14 });
    Json(
        json!({ "model": "scripted", "choices": [{ "index": 0, "message": message, "finish_reason": "stop" }], "usage": usage }),
    )
}

fn skill(name: &str, front_matter: &str) -> PathBuf {
    let folder = PathBuf::from(name);
    std::fs::create_dir(&folder).unwrap();
    let text = format!("---\nname: {name}\ndescription: A test.\n{front_matter}---\nDo it.");
    std::fs::write(folder.join("SKILL.md"), text).unwrap();
    std::fs::write(folder.join("skill.toml"), "work.skip_plan = true").unwrap();
    folder
}

async fn a_tool_makes_a_file_that_is_checked_reviewed_and_delivered(hive: &Hive) -> Result<(), Error> {
    std::fs::write("note.txt", "hello").unwrap();
    let request = Request::new("shout note.txt").skill("clerk").input("note.txt").out("out");
    let task: Outcome = hive.run(request.clone().check("grep HELLO loud.txt")).await?;
    assert!(task.succeeded() && task.error().is_none(), "{task:?}");
    let findings: &[String] = task.findings();
    let deliverables: &[String] = task.deliverables();
    assert_eq!(findings, ["clerk, shout note.txt: copied 5 bytes to loud.txt"]);
    assert!(Path::new(&deliverables[0]).is_absolute());
    assert_eq!(std::fs::read_to_string("out/loud.txt").unwrap(), "HELLO");

    let failed = hive.run(request.check("false")).await?;
    assert!(!failed.succeeded() && failed.error().unwrap().contains("not met"));
    Ok(())
}

async fn a_tools_error_goes_to_the_model(hive: &Hive) -> Result<(), Error> {
    assert!(hive.run(Request::new("shout").skill("clerk")).await?.output().contains("give a path"));
    assert!(
        hive.run(Request::new("shout ../note.txt").skill("clerk")).await?.output().contains("cannot read")
    );
    Ok(())
}

async fn a_risky_call_waits_for_a_person_and_is_resumed(hive: &Hive) -> Result<(), Error> {
    let waiting = hive.run(Request::new("post").skill("clerk")).await?;
    assert!(waiting.awaits_approval() && !waiting.succeeded());
    let command = |arguments: &[&str]| -> Value {
        let output = Command::new(env!("CARGO_BIN_EXE_hivewright")).args(arguments).arg("--json").output();
        serde_json::from_slice(&output.unwrap().stdout).unwrap()
    };
    command(&["approve", command(&["approvals"])[0]["id"].as_str().unwrap(), "--queue"]);
    let resumed: Vec<Outcome> = hive.resume().await?;
    assert_eq!((resumed[0].id(), resumed[0].output()), (waiting.id(), "sent"));
    Ok(())
}

async fn feedback_leads_to_a_proved_version(hive: &Hive) -> Result<(), Error> {
    for n in 0..90 {
        let (fruit, colour) = [("cherry", "red"), ("lime", "green"), ("banana", "yellow")][n % 3];
        let task = hive.run(Request::new(format!("{n} {fruit}")).skill("colour")).await?;
        hive.feedback(task.id(), f64::from(task.output() == colour), Some(colour)).await?;
    }
    let evolution: Evolution = hive.evolve("colour").await?;
    assert!(evolution.passed(), "{}", evolution.summary());
    assert_eq!(hive.promote(&evolution).await?, 2_u32);
    hive.add_skill("colour").await?;
    assert_eq!(hive.run(Request::new("a lime").skill("colour")).await?.output(), "green");
    Ok(())
}

async fn a_mistake_is_an_error_that_names_it(hive: &Hive) {
    let unknown: Error = hive.run(Request::new("Hello.").skill("absent")).await.unwrap_err();
    assert!(unknown.to_string().contains("absent"));
    assert!(hive.feedback("task_0", 1.0, None).await.unwrap_err().to_string().contains("task_0"));
    assert!(hive.feedback("task_0", 5.0, None).await.unwrap_err().to_string().contains("between 0 and 1"));
}

/// The traits that programs may rely on.
const _: () = {
    const fn shared<T: Debug + Send + Sync>() {}
    const fn value<T: Debug + Send + Sync + Clone + 'static>() {}
    const fn error<T: std::error::Error + Send + Sync + 'static>() {}
    const fn word<T: Copy + Eq>(_: [T; 4]) {}
    shared::<(Hive, Workspace<'_>, Review<'_>)>();
    value::<(Request, Outcome, Evolution, ToolSpec, ToolError, Effect)>();
    error::<Error>();
    error::<ToolError>();
    word([Effect::Reads, Effect::Workspace, Effect::OutsideRead, Effect::OutsideWrite]);
};

/// These can be awaited in a spawned task, or in a web server's handler.
const _: fn(&Hive, Request) = |hive, request| {
    fn send(_: impl Send) {}
    send((hive.run(request), hive.resume(), hive.feedback("", 1.0, None)));
};

async fn program() -> Result<(), Error> {
    let hive: Hive = Hive::open().await?.with_tool(Shout).with_tool(Post).with_analyser(Lists);
    hive.add_skill(skill("clerk", "allowed-tools: shout post\n")).await?;
    hive.add_skill(skill("colour", "")).await?;
    a_tool_makes_a_file_that_is_checked_reviewed_and_delivered(&hive).await?;
    a_tools_error_goes_to_the_model(&hive).await?;
    a_risky_call_waits_for_a_person_and_is_resumed(&hive).await?;
    feedback_leads_to_a_proved_version(&hive).await?;
    a_mistake_is_an_error_that_names_it(&hive).await;
    Ok(())
}

fn main() {
    hivewright::sandbox_entry();
    let runtime = tokio::runtime::Runtime::new().unwrap();
    if std::env::var_os(INSIDE).is_some() {
        return runtime.block_on(program()).unwrap();
    }
    let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let url = format!("http://{}/v1", listener.local_addr().unwrap());
    let folder = tempfile::tempdir().unwrap();
    runtime.spawn(axum::serve(listener, axum::Router::new().fallback(model)).into_future());
    let mut inside = Command::new(std::env::current_exe().unwrap());
    inside.current_dir(&folder).env_clear().envs([
        (INSIDE, "1"),
        ("HIVEWRIGHT_HOME", "state"),
        ("HIVEWRIGHT_MODEL", "openai-compatible/scripted"),
        ("HIVEWRIGHT_BASE_URL", &url),
        ("PATH", "/usr/local/bin:/usr/bin:/bin"),
    ]);
    assert!(inside.status().unwrap().success());
    println!("test library ... ok");
}
