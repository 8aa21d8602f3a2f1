//! What processes on one PostgreSQL server must agree on.

use std::collections::BTreeSet;
use std::io::Write;
use std::process::Stdio;
use std::time::Duration;

use serde_json::{Value, json};

use crate::node::Node;
use crate::site::{Site, chat, job};
use crate::storm::assert_promoted_once;
use crate::support::script::{each, text};
use crate::support::wait::wait_for;
use crate::wait_until;

fn two_servers(site: &Site) -> [Node; 2] {
    ["east", "west"].map(|name| site.serve(name))
}

fn colour_of_lime(server: &Node, user: usize) -> (String, String) {
    let reply = server.post("/v1/chat/completions", chat("colour", user, "lime"));
    (text(&reply["id"]).into(), text(&reply["choices"][0]["message"]["content"]).into())
}

/// The statuses of 120 requests, sent to both servers from eight threads.
fn flood(servers: &[Node; 2], path: &str, body: Option<&Value>) -> Vec<u16> {
    std::thread::scope(|scope| {
        let send = |server: &Node| (0..15).map(|_| server.ask(path, body).unwrap().0).collect::<Vec<_>>();
        let clients: Vec<_> =
            servers.iter().cycle().take(8).map(|to| scope.spawn(move || send(to))).collect();
        clients.into_iter().flat_map(|client| client.join().unwrap()).collect()
    })
}

fn count(statuses: &[u16], status: u16) -> usize {
    statuses.iter().filter(|&&each| each == status).count()
}

fn succeeded(server: &Node, path: &str) -> Value {
    wait_for(path, || Some(server.get(path)).filter(|found| found["status"] == "succeeded"))
}

fn submit(server: &Node, order: Value) -> String {
    format!("/api/v1/tasks/{}", text(&server.post("/api/v1/tasks", order)["id"]))
}

fn calls_from(site: &Site, name: &str) -> usize {
    site.provider.books().calls.iter().filter(|call| call.from == name).count()
}

#[test]
#[ignore = "needs PostgreSQL's programs, which scripts/test finds"]
fn a_rollback_on_one_server_is_in_force_on_another_at_once() {
    let site = Site::on_postgres("");
    site.user.ok(&["candidate", "promote", &site.candidate("colour"), "--override", "to undo it"]);
    let [east, west] = two_servers(&site);
    assert_eq!(colour_of_lime(&west, 1).1, "green");
    east.post("/api/v1/skills/colour/rollback", json!({}));
    assert_eq!(colour_of_lime(&west, 1).1, "red");
}

#[test]
#[ignore = "needs PostgreSQL's programs, which scripts/test finds"]
fn two_queens_that_decide_at_once_promote_once() {
    let site = Site::on_postgres("");
    let candidate = site.canary("colour");
    site.user.ok(&["loop", "pause"]);
    let servers = two_servers(&site);
    for (user, server) in servers.iter().cycle().take(80).enumerate() {
        let (id, colour) = colour_of_lime(server, user);
        server.post(&format!("/api/v1/tasks/{id}/feedback"), json!({ "score": u8::from(colour == "green") }));
    }
    // Both have weighed the evidence, and wait for the audit log's lock, before either can move.
    let mut holder = site.database.postgres().psql().stdin(Stdio::piped()).spawn().unwrap();
    writeln!(holder.stdin.as_ref().unwrap(), "BEGIN; UPDATE audit_head SET seq = seq;").unwrap();
    let sessions =
        |which: &str| site.database.number(&format!("SELECT COUNT(*) FROM pg_stat_activity WHERE {which}"));
    wait_until("the lock", || sessions("application_name = 'psql' AND backend_xid IS NOT NULL") == 1);
    site.database.run("UPDATE pause SET paused = 0");
    wait_until("both Queens", || sessions("wait_event_type = 'Lock' AND query LIKE '%audit_head%'") >= 2);
    assert!(holder.wait().unwrap().success());
    wait_until("the promotion", || servers[0].get("/api/v1/skills/colour")["version"] != 1);
    wait_until("the second Queen", || sessions("wait_event_type = 'Lock' OR backend_xid IS NOT NULL") == 0);
    assert_promoted_once(&site, "colour", &candidate);
}

#[test]
#[ignore = "needs PostgreSQL's programs, which scripts/test finds"]
fn two_servers_share_the_days_budget() {
    let site = Site::on_postgres("budget.day.calls = 50");
    let statuses = flood(&two_servers(&site), "/v1/chat/completions", Some(&chat("echo", 1, "Hello")));
    assert_eq!((count(&statuses, 200), count(&statuses, 429)), (50, 70));
    assert_eq!(calls_from(&site, "east") + calls_from(&site, "west"), 50);
}

#[test]
#[ignore = "needs PostgreSQL's programs, which scripts/test finds"]
fn two_servers_share_a_tokens_rate_limit() {
    let site = Site::on_postgres("server.requests_per_minute = 40");
    let servers = two_servers(&site);
    let started = std::time::Instant::now();
    let statuses = flood(&servers, "/v1/models", None);
    let admitted = count(&statuses, 200);
    let regained = (started.elapsed().as_secs_f64() * 40.0 / 60.0).ceil();
    assert!((30..=40 + regained as usize).contains(&admitted), "{admitted} were admitted");
    assert_eq!(count(&statuses, 429), 120 - admitted);
}

/// The second worker is still at work when the first wakes, so only the fence stands in the first one's way.
#[test]
#[ignore = "needs PostgreSQL's programs, which scripts/test finds"]
fn a_paused_worker_that_wakes_cannot_write() {
    let site = Site::on_postgres("server.workers = 0\nserver.lease_seconds = 4");
    let worker = |name: &str| {
        site.provider.books().held.insert(name.into());
        let worker = site.start(name, &["worker", "--tasks", "1"]);
        wait_until("a worker to take the task", || calls_from(&site, name) == 1);
        worker
    };
    let server = site.serve("east");
    let task = submit(&server, job("build", 1));
    let first = worker("first");
    let _second = first.paused(|| {
        site.provider.books().held.clear();
        worker("second")
    });
    succeeded(&server, &submit(&server, job("echo", 2)));
    assert_eq!(calls_from(&site, "first"), 2, "it took the next task, and no further step of the lost one");
    assert_eq!(each(&server.get(&format!("{task}/trace")), "kind"), ["terms"]);
    assert_eq!(server.get(&task)["status"], "running");

    site.provider.books().held.clear();
    succeeded(&server, &task);
    assert_eq!(calls_from(&site, "second"), 3);
}

#[test]
#[ignore = "needs PostgreSQL's programs, which scripts/test finds"]
fn a_worker_finishes_its_task_on_sigterm_and_takes_no_other() {
    let site = Site::on_postgres("server.workers = 0");
    site.provider.books().held.insert("worker".into());
    let server = site.serve("east");
    let worker = site.start("worker", &["worker", "--tasks", "1"]);
    let begun = submit(&server, job("build", 1));
    wait_until("the worker to take the task", || calls_from(&site, "worker") == 1);
    let next = submit(&server, job("echo", 2));
    worker.signal("TERM");
    wait_until("the worker to notice", || worker.log().contains("Stopping"));
    site.provider.books().held.clear();
    wait_until("the worker to end", || !worker.is_alive());
    assert_eq!([&server.get(&begun)["status"], &server.get(&next)["status"]], ["succeeded", "queued"]);
}

#[test]
#[ignore = "needs PostgreSQL's programs, which scripts/test finds"]
fn a_replay_is_spread_over_every_process() {
    let site = Site::on_postgres("calls.concurrency = 2");
    let candidate = site.candidate("colour");
    site.provider.books().latency = Duration::from_secs(1);
    let _worker = site.start("worker", &["worker"]);
    let [east, _west] = two_servers(&site);
    wait_until("every process to offer its help", || {
        site.database.number("SELECT COUNT(*) FROM helpers") == 3
    });
    let operation = east.post(&format!("/api/v1/candidates/{candidate}/replay"), json!({}));
    let report = &succeeded(&east, &format!("/api/v1/operations/{}", text(&operation["id"])))["result"];
    assert_eq!(report["verdict"], "passed");
    let callers: BTreeSet<_> = site.provider.books().calls.iter().map(|call| call.from.clone()).collect();
    assert_eq!(Vec::from_iter(callers), ["east", "west", "worker"]);
}
