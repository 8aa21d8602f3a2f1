//! Incidents stay true to what happened: which run decides, what ran, and what explains what.

use hivewright_store::ListQuery;
use hivewright_supervisor::event::Schedule;
use serde_json::{Value, json};

use crate::*;

const RERUN: &str = "mode = 'ask'\n[runbooks.rerun]\nrisk = 'low'\nparameters.run = 'integer'\n\
                     run.command = ['sh', '-c', 'echo $0 >> DIR/log', '{{run}}']\ncheck.command = ['true']";

impl Rig {
    /// Sends a GitHub job's hook, a minute after the one before.
    async fn github(&self, run: u64, attempt: u32, conclusion: &str) {
        self.wait(1);
        let step = json!({ "name": "Upload the site", "conclusion": conclusion });
        let job = json!({
            "id": 10 * run + u64::from(attempt), "run_id": run, "run_attempt": attempt, "name": "deploy", "workflow_name": "CI",
            "head_branch": "main", "conclusion": conclusion, "started_at": self.now(), "completed_at": self.now(),
            "html_url": format!("https://ci.example/runs/{run}"), "steps": [step],
        });
        self.hook("github", json!({ "workflow_job": job, "repository": { "full_name": "team/app" } })).await;
    }

    async fn hook(&self, format: &str, payload: Value) {
        let events = self.source(format).unwrap().read(payload.to_string().as_bytes(), self.now()).unwrap();
        self.ingest(events).await.unwrap();
    }

    async fn advice(&self) -> String {
        self.open().await.remove(0).recommendation.unwrap().why
    }
}

#[tokio::test]
async fn a_failure_names_its_step_links_to_its_run_and_outlasts_a_skipped_one() {
    let rig = Rig::new("").await;
    rig.github(10, 1, "failure").await;
    for run in 11..40 {
        rig.github(run, 1, "skipped").await;
    }
    let incident = rig.open().await.remove(0);
    assert_eq!(incident.summary, "team/app/CI/deploy@main failed at the step \"Upload the site\"");
    assert_eq!(incident.url.as_deref(), Some("https://ci.example/runs/10"));
    assert_eq!(rig.detail(&incident.workflow).await.unwrap().status.health, Health::Degraded);
    rig.github(40, 1, "success").await;
    assert_eq!(rig.kinds().await, []);
}

#[tokio::test]
async fn a_link_that_is_no_web_page_is_left_out() {
    let rig = Rig::new("").await;
    rig.send(labelled(rig.event("load", 1, State::Failed), &[("url", "javascript:alert(1)")])).await;
    assert_eq!(rig.open().await[0].url, None);
}

#[tokio::test]
async fn a_rerun_of_an_older_run_decides_nothing() {
    // The first attempt of the older run may never have been heard of.
    for heard in [&[10, 11][..], &[11]] {
        let rig = Rig::new("").await;
        for run in heard {
            rig.github(*run, 1, "failure").await;
        }
        rig.github(10, 2, "success").await;
        let incident = rig.open().await.remove(0);
        assert_eq!(incident.run.as_deref(), Some("11"));
        assert_eq!(rig.detail(&incident.workflow).await.unwrap().labels["run_id"], "11");
        rig.github(11, 2, "success").await;
        rig.github(10, 3, "failure").await;
        assert!(!rig.kinds().await.contains(&Kind::Failed));
    }
}

#[tokio::test]
async fn a_rerun_keeps_its_place_where_runs_have_no_numbers() {
    let rig = Rig::new("").await;
    for (run, attempt, state) in [("b", 1, State::Failed), ("a", 1, State::Failed), ("b", 2, State::Complete)]
    {
        rig.wait(1);
        rig.send(Event { attempt, ..rig.event("load", run, state) }).await;
    }
    assert_eq!(rig.open().await[0].run.as_deref(), Some("a"));
}

#[tokio::test]
async fn a_gitlab_job_that_is_retried_stays_with_its_pipeline() {
    let rig = Rig::new("").await;
    for (id, pipeline, status) in [(100, 10, "failed"), (101, 11, "failed"), (102, 10, "success")] {
        rig.wait(1);
        let project = json!({ "path_with_namespace": "team/app", "web_url": "https://git.example/team/app" });
        let job = json!({
            "object_kind": "build", "ref": "main", "build_id": id, "pipeline_id": pipeline, "build_name": "test",
            "build_status": status, "build_failure_reason": "script_failure", "project": project,
        });
        rig.hook("gitlab", job).await;
    }
    let incident = rig.open().await.remove(0);
    assert_eq!(incident.summary, "team/app/test@main failed: script_failure");
    assert_eq!(incident.url.as_deref(), Some("https://git.example/team/app/-/jobs/101"));
}

#[tokio::test]
async fn an_action_that_never_ran_is_not_said_to_have() {
    for (end, expected) in [
        ("denied", "Nothing ran: rerun was denied by user:tester."),
        ("cancelled", "Nothing ran: rerun was withdrawn, because a person cancelled it."),
        ("lapsed", "Nothing ran: rerun was withdrawn, because its approval expired."),
        ("approved", "It is still open after rerun ran."),
    ] {
        let rig = Rig::new(RERUN).await;
        rig.tell("load", 1, State::Failed).await;
        let action = rig.action_run().await;
        match end {
            "cancelled" => drop(rig.cancel(&action.id, &person()).await.unwrap()),
            "lapsed" => {
                let mut change = rig.store.begin_watch().await.unwrap();
                change.withdraw_approval(&action.id).await.unwrap();
                change.commit().await.unwrap();
            }
            _ => rig.decide(&action, end == "approved").await,
        }
        assert_eq!(rig.advice().await, expected);
        assert_eq!((rig.action_run().await.id, rig.log().is_empty()), (action.id, end != "approved"));
    }
}

#[tokio::test]
async fn a_proposal_that_a_new_failure_overtakes_is_made_again_for_that_run() {
    let rig = Rig::new(RERUN).await;
    rig.github(10, 1, "failure").await;
    let first = rig.action_run().await;
    rig.github(11, 1, "failure").await;
    rig.tick().await.unwrap();
    let second = rig.action_run().await;
    assert_eq!(rig.action(&first.id).await.unwrap().phase, Phase::Withdrawn);
    assert_eq!((second.phase, second.plan.parameters["run"].as_str()), (Phase::AwaitingApproval, "11"));
    // One that has run has had its turn.
    rig.decide(&second, true).await;
    rig.tick().await.unwrap();
    rig.github(12, 1, "failure").await;
    rig.tick().await.unwrap();
    assert_eq!((rig.action_run().await.id, rig.log()), (second.id, "11\n".to_owned()));
}

#[tokio::test]
async fn a_denial_stands_though_the_job_fails_again_before_the_next_tick() {
    let rig = Rig::new(RERUN).await;
    rig.github(10, 1, "failure").await;
    let action = rig.action_run().await;
    rig.decide(&action, false).await;
    rig.github(11, 1, "failure").await;
    assert_eq!(rig.advice().await, "Nothing ran: rerun was denied by user:tester.");
    assert_eq!(rig.action_run().await.id, action.id);
}

#[tokio::test]
async fn an_action_past_its_hourly_cap_says_why_and_until_when_and_can_be_cancelled() {
    let rig = Rig::new(RERUN).await;
    let first_start = rig.now();
    for run in 1..=4 {
        rig.tell(&format!("job-{run}"), run, State::Failed).await;
        rig.decide(&rig.action_run().await, true).await;
        rig.tick().await.unwrap();
        rig.wait(5);
    }
    let held = rig.action_run().await;
    assert_eq!((held.phase, held.until), (Phase::Ready, Some(first_start + minutes(60))));
    let waits = Vec::from_iter(held.log.iter().map(|line| &line.text).filter(|text| text.contains("waits")));
    assert_eq!(waits, ["it waits until 2026-03-02 01:00:00 UTC, because the hourly cap of rerun is 3"]);
    rig.cancel(&held.id, &person()).await.unwrap();
    rig.wait(60);
    rig.tick().await.unwrap();
    assert_eq!(rig.log(), "1\n2\n3\n");
    assert!(rig.cancel(&held.id, &person()).await.unwrap_err().to_string().contains("too late"));
}

#[tokio::test]
async fn an_effect_follows_its_cause_on_whatever_page_it_is() {
    let rig = Rig::new("workflows.load.depends_on = ['extract']").await;
    for name in ["older", "extract", "between", "load", "newer"] {
        rig.wait(1);
        rig.tell(name, 1, State::Failed).await;
    }
    rig.tick().await.unwrap();
    let names = |incidents: Vec<Incident>| Vec::from_iter(incidents.into_iter().map(|it| it.workflow));
    assert_eq!(
        names(rig.incidents(false, 10).await.unwrap()),
        ["newer", "between", "extract", "load", "older"]
    );
    let first_two = ListQuery { text: String::new(), filters: Vec::new(), after: None, limit: 2 };
    assert_eq!(names(rig.list_incidents(&first_two).await.unwrap().items), ["newer", "extract", "load"]);
}

#[tokio::test]
async fn a_schedule_is_read_or_refused() {
    let rig = Rig::new("").await;
    let scheduled = |cron: &str| Event {
        schedule: Some(Schedule { cron: cron.into(), time_zone: None }),
        ..rig.event("sync", 1, State::Complete)
    };
    for unreadable in ["@every", "@every 0s", "hourly-ish"] {
        let refusal = rig.ingest(vec![scheduled(unreadable)]).await.unwrap_err().to_string();
        assert!(refusal.starts_with("the schedule of \"sync\" cannot be read"), "{refusal}");
    }
    rig.send(scheduled("@every 1h30m")).await;
    rig.wait(94);
    assert_eq!(rig.kinds().await, []);
    assert_eq!(rig.detail("sync").await.unwrap().status.next_due, Some(time("2026-03-02T01:30:00Z")));
    rig.wait(2);
    assert_eq!(rig.kinds().await, [Kind::Missed]);
}
