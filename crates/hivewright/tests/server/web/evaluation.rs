//! The page of an evaluation.

use serde_json::json;

use crate::harness::TOKEN;
use crate::support::script::{task, text};
use crate::support::user::User;
use crate::support::wait::eventually;

#[test]
fn an_evaluations_page_says_how_many_cases_went_ungraded_and_why() {
    let user = User::with_skill(|request| match task(request) {
        "7 lime" | "70 lime" => Err((503, "the server is resting".into())),
        _ => Ok("red".into()),
    });
    user.write("hivewright.toml", "[calls]\nretries = 0");
    let server = user.serve(&[]);
    let operation = server.post("/api/v1/skills/colour/eval", json!({})).json(202);
    let path = format!("/operations/{}", text(&operation["id"]));
    let page = eventually(|| {
        Some(server.ask(TOKEN, "GET", &path, "").text().to_owned()).filter(|page| page.contains("It scores"))
    });
    assert!(page.contains("2 more got no grade") && page.contains("the server is resting"), "{page}");
}
