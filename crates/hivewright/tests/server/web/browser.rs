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

#[test]
#[ignore = "needs the browser that scripts/test installs"]
fn a_person_follows_a_failure_to_its_incident_and_approves_the_action() {
    let user = User::new(model);
    let runbook = "description = 'Runs the job again.'\nrisk = 'low'\nadvice = 'retry'\nwhen = { kinds = ['failed'] }\n\
                   run.command = ['echo', 'run it again']\ncheck.command = ['true']";
    user.write(
        "hivewright.toml",
        format!("[supervisor]\nmode = 'ask'\nsecrets.event = 'HIVEWRIGHT_TOKEN'\n[supervisor.runbooks.rerun]\n{runbook}"),
    );
    travels(&user, "watch.mjs");
}
