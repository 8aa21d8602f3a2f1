//! The gateway under load while its store is stopped, full or locked, or is migrated by a newer release.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Instant;

use serde_json::json;

use crate::disk::on_small_disk;
use crate::ledger::{self, Promise, witness_endings};
use crate::load::{Closing, promise_in};
use crate::node::Node;
use crate::site::{Site, chat, job};
use crate::support::script::text;
use crate::{rest, wait_until};

const CLIENTS: usize = 8;

/// Clients of the gateway alone, for whom any answer but a whole one is a failure.
struct Clients<'a> {
    server: &'a Node,
    token: String,
    skill: Mutex<&'a str>,
    /// A request may go unanswered only while this is set.
    is_killing: AtomicBool,
    sent: AtomicUsize,
    promises: Mutex<Vec<Promise>>,
    failures: Mutex<Vec<String>>,
}

impl Clients<'_> {
    fn send(&self) {
        let number = self.sent.fetch_add(1, Ordering::Relaxed);
        let mut request = chat(&self.skill.lock().unwrap(), number, &format!("lime {number}"));
        let is_streamed = number.is_multiple_of(2);
        request["stream"] = is_streamed.into();
        let was_killing = self.is_killing.load(Ordering::SeqCst);
        let reply = self.server.ask_as(&self.token, "/v1/chat/completions", Some(&request));
        match reply.as_ref().and_then(|reply| promise_in(reply, is_streamed)) {
            Some(promise) => self.promises.lock().unwrap().push(promise),
            None if reply.is_none() && (was_killing || self.is_killing.load(Ordering::SeqCst)) => {}
            None => self.failures.lock().unwrap().push(format!("{reply:?}")),
        }
    }

    fn answered(&self) -> usize {
        self.promises.lock().unwrap().len()
    }

    #[track_caller]
    fn answer_more(&self, more: usize) {
        let target = self.answered() + more;
        wait_until("answers", || self.answered() >= target || !self.failures.lock().unwrap().is_empty());
        assert_eq!(*self.failures.lock().unwrap(), [""; 0]);
    }

    /// Goes on for `OUTAGE_SECONDS`, which can make the outage as long as a real one.
    fn outlast_outage(&self) {
        let seconds = std::env::var("OUTAGE_SECONDS").map_or(2, |seconds| seconds.parse().unwrap());
        let began = Instant::now();
        while began.elapsed().as_secs() < seconds {
            self.answer_more(20);
            assert_eq!(["/ready", "/live"].map(|path| status(self.server, path)), [503, 200]);
        }
        let (_, readiness) = self.server.ask("/ready", None).unwrap();
        assert!(readiness.starts_with(r#"{"status":"unavailable","journal_bytes":"#), "{readiness}");
        let (_, metrics) = self.server.ask("/metrics", None).unwrap();
        assert!(
            metrics.contains("hivewright_store_up 0\n") && !metrics.contains("journal_bytes 0.0"),
            "{metrics}"
        );
    }
}

fn status(server: &Node, path: &str) -> u16 {
    server.ask(path, None).unwrap().0
}

/// Goes through an outage twice. The second time, the server is killed in it, and `end` must start it again.
fn go_through(site: &Site, begin: impl Fn(&Node), end: impl Fn(&Node)) {
    witness_endings(&site.database);
    site.canary("colours");
    let token = text(&site.user.ok(&["token", "create", "app", "--role", "submitter"])["token"]).to_owned();
    let server = site.serve("only");
    let clients = Clients {
        server: &server,
        token,
        skill: "echo".into(),
        is_killing: false.into(),
        sent: 0.into(),
        promises: Mutex::default(),
        failures: Mutex::default(),
    };
    let calls_counted = || site.database.number("SELECT SUM(calls) FROM spend WHERE account LIKE 'day:%'");
    let calls_before = calls_counted();
    let is_over = AtomicBool::new(false);
    let mut from_outages = Vec::new();
    std::thread::scope(|scope| {
        let _closing = Closing(&is_over);
        for _ in 0..CLIENTS {
            scope.spawn(|| {
                while !is_over.load(Ordering::Relaxed) {
                    clients.send();
                    rest(30);
                }
            });
        }
        for is_killed in [false, true] {
            clients.answer_more(40);
            // On a busy machine, one slow write shows as an outage for a moment.
            wait_until("the store to be in use", || status(&server, "/ready") == 200);
            begin(&server);
            wait_until("the outage to show", || status(&server, "/ready") == 503);
            // The first time, no request has used this skill or its canary before the outage.
            *clients.skill.lock().unwrap() = if is_killed { "echo" } else { "colours" };
            clients.outlast_outage();
            from_outages.push(clients.answered() - 1);
            if is_killed {
                clients.is_killing.store(true, Ordering::SeqCst);
                server.kill();
            }
            end(&server);
            wait_until("the store to be back", || status(&server, "/ready") == 200);
            let latest = clients.promises.lock().unwrap()[*from_outages.last().unwrap()].id.clone();
            server.post(&format!("/api/v1/tasks/{latest}/feedback"), json!({ "score": 1 }));
        }
        clients.answer_more(40);
    });
    assert_eq!(clients.failures.into_inner().unwrap(), [""; 0]);
    let mut promises = clients.promises.into_inner().unwrap();
    from_outages.into_iter().for_each(|rated| promises[rated].was_rated = true);
    let tasks = ledger::settle(site, &server, &promises);
    assert!(tasks.values().any(|task| task["canary"]["arm"] == "candidate" && task["output"] == "green"));
    assert!(calls_counted() - calls_before >= promises.len());
    println!("{} requests were answered and stored once", promises.len());
}

#[test]
#[ignore = "needs PostgreSQL's programs, which scripts/test finds"]
fn no_request_fails_while_postgres_is_stopped() {
    let site = Site::on_postgres("");
    let postgres = site.database.postgres();
    let start_both = |server: &Node| {
        postgres.control(&["start"]);
        if !server.is_alive() {
            server.start();
        }
    };
    go_through(&site, |_| postgres.control(&["stop", "-m", "immediate"]), start_both);
}

#[test]
#[cfg(target_os = "linux")]
fn no_request_fails_while_the_disk_is_full() {
    on_small_disk("no_request_fails_while_the_disk_is_full", "", |site, disk| {
        go_through(site, |server| disk.fill(server), |server| disk.make_room(server));
    });
}

#[test]
fn no_request_fails_while_another_process_holds_the_lock() {
    let site = Site::on_sqlite("");
    let mut holder = rusqlite::Connection::open(site.user.path("state/hivewright.db")).unwrap();
    holder.busy_handler(Some(|_| true)).unwrap();
    let let_go = |server: &Node| {
        holder.execute_batch("ROLLBACK").unwrap();
        if !server.is_alive() {
            server.start();
        }
    };
    go_through(&site, |_| holder.execute_batch("BEGIN IMMEDIATE").unwrap(), let_go);
}

#[test]
#[ignore = "needs PostgreSQL's programs, which scripts/test finds"]
fn what_needs_the_store_is_refused_and_a_check_still_has_its_files() {
    let site = Site::on_postgres("");
    site.user.write_skill("checked", "Repeat it.", "[work]\nchecks = ['grep -f .skill/words.txt .answer']");
    site.user.write("checked/words.txt", "lime");
    site.user.ok(&["skill", "add", "checked"]);
    let [revoked, kept] =
        ["revoked", "kept"].map(|name| site.user.ok(&["token", "create", name, "--role", "submitter"]));
    site.user.ok(&["token", "revoke", "revoked"]);
    let server = site.serve("only");
    assert_eq!(status(&server, "/ready"), 200);
    site.database.postgres().control(&["stop", "-m", "immediate"]);
    let ask = |token: &serde_json::Value, skill: &str, message: &str| {
        server
            .ask_as(text(&token["token"]), "/v1/chat/completions", Some(&chat(skill, 1, message)))
            .unwrap()
            .0
    };
    assert_eq!(ask(&kept, "checked", "lime"), 200);
    assert_eq!(ask(&kept, "checked", "plum"), 502);
    assert_eq!(ask(&revoked, "echo", "lime"), 401);
    assert_eq!(ask(&kept, "build", "job-1"), 503);
    assert_eq!(status(&server, "/health"), 503);
}

/// The migration comes while a request and a task wait for the model.
fn outlive_the_format(site: &Site) {
    witness_endings(&site.database);
    let server = site.serve("server");
    site.provider.books().held.insert("server".into());
    let queued = text(&server.post("/api/v1/tasks", job("build", 1))["id"]).to_owned();
    let written = || {
        ["SELECT COUNT(*) FROM tasks", "SELECT COUNT(*) FROM trajectories", "SELECT SUM(calls) FROM spend"]
            .map(|select| site.database.number(select))
    };
    let (worker, before, reply) = std::thread::scope(|scope| {
        let request = scope.spawn(|| server.ask("/v1/chat/completions", Some(&chat("echo", 1, "job-2"))));
        wait_until("both calls", || site.provider.books().calls.len() == 2);
        let worker = site.start("worker", &["worker"]);
        wait_until("the Worker to start", || worker.log().contains("Waiting for tasks"));
        site.database.run("INSERT INTO migrations (number) VALUES (999)");
        wait_until("the server to notice", || server.log().contains("a newer Hivewright"));
        let readiness = server.ask("/ready", None);
        let before = written();
        site.provider.books().held.clear();
        assert!(matches!(readiness, None | Some((503, _))), "{readiness:?}");
        (worker, before, request.join().unwrap().unwrap())
    });
    assert_eq!(server.exit_code(), Some(1));
    assert_eq!(server.log().matches("upgrade this installation").count(), 1, "{}", server.log());
    assert!(worker.exit_code() == Some(1) && worker.log().contains("a newer Hivewright"), "{}", worker.log());
    assert_eq!(written(), before);

    // This release now stands in for the newer one.
    site.database.run("DELETE FROM migrations WHERE number = 999");
    server.start();
    let promises = [promise_in(&reply, false).unwrap(), Promise { id: queued, ..Promise::default() }];
    assert_eq!(ledger::failures(&promises, &ledger::settle(site, &server, &promises)), [""; 0]);
}

#[test]
fn processes_stop_and_lose_nothing_when_a_newer_release_migrates_their_file() {
    outlive_the_format(&Site::on_sqlite(""));
}

#[test]
#[ignore = "needs PostgreSQL's programs, which scripts/test finds"]
fn processes_stop_and_lose_nothing_when_a_newer_release_migrates_their_database() {
    outlive_the_format(&Site::on_postgres(""));
}
