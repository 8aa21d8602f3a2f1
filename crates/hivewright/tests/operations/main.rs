//! The binary as operators meet it: in a cluster, under faults, and through backups.
#![allow(clippy::unwrap_used)]

mod backups;
mod cluster;
mod database;
mod disk;
mod ledger;
mod load;
mod node;
mod one_machine;
mod outages;
mod provider;
mod releases;
mod site;
mod storm;
#[allow(dead_code, reason = "shared with the tests of the command line and the server")]
#[path = "../support/mod.rs"]
mod support;

use std::sync::LazyLock;
use std::time::{Duration, Instant};

static RUNTIME: LazyLock<tokio::runtime::Runtime> = LazyLock::new(|| tokio::runtime::Runtime::new().unwrap());

/// What `look` finds, once it does. The bound is there to end a broken run, and measures nothing.
#[track_caller]
fn wait_for<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + Duration::from_secs(120);
    while Instant::now() < deadline {
        match look() {
            Some(found) => return found,
            None => rest(50),
        }
    }
    panic!("gave up waiting for {what}")
}

#[track_caller]
fn wait_until(what: &str, mut is_so: impl FnMut() -> bool) {
    wait_for(what, || is_so().then_some(()));
}

fn rest(milliseconds: u64) {
    std::thread::sleep(Duration::from_millis(milliseconds));
}

#[track_caller]
fn succeed(command: &mut std::process::Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}
