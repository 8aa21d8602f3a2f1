//! What the pages show of a candidate's evidence and of a strategy's change.

use crate::harness::{Server, TOKEN};
use crate::support::script::text;
use crate::support::user::{User, copies_examples};

pub(super) fn page(server: &Server<'_>, path: &str) -> String {
    let page = server.ask(TOKEN, "GET", path, "");
    assert_eq!(page.status, 200, "{}", page.text());
    page.text().to_owned()
}

#[test]
fn a_case_that_was_corrected_leaves_the_chart_as_it_leaves_the_report() {
    let user = User::with_skill(copies_examples);
    let evolved = user.ok(&["evolve", "colour"]);
    let id = text(&evolved["id"]);
    let server = user.serve(&[]);
    let drawn = |pairs: &serde_json::Value| {
        page(&server, &format!("/candidates/{id}")).contains(&format!("After {pairs} cases"))
    };
    assert!(drawn(&evolved["pairs"]));

    user.write("cases.csv", user.read("cases.csv").replace("green", "chartreuse"));
    user.ok(&["cases", "import", "colour", "cases.csv"]);
    let report = server.get(&format!("/api/v1/candidates/{id}"));
    assert!(drawn(&report["pairs"]) && !drawn(&evolved["pairs"]));
    assert!(!page(&server, &format!("/candidates/{id}")).contains("Expected: green"));
}

#[test]
fn the_inbox_shows_a_new_script_as_a_diff() {
    let user = User::new(copies_examples);
    user.ok(&["meta", "export", "new"]);
    user.write("new/policy.rhai", user.read("new/policy.rhai") + "private fn less() { 1 < 2 }");
    user.ok(&["meta", "propose", "new"]);
    let inbox = page(&user.serve(&[]), "/approvals");
    assert!(inbox.contains(r#"<div class="added"><span>+</span>private fn less() { 1 &lt; 2 }"#), "{inbox}");
}
