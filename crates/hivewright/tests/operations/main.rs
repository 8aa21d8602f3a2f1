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
use std::time::Duration;

use crate::support::wait::wait_for;

static RUNTIME: LazyLock<tokio::runtime::Runtime> = LazyLock::new(|| tokio::runtime::Runtime::new().unwrap());

#[track_caller]
fn wait_until(what: &str, mut is_so: impl FnMut() -> bool) {
    wait_for(what, || is_so().then_some(()));
}

fn rest(milliseconds: u64) {
    std::thread::sleep(Duration::from_millis(milliseconds));
}
