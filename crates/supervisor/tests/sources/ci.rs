use serde_json::{Value, json};

use crate::{now, read, refusal, rows, time};

fn github_job(attempt: u32, status: &str, conclusion: Option<&str>) -> Value {
    json!({"repository": {"full_name": "acme/shop"}, "workflow_job": {
        "id": attempt, "run_id": 7, "run_attempt": attempt, "name": "test", "workflow_name": "CI", "head_branch": "main",
        "status": status, "conclusion": conclusion, "started_at": "2026-10-01T10:00:00Z",
        "steps": [{"name": "cargo test", "status": status, "conclusion": conclusion}]}})
}

#[test]
fn a_github_run_comes_before_its_jobs_and_a_failure_names_its_step() {
    let run = json!({"repository": {"full_name": "acme/shop"},
        "workflow_run": {"id": 7, "name": "CI", "head_branch": "main", "status": "in_progress"}});
    let events =
        read("github", &[github_job(1, "queued", None), github_job(1, "completed", Some("failure")), run]);
    assert_eq!(
        rows(&events),
        [
            "acme/shop/CI@main running progressing in_progress",
            "acme/shop/CI/test@main failed degraded failure"
        ]
    );
    assert_eq!(events[1].detail, "step failed: cargo test");
    assert_eq!((&*events[1].labels["repository"], &*events[1].labels["run_id"]), ("acme/shop", "7"));
}

#[test]
fn a_rerun_outranks_the_failure_before_it_and_has_not_started_while_queued() {
    let events =
        read("github", &[github_job(1, "completed", Some("failure")), github_job(2, "queued", None)]);
    assert_eq!(rows(&events), ["acme/shop/CI/test@main waiting progressing queued"]);
    assert_eq!((events[0].attempt, events[0].started_at), (2, None));
}

#[test]
fn pings_and_other_webhooks_give_no_events() {
    assert_eq!(read("github", &[json!({"zen": "Hello."}), json!({"ref": "main", "sender": {"id": 1}})]), []);
    assert_eq!(read("gitlab", &[json!({"object_kind": "push"})]), []);
}

#[test]
fn a_form_encoded_github_delivery_reads_like_json() {
    let hook = github_job(1, "completed", Some("failure"));
    let encoded: String = hook.to_string().bytes().map(|byte| format!("%{byte:02X}")).collect();
    let form = format!("payload={}", encoded.replace("%20", "+"));
    assert_eq!(
        hivewright_supervisor::sources::inspect("github", form.as_bytes(), now()),
        Ok(read("github", &[hook]))
    );
}

#[test]
fn an_unknown_status_is_refused_rather_than_guessed() {
    assert!(
        refusal("github", &github_job(1, "dozing", None).to_string()).contains("unknown status \"dozing\"")
    );
}

#[test]
fn gitlab_jobs_depend_on_the_stage_before_and_join_their_own_hooks() {
    let pipeline = json!({"object_kind": "pipeline", "project": {"id": 3, "path_with_namespace": "acme/shop"},
        "object_attributes": {"id": 9, "ref": "main", "status": "running", "stages": ["build", "deploy"]},
        "builds": [
            {"id": 2, "name": "ship", "stage": "deploy", "status": "created", "failure_reason": "unknown_failure"},
            {"id": 1, "name": "compile", "stage": "build", "status": "running", "started_at": "2026-10-01 10:00:00 UTC"}]});
    let job = json!({"object_kind": "build", "ref": "main", "pipeline_id": 9, "project_name": "Acme / Shop",
        "repository": {"homepage": "https://gitlab.example.com/acme/shop"}, "build_id": 1, "build_name": "compile",
        "build_status": "failed", "build_failure_reason": "script_failure", "build_finished_at": "2026-10-01 12:05:00 +0200"});
    let events = read("gitlab", &[pipeline, job]);
    assert_eq!(
        rows(&events),
        [
            "acme/shop@main running progressing running",
            "acme/shop/compile@main failed degraded failed: script_failure",
            "acme/shop/ship@main waiting progressing created"
        ]
    );
    assert_eq!(events[1].started_at, Some(time("2026-10-01T10:00:00Z")));
    assert_eq!(events[1].at, time("2026-10-01T10:05:00Z"));
    assert_eq!(events[2].depends_on, ["acme/shop/compile@main"]);
}

#[test]
fn a_merge_requests_job_is_one_workflow_in_both_of_gitlabs_hooks() {
    let project = json!({"id": 3, "path_with_namespace": "acme/shop"});
    for kind in ["head", "merge", "train"] {
        let pipeline = json!({"object_kind": "pipeline", "project": project, "merge_request": {"iid": 7},
            "object_attributes": {"id": 9, "ref": "fix", "status": "running"},
            "builds": [{"id": 1, "name": "test", "status": "running", "started_at": "2026-10-01 10:00:00 UTC"}]});
        let job = json!({"object_kind": "build", "project": project, "ref": format!("refs/merge-requests/7/{kind}"),
            "pipeline_id": 9, "build_id": 1, "build_name": "test", "build_status": "success",
            "build_finished_at": "2026-10-01 10:05:00 UTC"});
        let events = read("gitlab", &[pipeline, job]);
        assert_eq!(
            rows(&events),
            ["acme/shop@!7 running progressing running", "acme/shop/test@!7 complete healthy success"]
        );
        assert_eq!(events[0].labels["branch"], "fix");
    }
}

#[test]
fn a_forks_branch_is_not_the_repositorys_branch_of_that_name() {
    let run = |id: u32, origin: &str, conclusion: &str| {
        json!({"repository": {"full_name": "acme/shop"}, "workflow_run": {"id": id, "name": "CI",
            "head_branch": "main", "head_repository": {"full_name": origin}, "conclusion": conclusion}})
    };
    assert_eq!(
        rows(&read("github", &[run(1, "acme/shop", "failure"), run(2, "guest/shop", "success")])),
        ["acme/shop/CI@guest:main complete healthy success", "acme/shop/CI@main failed degraded failure"]
    );
}

#[test]
fn a_child_pipeline_reports_its_jobs_and_says_nothing_of_its_parent() {
    let child = json!({"object_kind": "pipeline", "project": {"path_with_namespace": "acme/shop"},
        "object_attributes": {"id": 10, "ref": "main", "status": "success", "source": "parent_pipeline"},
        "builds": [{"id": 3, "name": "lint", "status": "success"}]});
    assert_eq!(rows(&read("gitlab", &[child])), ["acme/shop/lint@main complete healthy success"]);
}
