//! A user with an empty folder, and the model server that their commands reach.

use std::ffi::OsStr;
use std::path::PathBuf;
use std::process::{Command, Output, Stdio};
use std::sync::{Arc, Mutex};

use axum::Json;
use axum::http::StatusCode;
use axum::response::IntoResponse;
use serde_json::{Value, json};

use super::loopback::Loopback;
use super::script::Reply;

pub(crate) const BINARY: &str = env!("CARGO_BIN_EXE_hivewright");
pub(crate) const FRUITS: [(&str, &str); 3] = [("cherry", "red"), ("lime", "green"), ("banana", "yellow")];
pub(crate) const KEY: &str = "sk-test-4f1c9a7e";
/// The encoder fails on a text with this word.
pub(crate) const UNENCODABLE: &str = "unencodable";

pub(crate) struct User {
    folder: tempfile::TempDir,
    encoder: &'static str,
    requests: Arc<Mutex<Vec<Value>>>,
    model: Loopback,
}

pub(crate) type Script = fn(&Value) -> Reply;

/// Repeats the answer of the last example it is shown.
pub(crate) fn copies_examples(request: &Value) -> Reply {
    let example =
        request["messages"].as_array().unwrap().iter().rfind(|message| message["role"] == "assistant");
    Ok(example.map_or("red", |example| example["content"].as_str().unwrap()).to_owned())
}

pub(crate) fn call(name: &str, arguments: Value) -> Reply {
    Ok(format!("CALL {name} {arguments}"))
}

/// A reply in chunks of a few characters. One that ends in `CUT` breaks off there.
fn streamed(text: &str) -> impl IntoResponse + use<> {
    let pieces =
        |text: &str| text.chars().collect::<Vec<_>>().chunks(4).map(String::from_iter).collect::<Vec<_>>();
    let call = |call: Value| json!({ "tool_calls": [call] });
    let (deltas, reason): (Vec<Value>, _) = match text
        .strip_prefix("CALL ")
        .and_then(|call| call.split_once(' '))
    {
        Some((name, arguments)) => {
            let first = call(
                json!({ "index": 0, "id": "1", "type": "function", "function": { "name": name, "arguments": "" } }),
            );
            let rest = pieces(arguments)
                .into_iter()
                .map(|piece| call(json!({ "index": 0, "function": { "arguments": piece } })));
            ([first].into_iter().chain(rest).collect(), "tool_calls")
        }
        None => (pieces(text).into_iter().map(|piece| json!({ "content": piece })).collect(), "stop"),
    };
    let chunk = |choices: Value, usage: Value| {
        format!(
            "data: {}\n\n",
            json!({ "id": "upstream", "object": "chat.completion.chunk", "choices": choices, "usage": usage })
        )
    };
    let choice = |delta: Value, reason: Option<&str>| {
        chunk(json!([{ "index": 0, "delta": delta, "finish_reason": reason }]), Value::Null)
    };
    let mut body: String =
        [json!({ "role": "assistant" })].into_iter().chain(deltas).map(|delta| choice(delta, None)).collect();
    if !text.ends_with("CUT") {
        body += &choice(json!({}), Some(reason));
        body += &chunk(json!([]), json!({ "prompt_tokens": 11, "completion_tokens": 3, "total_tokens": 14 }));
        body += "data: [DONE]\n\n";
    }
    ([("content-type", "text/event-stream")], body)
}

async fn embeddings(Json(request): Json<Value>) -> (StatusCode, Json<Value>) {
    if request.to_string().contains(UNENCODABLE) {
        return (StatusCode::BAD_GATEWAY, Json(json!({ "error": { "message": "the encoder is down" } })));
    }
    let texts = request["input"].as_array().unwrap().iter();
    let data = texts.map(|text| json!({ "embedding": super::topics::embedding(text.as_str().unwrap()) }));
    (StatusCode::OK, Json(json!({ "data": Value::from_iter(data) })))
}

/// Hears what a [`wav`](super::media::wav) was made with, and bills four seconds.
async fn transcriptions(form: axum::body::Bytes) -> Json<Value> {
    let form = String::from_utf8_lossy(&form);
    assert!(form.contains("filename=\"sound.wav\"") && form.contains("name=\"model\""), "{form}");
    Json(json!({ "text": form.split(['<', '>']).nth(1), "usage": { "type": "duration", "seconds": 4 } }))
}

impl User {
    pub(crate) fn new(script: Script) -> Self {
        let requests = Arc::<Mutex<Vec<Value>>>::default();
        let seen = requests.clone();
        let answer = async move |Json(request): Json<Value>| {
            seen.lock().unwrap().push(request.clone());
            match tokio::task::block_in_place(|| script(&request)) {
                Ok(text) if request["stream"] == true => streamed(&text).into_response(),
                Ok(text) => {
                    let message = match text.strip_prefix("CALL ").and_then(|call| call.split_once(' ')) {
                        Some((name, arguments)) => {
                            let call = json!({ "id": "1", "type": "function", "function": { "name": name, "arguments": arguments } });
                            json!({ "role": "assistant", "tool_calls": [call] })
                        }
                        None => json!({ "role": "assistant", "content": text }),
                    };
                    let choice = json!({ "index": 0, "message": message, "finish_reason": "stop" });
                    let usage = json!({ "prompt_tokens": 11, "completion_tokens": 3, "total_tokens": 14 });
                    Json(json!({ "id": "upstream", "object": "chat.completion", "model": "scripted", "choices": [choice], "usage": usage })).into_response()
                }
                Err((status, message)) => {
                    (StatusCode::from_u16(status).unwrap(), Json(json!({ "error": { "message": message } })))
                        .into_response()
                }
            }
        };
        let routes = axum::Router::new()
            .route("/v1/chat/completions", axum::routing::post(answer))
            .route("/v1/audio/transcriptions", axum::routing::post(transcriptions))
            .route("/v1/embeddings", axum::routing::post(embeddings));
        Self {
            folder: tempfile::tempdir().unwrap(),
            encoder: "none",
            requests,
            model: Loopback::serve(routes),
        }
    }

    pub(crate) fn with_encoder(self, encoder: &'static str) -> Self {
        Self { encoder, ..self }
    }

    /// A user who has the skill `colour`, with 120 cases.
    pub(crate) fn with_skill(script: Script) -> Self {
        let user = Self::new(script);
        user.write("cases.csv", fruit_cases(120));
        user.write("prompt.txt", "Name the colour.\r\n");
        user.ok(&["skill", "new", "colour", "--prompt", "prompt.txt"]);
        user.ok(&["cases", "import", "colour", "cases.csv"]);
        user
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub(crate) fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), content).unwrap();
    }

    pub(crate) fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    /// Writes a skill's folder, with `settings` as its `skill.toml`.
    pub(crate) fn write_skill(&self, name: &str, instructions: &str, settings: impl AsRef<[u8]>) {
        let document = format!("---\nname: {name}\ndescription: A test.\n---\n{instructions}");
        self.write(&format!("{name}/SKILL.md"), document);
        self.write(&format!("{name}/skill.toml"), settings);
    }

    pub(crate) fn model_url(&self) -> String {
        format!("{}/v1", self.model.url)
    }

    pub(crate) fn requests(&self) -> Vec<Value> {
        self.requests.lock().unwrap().clone()
    }

    pub(crate) fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.program(BINARY);
        command.args(arguments);
        command
    }

    /// Any program, in the user's folder and with their variables.
    pub(crate) fn program(&self, name: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(name);
        // With the terminal of whoever runs the tests, it might ask them whether to trust its settings.
        command.stdin(Stdio::null());
        command.current_dir(&self.folder).env_clear().envs([
            ("HIVEWRIGHT_HOME", "state"),
            ("HIVEWRIGHT_MODEL", "openai-compatible/scripted"),
            ("HIVEWRIGHT_BASE_URL", &self.model_url()),
            ("HIVEWRIGHT_API_KEY", KEY),
            ("HIVEWRIGHT_ENCODER", self.encoder),
            ("USER", "tester"),
            ("PATH", "/usr/local/bin:/usr/bin:/bin"),
        ]);
        command
    }

    #[track_caller]
    pub(crate) fn exits(&self, code: i32, arguments: &[&str]) -> Value {
        json_of(code, &self.command(arguments).arg("--json").output().unwrap())
    }

    #[track_caller]
    pub(crate) fn ok(&self, arguments: &[&str]) -> Value {
        self.exits(0, arguments)
    }

    /// Bad input: exit status 2, and an error that contains `cause`.
    #[track_caller]
    pub(crate) fn refused(&self, arguments: &[&str], cause: &str) {
        let error = self.exits(2, arguments)["error"].to_string();
        assert!(error.contains(cause), "{error}");
    }

    pub(crate) fn text(&self, arguments: &[&str]) -> String {
        String::from_utf8(self.command(arguments).output().unwrap().stdout).unwrap()
    }
}

#[track_caller]
pub(crate) fn json_of(code: i32, output: &Output) -> Value {
    assert_eq!(output.status.code(), Some(code), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}

pub(crate) fn sheet(header: &str, rows: impl Iterator<Item = String>) -> String {
    rows.fold(format!("{header}\n"), |sheet, row| sheet + &row + "\n")
}

/// A sheet in which `0 cherry` expects `red`, `1 lime` expects `green`, and so on.
pub(crate) fn fruit_cases(count: usize) -> String {
    sheet("input,expected", (0..count).map(|n| format!("{n} {},{}", FRUITS[n % 3].0, FRUITS[n % 3].1)))
}

/// Those of the test's own variables by which a built-in model is found in the cache, or downloaded.
#[cfg(feature = "local")]
pub(crate) fn download_variables() -> Vec<(String, String)> {
    let is_needed =
        |name: &str| name == "HOME" || ["HF_", "XDG_", "SSL_"].iter().any(|start| name.starts_with(start));
    std::env::vars().filter(|(name, _)| is_needed(name)).collect()
}
