//! A task's page tells the truth about how it ended.

use serde_json::Value;

use super::evidence::page;
use crate::support::script::{builder, is_planning, plan, step, task, text};
use crate::support::user::User;

fn page_of(user: &User, task: &Value) -> String {
    page(&user.serve(&[]), &format!("/tasks/{}", text(&task["id"])))
}

#[test]
fn a_step_whose_first_call_is_refused_has_failed_and_the_call_is_listed() {
    let user = builder("write_file", |request| match task(request) {
        _ if is_planning(request) => {
            plan(&[step(1, "ONE", &[], &["write_file"], &[]), step(2, "TWO", &[1], &["write_file"], &[])])
        }
        asked if asked.contains("step: ONE") => Ok("Done.".into()),
        _ => Err((401, "revoked".into())),
    });
    let page = page_of(&user, &user.build(1, &[]));
    let (plan, calls) = page.split_once("Timeline").unwrap();
    let plan = plan.split_once("<svg").unwrap().1.to_lowercase();
    assert!(plan.contains("failed") && !plan.contains("not run"), "{plan}");
    assert!(calls.contains("revoked"));
}

#[test]
fn a_success_that_nothing_checked_is_not_green_and_an_unknown_cost_is_not_nothing() {
    let user = builder("write_file", |_| Ok("Done.".into()));
    let page = page_of(&user, &user.build(0, &["--no-plan"]));
    assert!(page.contains(r#"class="badge warn""#) && !page.contains(r#"class="badge good""#));
    assert!(page.contains("Not checked: whether the result is right") && page.contains("Unknown"));
}
