//! Declaring runbooks, and what reaches their steps.

use axum::http::{HeaderMap, StatusCode, Uri};

use crate::*;

#[tokio::test]
async fn settings_that_make_no_sense_are_refused_by_name() {
    let rig = Rig::new("").await;
    for (settings, cause) in [
        ("runbooks.a = { risk = 'low', run.command = ['echo', '{{pod}}'] }", "{{pod}} is not among"),
        ("runbooks.a = { risk = 'low', parameters.p = 'name', run.command = ['{{p}}'] }", "program"),
        ("runbooks.a = { risk = 'low', parameters.p = 'text', run.command = ['true'] }", "type"),
        (
            "runbooks.a = { risk = 'low', parameters.p = 'name', run.http = { method = 'GET', url = 'http://{{p}}/' } }",
            "HOST",
        ),
        ("use_runbooks = ['reboot']", "ci-rerun"),
        ("workflows.a.cron = 'nightly'", "not a cron schedule"),
        ("workflows.a = { cron = '@daily', time_zone = 'Berlin' }", "not a time zone"),
        ("maintenance = [{ workflows = 'a' }]", "until"),
        ("memory_mb = 1", "memory_mb"),
    ] {
        let error = rig.another(settings).err().unwrap().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[tokio::test]
async fn a_label_that_is_not_of_its_type_never_reaches_a_step() {
    let rig =
        Rig::new("runbooks.a = { risk = 'low', parameters.p = 'path', run.command = ['echo', '{{p}}'] }")
            .await;
    for (run, value) in
        ["--all", "a b", "a;b", "a/../b", "a?b", "a\"b", "", "team/app"].into_iter().enumerate()
    {
        rig.wait(1);
        rig.send(labelled(rig.event("load", run, State::Failed), &[("p", value)])).await;
        assert_eq!(rig.plan("a", &rig.open().await[0]).await.is_ok(), value == "team/app", "{value}");
    }
}

#[tokio::test]
async fn a_command_gets_only_the_variables_that_are_named_and_their_values_are_not_stored() {
    let command = "['sh', '-c', 'echo \"$CARGO_PKG_NAME/$CARGO_PKG_VERSION\" | tee DIR/log']";
    let rig = Rig::new(&format!("mode = 'automatic'\nrunbooks.a = {{ risk = 'low', env = ['CARGO_PKG_NAME'], run.command = {command} }}")).await;
    rig.tell("load", 1, State::Failed).await;
    assert!(rig.action_run().await.log.last().unwrap().text.ends_with("[redacted]/"));
    assert_eq!(rig.log(), "hivewright-supervisor/\n");
}

#[tokio::test]
async fn the_shipped_ci_rerun_makes_githubs_calls_and_is_checked_by_the_next_event() {
    let calls = Arc::<Mutex<Vec<String>>>::default();
    let seen = calls.clone();
    let github = async move |method: axum::http::Method, uri: Uri, headers: HeaderMap| {
        seen.lock().unwrap().push(format!("{method} {uri} {}", headers["authorization"].to_str().unwrap()));
        StatusCode::CREATED
    };
    let url = serve(axum::Router::new().fallback(github)).await;
    let runbook = include_str!("../../runbooks/ci-rerun.toml").replace("https://api.github.com", &url);
    let runbook = runbook.replace("GITHUB_TOKEN", "CARGO_PKG_NAME").replace("\n[", "\n[runbooks.rerun.");
    let rig = Rig::new(&format!("mode = 'automatic'\n[runbooks.rerun]\n{runbook}")).await;
    let hook = |attempt: u32, conclusion: &str| {
        let run =
            serde_json::json!({ "id": 7, "name": "CI", "run_attempt": attempt, "conclusion": conclusion });
        serde_json::json!({ "repository": { "full_name": "team/app" }, "workflow_run": run }).to_string()
    };
    rig.receive("github", hook(1, "failure").as_bytes()).await.unwrap();
    assert_eq!(rig.action_run().await.phase, Phase::Checking);
    let run = "/repos/team/app/actions/runs/7";
    let token = "Bearer hivewright-supervisor";
    assert_eq!(
        *calls.lock().unwrap(),
        [format!("GET {run} {token}"), format!("POST {run}/rerun-failed-jobs {token}")]
    );
    rig.wait(5);
    rig.receive("github", hook(2, "success").as_bytes()).await.unwrap();
    assert_eq!(rig.action_run().await.phase, Phase::Succeeded);
}

#[tokio::test]
async fn the_shipped_kubernetes_runbooks_fit_only_a_deployments_pods_in_the_watched_cluster() {
    let rig = Rig::new("use_runbooks = ['ci-rerun', 'pod-restart', 'rollout-undo']\nkubernetes = [{ kubeconfig = 'DIR/config' }]").await;
    let owned = [("namespace", "shop"), ("pod", "web-1"), ("deployment", "web")];
    for (name, reason, labels) in
        [("a", "OOMKilled", &owned[..]), ("b", "CrashLoopBackOff", &owned), ("c", "OOMKilled", &owned[..2])]
    {
        let event =
            Event { source: "kubernetes".into(), reason: reason.into(), ..rig.event(name, 1, State::Failed) };
        rig.send(labelled(event, labels)).await;
    }
    let open = rig.open().await;
    let chosen: Vec<_> =
        open.iter().map(|one| one.recommendation.as_ref().unwrap().runbook.as_deref()).collect();
    assert_eq!(chosen, [Some("pod-restart"), Some("rollout-undo"), None]);
    let (plan, _) = rig.plan("pod-restart", &open[0]).await.unwrap();
    assert_eq!(plan.run.to_string(), "kubectl --context= --namespace=shop delete pod web-1");
    assert_eq!(plan.kubeconfig, Some(rig.folder.path().join("config")));
}

/// What reaches a pipe that a step's background process writes to, until that process is gone.
async fn written_in_the_background(background: &str, rest: &str, timeout: u32) -> (Phase, String) {
    let command = format!("['sh', '-c', '({background}) > DIR/pipe 2>&1 & {rest}']");
    let rig = Rig::new(&format!("mode = 'automatic'\nrunbooks.a = {{ risk = 'low', timeout_seconds = {timeout}, run.command = {command} }}")).await;
    let pipe = rig.folder.path().join("pipe");
    let (sender, written) = tokio::sync::oneshot::channel();
    assert!(std::process::Command::new("mkfifo").arg(&pipe).status().unwrap().success());
    std::thread::spawn(move || sender.send(std::fs::read_to_string(pipe).unwrap()));
    rig.tell("load", 1, State::Failed).await;
    let phase = rig.action_run().await.phase;
    (phase, tokio::time::timeout(std::time::Duration::from_secs(120), written).await.unwrap().unwrap())
}

#[tokio::test]
async fn a_timeout_ends_what_the_command_started_even_if_that_ignores_sigterm() {
    let ended =
        written_in_the_background("trap \"\" TERM; echo began; sleep 60; echo survived", "wait", 3).await;
    assert_eq!(ended, (Phase::OutcomeUnknown, "began\n".to_owned()));
}

#[tokio::test]
async fn a_command_that_ends_by_itself_may_leave_a_service_running() {
    let ended = written_in_the_background("sleep 2; echo survived", "true", 60).await;
    assert_eq!(ended, (Phase::Checking, "survived\n".to_owned()));
}
