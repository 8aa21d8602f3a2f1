//! A running server, and requests to it.

use std::process::{Child, Stdio};

use reqwest::header::HeaderMap;
use serde_json::{Value, json};

use crate::support::script::text;
use crate::support::user::User;
use crate::support::wait::eventually;

pub(crate) const TOKEN: &str = "test-admin-token";
/// Variables that give a canary half of the traffic.
pub(crate) const HALF: [(&str, &str); 1] = [("APP_CANARY_SLICE_RATIO", "0.5")];

/// A running server, which is killed when this is dropped.
pub(crate) struct Server<'a> {
    pub(crate) user: &'a User,
    pub(crate) url: String,
    child: Child,
    http: reqwest::Client,
    runtime: tokio::runtime::Runtime,
}

pub(crate) struct Response {
    pub(crate) status: u16,
    pub(crate) headers: HeaderMap,
    pub(crate) bytes: Vec<u8>,
}

impl Response {
    pub(crate) fn text(&self) -> &str {
        std::str::from_utf8(&self.bytes).unwrap()
    }

    /// The body of a reply that must have this status.
    #[track_caller]
    pub(crate) fn json(&self, status: u16) -> Value {
        assert_eq!(self.status, status, "{}", self.text());
        serde_json::from_slice(&self.bytes).unwrap()
    }

    /// The value of each line of server-sent events that has this field.
    pub(crate) fn fields(&self, name: &str) -> Vec<&str> {
        self.text().lines().filter_map(|line| line.strip_prefix(name)?.strip_prefix(": ")).collect()
    }
}

impl User {
    pub(crate) fn serve(&self, variables: &[(&str, &str)]) -> Server<'_> {
        let mut command = self.command(&["serve", "--listen", "127.0.0.1:0"]);
        command.env("HIVEWRIGHT_TOKEN", TOKEN).envs(variables.iter().copied());
        let child = command
            .stdout(Stdio::null())
            .stderr(std::fs::File::create(self.path("log")).unwrap())
            .spawn()
            .unwrap();
        let http = reqwest::Client::builder()
            .no_proxy()
            .redirect(reqwest::redirect::Policy::none())
            .build()
            .unwrap();
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let mut server = Server { user: self, url: String::new(), child, http, runtime };
        server.url = eventually(|| {
            assert!(server.child.try_wait().unwrap().is_none(), "{}", self.read("log"));
            Some(self.read("log").split_once("Listening on ")?.1.split_once('\n')?.0.to_owned())
        });
        server.get("/health");
        server
    }
}

impl Server<'_> {
    /// A request with these headers and no others.
    pub(crate) fn send(
        &self,
        method: &str,
        path: &str,
        headers: &[(&str, &str)],
        body: impl Into<reqwest::Body>,
    ) -> Response {
        let request = self.http.request(method.parse().unwrap(), format!("{}{path}", self.url)).body(body);
        let request =
            headers.iter().fold(request, |request, (name, value)| request.header(*name, value.as_bytes()));
        self.runtime.block_on(async {
            let response = request.send().await.unwrap();
            let status = response.status().as_u16();
            let headers = response.headers().clone();
            Response { status, headers, bytes: response.bytes().await.unwrap().into() }
        })
    }

    pub(crate) fn ask(
        &self,
        token: &str,
        method: &str,
        path: &str,
        body: impl Into<reqwest::Body>,
    ) -> Response {
        self.send(method, path, &[("authorization", &format!("Bearer {token}"))], body)
    }

    #[track_caller]
    pub(crate) fn get(&self, path: &str) -> Value {
        self.ask(TOKEN, "GET", path, "").json(200)
    }

    pub(crate) fn post(&self, path: &str, body: Value) -> Response {
        self.ask(TOKEN, "POST", path, body.to_string())
    }

    /// Asks the skill `colour`.
    pub(crate) fn chat(&self, user: &str, message: &str) -> Response {
        self.post("/v1/chat/completions", json!({ "model": "skill/colour", "user": user, "messages": [{ "role": "user", "content": message }] }))
    }

    #[track_caller]
    pub(crate) fn task(&self, id: &Value) -> Value {
        self.get(&format!("/api/v1/tasks/{}", text(id)))
    }

    /// The task, once it has this status.
    #[track_caller]
    pub(crate) fn task_when(&self, id: &Value, status: &str) -> Value {
        eventually(|| Some(self.task(id)).filter(|task| task["status"] == status))
    }

    pub(crate) fn id(&self) -> u32 {
        self.child.id()
    }

    /// Sends SIGTERM, and returns whether it then ended well.
    pub(crate) fn stop(&mut self) -> bool {
        std::process::Command::new("kill").arg(self.id().to_string()).status().unwrap();
        self.child.wait().unwrap().success()
    }
}

impl Drop for Server<'_> {
    fn drop(&mut self) {
        drop(self.child.kill().and_then(|()| self.child.wait()));
        if std::thread::panicking() {
            eprintln!("{}", self.user.read("log"));
        }
    }
}
