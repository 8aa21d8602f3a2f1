//! Several servers on one PostgreSQL make each decision once.

use std::process::Command;

use hivewright_core::TaskId;
use serde_json::{Value, json};

use crate::harness::{Server, TOKEN};
use crate::support::script::{each, text};
use crate::support::user::User;
use crate::support::wait::eventually;

const SECRET: &str = "hook-secret-1234";

/// The address of an empty PostgreSQL database.
pub(crate) fn new_database() -> String {
    let postgres = std::env::var("HIVEWRIGHT_TEST_POSTGRES").expect("scripts/test sets this");
    let name = TaskId::generate();
    let create = [format!("{postgres}/postgres"), "-qc".to_owned(), format!("CREATE DATABASE {name}")];
    assert!(Command::new("psql").arg("-d").args(create).status().unwrap().success());
    format!("{postgres}/{name}")
}

fn servers<'a>(user: &'a User, settings: &str) -> [Server<'a>; 3] {
    user.write("hivewright.toml", format!("database_url = '{}'\n{settings}", new_database()));
    [(); 3].map(|()| user.serve(&[("HOOK", SECRET), ("APP_CANARY_SLICE_RATIO", "0.5")]))
}

fn audited(server: &Server<'_>, action: &str) -> usize {
    each(&server.get("/api/v1/audit?limit=500")["items"], "action")
        .into_iter()
        .filter(|one| *one == action)
        .count()
}

/// Stops every server, so that whatever one was about to do is done, and gives a new one to ask.
fn settled(servers: [Server<'_>; 3]) -> Server<'_> {
    let user = servers[0].user;
    servers.into_iter().for_each(|mut server| assert!(server.stop()));
    user.serve(&[("HOOK", SECRET)])
}

#[test]
#[ignore = "needs the server that scripts/test starts"]
fn each_incident_is_announced_and_diagnosed_once_and_each_action_asked_and_run_once() {
    const SETTINGS: &str = "[supervisor]
        tick_seconds = 1
        own_tasks = false
        mode = 'ask'
        secrets.event = 'HOOK'
        [supervisor.runbooks.restart]
        risk = 'low'
        max_per_hour = 100
        parameters.service = 'name'
        run.command = ['sh', '-c', 'echo $0 >> ran', '{{service}}']
        check.command = ['true']";
    let user = User::new(|_| Ok("It crashed [1].".into()));
    let servers = servers(&user, SETTINGS);
    // Each service has two workflows, for which one restart is enough.
    let failure = |n: usize| json!({ "name": format!("pod-{n}"), "state": "failed", "labels": { "service": format!("s{}", n / 2) } });
    let failures = Value::from_iter((0..8).map(failure));
    servers[0].ask(SECRET, "POST", "/hooks/event", failures.to_string()).json(200);
    eventually(|| {
        let incidents = servers[1].get("/api/v1/watch/incidents");
        incidents
            .as_array()
            .unwrap()
            .iter()
            .all(|incident| incident["tried"] == json!(["restart"]))
            .then_some(())
    });
    let questions = servers[2].get("/api/v1/approvals");
    for id in each(&questions, "id") {
        servers[0].ask(TOKEN, "POST", &format!("/api/v1/approvals/{id}/approve"), "").json(200);
    }
    eventually(|| (servers[0].get("/api/v1/watch/actions") == json!([])).then_some(()));

    let server = settled(servers);
    let counts = ["incident.opened", "approval.requested", "action.running", "action.succeeded"];
    assert_eq!(counts.map(|action| audited(&server, action)), [8, 4, 4, 4]);
    assert_eq!((user.requests().len(), user.read("ran").lines().count()), (8, 4));
}

#[test]
#[ignore = "needs the server that scripts/test starts"]
fn a_canary_is_put_to_a_person_once_and_promoted_once() {
    let user = User::new(|_| Ok("red".into()));
    let servers = servers(&user, "canary.patience_hours = 0.0003");
    servers[0].post("/api/v1/skills", json!({ "name": "colour", "instructions": "Name it." })).json(201);
    for round in 1..=3 {
        let edit = json!({ "instructions": format!("Look {round} times.") });
        let candidate = servers[0].post("/api/v1/skills/colour/candidates", edit).json(201);
        let path = format!("/api/v1/candidates/{}", text(&candidate["id"]));
        servers[1].post(&format!("{path}/canary"), json!({ "override": "to try it" })).json(200);
        let question = eventually(|| servers[2].get(&path)["approval"]["id"].as_str().map(str::to_owned));
        user.ok(&["approve", &question]);
    }
    let server = settled(servers);
    assert_eq!(["approval.requested", "candidate.promoted"].map(|action| audited(&server, action)), [3, 3]);
    assert_eq!(server.get("/api/v1/skills/colour")["version"], 4);
}
