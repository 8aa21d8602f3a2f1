//! The journeys of tests/browser, in Chromium.

use std::path::Path;
use std::process::Command;

use super::{MARKUP, model, user};
use crate::harness::TOKEN;
use crate::support::user::User;
use crate::support::wait::eventually;

fn travels(user: &User, journey: &str) {
    let server = user.serve(&[("APP_CANARY_SLICE_RATIO", "0.5")]);
    let link = eventually(|| super::sessions::link(&server));
    let mut node = Command::new("node");
    node.arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/browser").join(journey));
    node.envs([("LINK", server.url.clone() + &link), ("TOKEN", TOKEN.into()), ("MARKUP", MARKUP.into())]);
    let output = node.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

#[test]
#[ignore = "needs the browser that scripts/test installs"]
fn a_person_goes_from_sign_in_through_a_task_and_a_candidate_to_a_rollback() {
    travels(&user(), "journey.mjs");
}

#[test]
#[ignore = "needs the browser that scripts/test installs"]
fn every_page_of_a_new_installation_teaches_the_next_step() {
    travels(&User::new(model), "empty.mjs");
}

/// A user whose Supervisor takes events, and has this `mode` and a runbook.
fn watching(mode: &str) -> User {
    let user = user();
    let runbook = "description = 'Runs the job again.'\nrisk = 'low'\nadvice = 'retry'\nwhen = { source = 'event' }\n\
                   parameters.workflow = 'path'\nrun.command = ['echo', '{{workflow}}']\ncheck.command = ['true']";
    let supervisor = format!(
        "mode = '{mode}'\ntick_seconds = 1\nuse_model = false\nown_tasks = false\nsecrets.event = 'HIVEWRIGHT_TOKEN'"
    );
    user.write(
        "hivewright.toml",
        format!("[supervisor]\n{supervisor}\n[supervisor.runbooks.rerun]\n{runbook}\nmax_per_hour = 1"),
    );
    user
}

#[test]
#[ignore = "needs the browser that scripts/test installs"]
fn a_person_follows_a_failure_to_its_incident_and_approves_the_action() {
    travels(&watching("ask"), "watch.mjs");
}

#[test]
#[ignore = "needs the browser that scripts/test installs"]
fn no_click_acts_on_a_state_that_has_gone() {
    travels(&watching("ask"), "stale.mjs");
}

#[test]
#[ignore = "needs the browser that scripts/test installs"]
fn long_lists_page_count_filter_and_search() {
    travels(&watching("recommend"), "lists.mjs");
}

#[test]
#[ignore = "needs the browser that scripts/test installs"]
fn nothing_that_a_person_does_is_lost_or_done_twice() {
    let user = user();
    // The calls that hang leave the model room for others.
    user.write("hivewright.toml", "tools.risky = ['write_file']\ncalls.concurrency = 32");
    travels(&user, "forms.mjs");
}
