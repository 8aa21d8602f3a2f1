//! The journeys of tests/browser, in Chromium.

use std::path::Path;
use std::process::Command;

use serde_json::Value;

use super::{MARKUP, model, user};
use crate::harness::{HALF, TOKEN};
use crate::support::programs::succeed;
use crate::support::script::{Reply, system};
use crate::support::topics::{sorter, sorts};
use crate::support::user::User;
use crate::support::wait::eventually;

fn travels(user: &User, journey: &str) {
    travels_with(user, journey, &HALF);
}

fn travels_with(user: &User, journey: &str, variables: &[(&str, &str)]) {
    let server = user.serve(variables);
    let link = eventually(|| super::sessions::link(&server));
    let mut node = Command::new("node");
    node.arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/browser").join(journey));
    node.envs([("LINK", server.url.clone() + &link), ("TOKEN", TOKEN.into()), ("MARKUP", MARKUP.into())]);
    succeed(&mut node);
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

/// A Supervisor that takes events, and has a runbook for them.
const SUPERVISOR: &str = "\
    supervisor.tick_seconds = 1\nsupervisor.secrets.event = 'HIVEWRIGHT_TOKEN'\n\
    [supervisor.runbooks.rerun]\ndescription = 'Runs the job again.'\nrisk = 'low'\nadvice = 'retry'\nmax_per_hour = 1\n\
    when.source = 'event'\nparameters.workflow = 'path'\nrun.command = ['echo', '{{workflow}}']\ncheck.command = ['true']";

fn watching(mode: &str) -> User {
    let user = user();
    let settings =
        format!("supervisor.mode = '{mode}'\nsupervisor.use_model = false\nsupervisor.own_tasks = false");
    user.write("hivewright.toml", format!("{settings}\n{SUPERVISOR}"));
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

fn sorts_and_diagnoses(request: &Value) -> Reply {
    if system(request).contains("slowly") {
        std::thread::sleep(std::time::Duration::from_secs(3));
    }
    if system(request).starts_with("You explain") {
        Ok("The disk is full [2].".to_owned())
    } else {
        sorts(request)
    }
}

#[test]
#[ignore = "needs the browser that scripts/test installs"]
fn students_judges_shared_skills_and_the_supervisors_findings_are_on_screen() {
    let user = sorter(sorts_and_diagnoses, 300);
    let publish = |instructions| {
        user.write("shared/SKILL.md", format!("---\nname: shared\ndescription: Sorts.\n---\n{instructions}"));
    };
    publish("Sort it.");
    // Its access makes it differ from the folder, which is therefore remembered.
    user.write("shared/references/notes.md", "Notes.");
    user.ok(&["skill", "add", "shared", "--allow-scripts"]);
    publish("Sort it, and be brief.");
    let connections = "calls.concurrency = 32\nmcp.tickets.command = 'tickets'\nmcp.tickets.args = ['--password', 'hunter2']\n\
        providers.office = { kind = 'openai-compatible', base_url = 'https://office.example/hunter2/v1', key_env = 'OFFICE_KEY' }";
    user.write("hivewright.toml", format!("{connections}\n{SUPERVISOR}"));
    travels(&user, "features.mjs");
}

#[test]
#[cfg(feature = "local")]
#[ignore = "needs the browser that scripts/test installs, and downloads a model"]
fn an_evolution_started_from_the_page_improves_the_built_in_model() {
    let user = User::new(|_| panic!("the built-in model was not the one asked"));
    user.write("hivewright.toml", "calls.max_output_tokens = 12\nbudget.evolution.calls = 300");
    let inherited = crate::support::user::download_variables();
    let inherited = inherited.iter().map(|(name, value)| (name.as_str(), value.as_str()));
    travels_with(
        &user,
        "built-in.mjs",
        &Vec::from_iter(inherited.chain([("HIVEWRIGHT_MODEL", "local/135M")])),
    );
}
