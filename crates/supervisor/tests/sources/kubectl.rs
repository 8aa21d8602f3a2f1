use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::Duration;

use hivewright_supervisor::event::Event;
use hivewright_supervisor::sources::kubectl::{Kind, Settings, watch};
use tokio::sync::mpsc;
use tokio::time::{sleep, timeout};

use crate::rows;

const PATIENCE: Duration = Duration::from_secs(60);

/// The first events of a watch, which is then dropped.
async fn first(count: usize, program: &Path) -> Vec<Event> {
    let settings = Settings {
        program: program.to_owned(),
        kubeconfig: Some("my config".into()),
        context: Some("test".into()),
        namespaces: vec!["shop".into()],
        kinds: vec![Kind::Pods],
    };
    let (sender, mut receiver) = mpsc::channel(1);
    let mut events = Vec::new();
    let collect = async {
        while events.len() < count {
            events.extend(receiver.recv().await);
        }
    };
    tokio::select! {
        () = watch(&settings, sender) => panic!("the watch ended"),
        outcome = timeout(PATIENCE, collect) => outcome.expect("events in time"),
    }
    events
}

#[tokio::test]
async fn a_failed_watch_is_reported_restarted_and_killed_on_drop() {
    let folder = tempfile::tempdir().unwrap();
    let program = folder.path().join("kubectl");
    let script = r#"#!/bin/sh
        cd "$(dirname "$0")"
        case "$*" in *jsonpath*) echo u1; exit;; esac
        if [ -e arguments ]; then echo $$ > pid; exec sleep 600; fi
        printf '%s|' "$@" > arguments
        echo '{"type":"ADDED","object":{"kind":"Pod","metadata":{"name":"a","namespace":"shop","uid":"u1"}}}'
        printf '{\n  "type": "ADDED",\n  "object": {"kind":"Pod","metadata":{"name":"b","namespace":"shop","uid":"u2"}}\n}\n'
        echo 'Unauthorized: token=plum' >&2
        exit 1"#;
    fs::write(&program, script).unwrap();
    fs::set_permissions(&program, fs::Permissions::from_mode(0o755)).unwrap();

    let events = first(5, &program).await;
    assert_eq!(
        rows(&events),
        [
            "test/shop/pod/a waiting progressing Pending",
            "test/shop/pod/b waiting progressing Pending",
            "test/kubectl/shop/pods running degraded WatchFailed",
            "test/shop/pod/b complete healthy Deleted",
            "test/kubectl/shop/pods running healthy Watching"
        ]
    );
    assert!(events[2].detail.ends_with("Unauthorized: token=[redacted]") && events[3].deleted);
    let written = |name| fs::read_to_string(folder.path().join(name)).unwrap();
    assert_eq!(
        written("arguments"),
        "get|pods|--watch|--output-watch-events|-o|json|--namespace=shop|--context=test|--kubeconfig|my config|"
    );
    let probe = format!("kill -0 {} 2>/dev/null", written("pid").trim());
    let gone = async {
        while tokio::process::Command::new("sh").args(["-c", &probe]).status().await.unwrap().success() {
            sleep(Duration::from_millis(20)).await;
        }
    };
    timeout(PATIENCE, gone).await.expect("kubectl is killed");
}

#[tokio::test]
async fn a_missing_program_is_reported_with_the_remedy() {
    let events = first(1, Path::new("/nonexistent/kubectl")).await;
    assert!(events[0].detail.contains("install kubectl"), "{events:?}");
}
