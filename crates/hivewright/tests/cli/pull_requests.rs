//! The script behind the GitHub Action and the GitLab job, in a real repository and against a forge on loopback.

use std::path::Path;
use std::process::Command;
use std::sync::{Arc, Mutex};

use axum::http::{HeaderMap, Method, Uri};
use axum::{Json, Router};
use serde_json::{Value, json};

use crate::support::loopback::Loopback;
use crate::support::programs::succeed;
use crate::support::script::fruit::{names_colours, with_files};
use crate::support::script::text;
use crate::support::user::{BINARY, User};

/// Keeps one pull request's comments, and the method and path of each change to them.
struct Forge {
    server: Loopback,
    changes: Arc<Mutex<Vec<(String, String)>>>,
}

impl Forge {
    fn start() -> Self {
        let changes = Arc::<Mutex<Vec<(String, String)>>>::default();
        let seen = changes.clone();
        let answer = async move |method: Method, uri: Uri, headers: HeaderMap, body: String| {
            assert_eq!(headers["authorization"], "Bearer forge-token");
            let mut seen = seen.lock().unwrap();
            if method != Method::GET {
                let body: Value = serde_json::from_str(&body).unwrap();
                seen.push((format!("{method} {}", uri.path()), text(&body["body"]).to_owned()));
            }
            let own = seen.last().map(|(_, body)| json!({ "id": 8, "body": body }));
            Json(Value::from_iter([json!({ "id": 7, "body": "Looks good." })].into_iter().chain(own)))
        };
        Self { server: Loopback::serve(Router::new().fallback(answer)), changes }
    }

    fn latest(&self) -> (String, String) {
        self.changes.lock().unwrap().last().unwrap().clone()
    }
}

/// A shallow clone of a branch that has made the prompt worse, and the commit that it branched from.
fn repository() -> (User, String) {
    let user = with_files(names_colours, 30);
    let script = "git init -q origin; cd origin; git config user.name t; git config user.email t@example.com
        mkdir prompts; cp ../good.txt prompts/colour.txt; cp ../cases.csv ../hivewright.toml .
        git add .; git commit -qm base; git rev-parse HEAD
        cp ../bad.txt prompts/colour.txt; git commit -qam change; git clone -q --depth 1 \"file://$PWD\" ../clone";
    let base = succeed(Command::new("bash").args(["-ec", script]).current_dir(user.path("")));
    (user, base.trim().to_owned())
}

#[track_caller]
fn run(user: &User, code: i32, variables: &[(&str, &str)], arguments: &str) {
    let output = user
        .program("python3")
        .arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("../../integrations/pull_request.py"))
        .args([
            "prompts/colour.txt",
            "cases.csv",
            &format!("--arguments={arguments}"),
            "--cache",
            "../replies",
            "--hivewright",
        ])
        .arg(BINARY)
        .current_dir(user.path("clone"))
        .env("PATH", std::env::var_os("PATH").unwrap())
        .envs(variables.iter().copied())
        .output()
        .unwrap();
    assert_eq!(output.status.code(), Some(code), "{output:?}");
}

#[test]
fn on_github_a_worse_prompt_fails_the_job_and_each_push_rewrites_one_comment() {
    let (user, base) = repository();
    let forge = Forge::start();
    user.write("event.json", json!({ "pull_request": { "number": 5, "base": { "sha": base } } }).to_string());
    let variables = [
        ("GITHUB_EVENT_PATH", "../event.json"),
        ("GITHUB_OUTPUT", "../outputs"),
        ("GITHUB_STEP_SUMMARY", "../summary"),
        ("GITHUB_API_URL", &forge.server.url),
        ("GITHUB_REPOSITORY", "acme/shop"),
        ("GITHUB_TOKEN", "forge-token"),
    ];
    run(&user, 3, &variables, "");
    let (change, comment) = forge.latest();
    assert_eq!(change, "POST /repos/acme/shop/issues/5/comments");
    assert!(comment.contains("**Worse") && comment.ends_with(&user.read("summary")), "{comment}");
    assert!(comment.contains("### base:prompts/colour.txt → ./prompts/colour.txt with"), "{comment}");

    user.write("clone/prompts/colour.txt", user.read("good.txt"));
    run(&user, 0, &variables, "--strict --input 'input'");
    assert_eq!(forge.latest().0, "PATCH /repos/acme/shop/issues/comments/8");
    assert_eq!(
        (user.read("outputs"), user.requests().len()),
        ("outcome=worse\noutcome=no_worse\n".into(), 60)
    );
    run(&user, 2, &variables, "--expected colour");
    assert!(forge.latest().1.contains("no verdict"));
}

#[test]
fn on_gitlab_the_report_becomes_a_note_of_the_merge_request() {
    let (user, base) = repository();
    let forge = Forge::start();
    let variables = [
        ("CI_API_V4_URL", &*forge.server.url),
        ("CI_MERGE_REQUEST_PROJECT_ID", "3"),
        ("CI_MERGE_REQUEST_IID", "5"),
        ("CI_MERGE_REQUEST_DIFF_BASE_SHA", &base),
        ("GITLAB_TOKEN", "forge-token"),
    ];
    for change in ["POST /projects/3/merge_requests/5/notes", "PUT /projects/3/merge_requests/5/notes/8"] {
        run(&user, 3, &variables, "");
        assert_eq!(forge.latest().0, change);
    }
}
