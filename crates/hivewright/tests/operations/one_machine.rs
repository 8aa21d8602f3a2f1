//! One server on SQLite, killed or out of room.

use std::sync::atomic::Ordering;
use std::time::Duration;

use crate::disk::{Disk, on_small_disk};
use crate::ledger::{self, failures, witness_endings};
use crate::load::Load;
use crate::site::Site;
use crate::{rest, wait_until};

#[track_caller]
fn accept_more(load: &Load, more: usize) {
    let target = load.accepted() + more;
    wait_until("the server to accept work", || load.accepted() >= target);
}

#[test]
fn kill_9_under_load_loses_nothing_and_the_ledger_would_notice() {
    let site = Site::on_sqlite("");
    let load = Load::default();
    let mut dice = fastrand::Rng::with_seed(1);
    witness_endings(&site.database);
    site.database.run(
        "CREATE TABLE takeovers (task_id TEXT);
         CREATE TRIGGER takeover AFTER UPDATE ON jobs WHEN OLD.state = 'running' AND NEW.fence > OLD.fence
         BEGIN INSERT INTO takeovers (task_id) VALUES (NEW.task_id); END",
    );
    site.provider.books().latency = Duration::from_millis(20);
    let servers = [site.serve("only")];
    load.during(&servers, 1, || {
        for _ in 0..6 {
            accept_more(&load, dice.usize(30..90));
            servers[0].kill();
            servers[0].start();
        }
    });
    let promises = load.promises();
    let tasks = ledger::settle(&site, &servers[0], &promises);
    assert_eq!(failures(&promises, &tasks), [""; 0]);
    assert_eq!(site.database.lines("PRAGMA integrity_check"), ["ok"]);
    assert!(promises.iter().any(|promise| promise.was_rated));
    assert!(site.database.number("SELECT COUNT(*) FROM takeovers") > 0, "no kill hit a running task");

    let lost = &promises.iter().find(|promise| promise.answer.is_some() && !promise.was_rated).unwrap().id;
    site.database.run(&format!(
        "PRAGMA foreign_keys = OFF; DELETE FROM tasks WHERE id = '{lost}'; DELETE FROM feedback;
         UPDATE tasks SET body = body WHERE skill = 'build'; DELETE FROM trajectories WHERE position = 0"
    ));
    let found = ledger::faults(&site, &promises, &ledger::ended_tasks(&site, &servers[0]));
    assert_eq!(
        found.into_keys().collect::<Vec<_>>(),
        ["ended twice", "has a step too many or too few", "its feedback is lost", "lost", "miscounted"]
    );
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_disk_loses_nothing_and_the_server_recovers_when_there_is_room() {
    on_small_disk("a_full_disk_loses_nothing", "server.lease_seconds = 4", fill_the_disk);
}

fn fill_the_disk(site: &Site, disk: &Disk) {
    witness_endings(&site.database);
    let servers = [site.serve("only")];
    let load = Load::default();
    load.during(&servers, 2, || {
        // The second time, the server is also killed while the disk is full.
        for is_killed in [false, true] {
            accept_more(&load, 60);
            let before = load.refusals.load(Ordering::Relaxed);
            disk.fill(&servers[0]);
            wait_until("writes to fail", || load.refusals.load(Ordering::Relaxed) > before + 20);
            rest(1000);
            assert!(servers[0].is_alive());
            if is_killed {
                servers[0].kill();
            }
            disk.make_room(&servers[0]);
        }
        accept_more(&load, 60);
    });
    let promises = load.promises();
    let tasks = ledger::settle(site, &servers[0], &promises);
    // Workspaces are on that disk too, and the scripted model gives up when it cannot write to one.
    for cause in failures(&promises, &tasks) {
        assert!(cause.contains("No space left"), "{cause}");
    }
}
