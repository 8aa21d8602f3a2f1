//! Incidents of what has ceased to exist.

use std::time::Duration;

use hivewright_supervisor::CancellationToken;
use serde_json::{Value, json};

use crate::*;

async fn fail(rig: &Rig, source: &str, repository: &str, branch: &str) {
    let event = Event::new(source, format!("{repository}/{source}@{branch}"), "1", rig.now(), State::Failed);
    rig.send(labelled(event, &[("repository", repository), ("branch", branch)])).await;
}

async fn troubled(rig: &Rig) -> Vec<String> {
    rig.open().await.into_iter().map(|incident| incident.workflow).collect()
}

fn github(mut hook: Value) -> String {
    hook["repository"] = json!({ "full_name": "team/app" });
    hook.to_string()
}

#[tokio::test]
async fn deleting_a_branch_resolves_its_incidents_and_no_others() {
    let deleted = github(json!({ "ref": "fix/a", "ref_type": "branch" }));
    let zeros = "0".repeat(40);
    let project = json!({ "path_with_namespace": "team/app" });
    for (format, hook) in [
        (
            "github",
            format!("payload={}", String::from_iter(form_urlencoded::byte_serialize(deleted.as_bytes()))),
        ),
        ("github", deleted),
        ("github", github(json!({ "ref": "refs/heads/fix/a", "after": zeros }))),
        (
            "gitlab",
            json!({ "object_kind": "push", "ref": "refs/heads/fix/a", "after": zeros, "project": project })
                .to_string(),
        ),
    ] {
        let rig = Rig::new("").await;
        for (repository, branch) in [("team/app", "fix/a"), ("team/app", "main"), ("team/web", "fix/a")] {
            fail(&rig, format, repository, branch).await;
        }
        for _ in 0..2 {
            rig.receive(format, hook.as_bytes()).await.unwrap();
        }
        assert_eq!(
            troubled(&rig).await,
            [format!("team/app/{format}@main"), format!("team/web/{format}@fix/a")]
        );
        assert_eq!(rig.audited().await, ["workflow.forgotten", "incident.opened", "incident.opened"]);
    }
}

#[tokio::test]
async fn making_a_branch_pushing_to_it_or_deleting_a_tag_resolves_nothing() {
    let rig = Rig::new("").await;
    fail(&rig, "github", "team/app", "next").await;
    for hook in [
        json!({ "ref": "next", "ref_type": "branch", "master_branch": "main" }),
        json!({ "ref": "refs/heads/next", "after": "0a1b" }),
        json!({ "ref": "next", "ref_type": "tag" }),
        json!({ "ref": "refs/tags/next", "after": "0000" }),
    ] {
        rig.receive("github", github(hook).as_bytes()).await.unwrap();
    }
    assert_eq!(troubled(&rig).await.len(), 1);
}

#[tokio::test]
async fn a_red_branch_that_falls_silent_is_dropped_unless_it_is_expected() {
    let rig = Rig::new("workflows.'*@nightly'.cron = '0 0 1 1 *'").await;
    for branch in ["old", "nightly"] {
        fail(&rig, "github", "app", branch).await;
    }
    rig.tell("backup", 1, State::Failed).await;
    rig.wait(29 * 24 * 60);
    assert_eq!(troubled(&rig).await.len(), 3);
    rig.wait(2 * 24 * 60);
    assert_eq!(troubled(&rig).await, ["app/github@nightly", "backup"]);
}

#[tokio::test]
async fn a_series_that_is_no_longer_returned_is_resolved_and_can_come_back() {
    let hosts = Arc::new(Mutex::new(vec!["a", "b"]));
    let down = hosts.clone();
    let answer = async move || {
        let series = |host: &&str| json!({ "metric": { "host": host }, "value": [0, "0"] });
        let result: Value = down.lock().unwrap().iter().map(series).collect();
        json!({ "status": "success", "data": { "resultType": "vector", "result": result } }).to_string()
    };
    let url = serve(axum::Router::new().fallback(answer)).await;
    let query = format!("{{ name = 'up', url = '{url}', query = 'up == 0', below = 1, every_seconds = 1 }}");
    let rig = Rig::new(&format!("prometheus = [{query}]")).await;
    let stop = CancellationToken::new();
    let steps = async {
        for now_down in [vec!["a", "b"], vec!["b"], vec!["a", "b"]] {
            let wanted = Vec::from_iter(now_down.iter().map(|host| format!("up{{host={host}}}")));
            *hosts.lock().unwrap() = now_down;
            while troubled(&rig).await != wanted {
                rig.wait(1);
                tokio::time::sleep(Duration::from_millis(200)).await;
            }
        }
        stop.cancel();
    };
    let both = async { tokio::join!(rig.run(&stop), steps) };
    tokio::time::timeout(Duration::from_secs(60), both).await.unwrap();
}
