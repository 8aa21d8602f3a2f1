//! One `serve` or `worker` process, and requests to it.

use std::fs::File;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::Mutex;
use std::time::Duration;

use serde_json::Value;

use crate::RUNTIME;
use crate::support::programs::succeed;
use crate::support::wait::wait_for;

const TOKEN: &str = "test-admin-token";

/// It is killed when this is dropped.
pub(crate) struct Node {
    pub(crate) name: String,
    process: Mutex<(Command, Option<Child>)>,
    log: PathBuf,
    /// Where it listens, while it is a server that should be sent requests.
    url: Mutex<Option<String>>,
    http: reqwest::Client,
}

impl Node {
    pub(crate) fn new(name: &str, mut command: Command, log: PathBuf) -> Self {
        let errors = File::options().create(true).append(true).open(&log).unwrap();
        command.env("HIVEWRIGHT_TOKEN", TOKEN).stdout(Stdio::null()).stderr(errors);
        let http = reqwest::Client::builder().no_proxy().timeout(Duration::from_secs(90)).build().unwrap();
        let node = Self { name: name.into(), process: (command, None).into(), log, url: None.into(), http };
        node.start();
        node
    }

    pub(crate) fn log(&self) -> String {
        String::from_utf8_lossy(&std::fs::read(&self.log).unwrap()).into_owned()
    }

    pub(crate) fn start(&self) {
        let before = self.log().len();
        let mut process = self.process.lock().unwrap();
        process.1 = Some(process.0.spawn().unwrap());
        let is_server = process.0.get_args().any(|argument| argument == "serve");
        drop(process);
        if is_server {
            let url = wait_for("a server to listen", || {
                assert!(self.is_alive(), "{} did not start", self.name);
                Some(self.log()[before..].split_once("Listening on ")?.1.split_once('\n')?.0.to_owned())
            });
            *self.url.lock().unwrap() = Some(url);
        }
    }

    pub(crate) fn is_alive(&self) -> bool {
        self.process.lock().unwrap().1.as_mut().is_some_and(|child| child.try_wait().unwrap().is_none())
    }

    /// Waits for the process to end by itself.
    pub(crate) fn exit_code(&self) -> Option<i32> {
        let ended = || self.process.lock().unwrap().1.as_mut().unwrap().try_wait().unwrap();
        wait_for("a process to end", ended).code()
    }

    pub(crate) fn pid(&self) -> String {
        self.process.lock().unwrap().1.as_ref().unwrap().id().to_string()
    }

    /// SIGKILL.
    pub(crate) fn kill(&self) {
        *self.url.lock().unwrap() = None;
        if let Some(mut child) = self.process.lock().unwrap().1.take() {
            drop(child.kill().and_then(|()| child.wait()));
        }
    }

    pub(crate) fn signal(&self, name: &str) {
        succeed(Command::new("sh").args(["-c", &format!("kill -{name} {}", self.pid())]));
    }

    /// Keeps the process stopped while `meanwhile` runs. Requests that it has go on waiting, and it is sent no more.
    pub(crate) fn paused<T>(&self, meanwhile: impl FnOnce() -> T) -> T {
        self.signal("STOP");
        let url = self.url.lock().unwrap().take();
        let outcome = meanwhile();
        self.signal("CONT");
        *self.url.lock().unwrap() = url;
        outcome
    }

    /// A POST of `body`, or a GET without one. Gives the status and the reply, if all of it came.
    pub(crate) fn ask(&self, path: &str, body: Option<&Value>) -> Option<(u16, String)> {
        self.ask_as(TOKEN, path, body)
    }

    pub(crate) fn ask_as(&self, token: &str, path: &str, body: Option<&Value>) -> Option<(u16, String)> {
        let url = format!("{}{path}", self.url.lock().unwrap().as_ref()?);
        let request = body.map_or_else(|| self.http.get(&url), |body| self.http.post(&url).json(body));
        RUNTIME.block_on(async {
            let response = request.bearer_auth(token).send().await.ok()?;
            Some((response.status().as_u16(), response.text().await.ok()?))
        })
    }

    #[track_caller]
    fn demand(&self, path: &str, body: Option<&Value>) -> Value {
        let (status, reply) = self.ask(path, body).unwrap();
        assert!((200..300).contains(&status), "{path}: {status} {reply}");
        serde_json::from_str(&reply).unwrap()
    }

    #[track_caller]
    pub(crate) fn get(&self, path: &str) -> Value {
        self.demand(path, None)
    }

    #[track_caller]
    pub(crate) fn post(&self, path: &str, body: Value) -> Value {
        self.demand(path, Some(&body))
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            let log = self.log();
            let last: Vec<_> = log
                .lines()
                .rev()
                .filter(|line| line.starts_with("warning") || line.starts_with("error"))
                .take(20)
                .collect();
            eprintln!("The log of {}, from its end:\n{}\n", self.name, last.join("\n"));
        }
    }
}
