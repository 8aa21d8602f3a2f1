//! Correcting and removing cases, and renaming and archiving skills.

use hivewright_core::Digest;
use serde_json::{Value, json};

use crate::support::script::*;
use crate::support::user::*;

fn examples(user: &User, skill: &str) -> Vec<Value> {
    let live = user.ok(&["skill", "show", skill]);
    [&live["examples"], &live["nearest"]["pool"]]
        .into_iter()
        .filter_map(Value::as_array)
        .flatten()
        .cloned()
        .collect()
}

fn was_sent(user: &User, since: usize, input: &str) -> bool {
    user.requests()[since..].iter().any(|request| request.to_string().contains(&json!(input).to_string()))
}

#[test]
fn a_removed_case_leaves_the_live_pool_the_export_and_the_archive() {
    let user = User::with_skill(copies_examples);
    user.ok(&["evolve", "colour", "--promote"]);
    let before = user.ok(&["skill", "show", "colour"]);
    let input = text(&examples(&user, "colour")[0]["input"]).to_owned();
    assert_eq!(user.ok(&["cases", "remove", "colour", Digest::of(&input).short()])["removed"], 1);

    let since = user.requests().len();
    user.ok(&["run", &format!("{input} again"), "--skill", "colour"]);
    assert_eq!(user.ok(&["skill", "show", "colour"])["digest"], before["digest"]);
    user.ok(&["skill", "export", "colour", "out"]);
    assert!(!user.read("out/pool.jsonl").contains(&json!(input).to_string()));
    user.ok(&["skill", "rollback", "colour"]);
    user.ok(&["evolve", "colour"]);
    assert!(was_sent(&user, 0, &input) && !was_sent(&user, since, &input));
}

#[test]
fn doubtful_cases_are_queried_kept_and_never_made_examples() {
    let user = User::with_skill(copies_examples);
    let contradictions = (0..30).step_by(3).map(|n| format!("{n} CHERRY,green\n"));
    let slips = ["a lemon,yelow\n", "a quince,yellw\n", "a pear,grean\n", "a kiwi,gren\n"].map(str::to_owned);
    user.write(
        "more.csv",
        format!("input,expected\n{}", String::from_iter(slips.into_iter().chain(contradictions))),
    );
    let imported = user.ok(&["cases", "import", "colour", "more.csv"]);
    assert_eq!(imported["doubtful"], 14);
    assert!(text(&imported["warnings"][0]).contains("the label \"yellow\""), "{imported}");
    assert!(user.text(&["cases", "import", "colour", "more.csv"]).contains("Warning: case"));
    let doubts = user.ok(&["cases", "doubts", "colour"]);
    let doubted = each(&doubts, "input");
    assert_eq!(doubted.len(), 24);

    user.ok(&["evolve", "colour", "--promote"]);
    let shown = examples(&user, "colour");
    assert!(!shown.is_empty() && shown.iter().all(|example| !doubted.contains(&text(&example["input"]))));
    assert_eq!(user.ok(&["cases", "remove", "colour", "--import", text(&imported["import"])])["removed"], 14);
    assert_eq!(user.ok(&["cases", "doubts", "colour"]), json!([]));
}

#[test]
fn a_misspelt_label_is_refused_in_an_edit_and_warned_of_in_feedback() {
    let user = User::with_skill(copies_examples);
    let id = Digest::of("1 lime");
    let edit = ["cases", "edit", "colour", id.short(), "--expected"];
    user.refused(&[&edit[..], &["gren"]].concat(), "green");
    user.refused(&[&edit[..], &[" "]].concat(), "is empty");
    assert_eq!(user.ok(&[&edit[..], &["gren", "--force"]].concat())["previous"], "green");
    assert_eq!(user.ok(&[&edit[..], &["purple"]].concat())["warnings"], json!([]));

    let task = user.ok(&["run", "a lemon", "--skill", "colour"]);
    let recorded = user.ok(&["feedback", text(&task["id"]), "--expected", "yelow"]);
    assert_eq!(recorded["case"]["expected"], "yelow");
    assert!(text(&recorded["warnings"][0]).contains("\"yellow\""), "{recorded}");
}

#[test]
fn a_renamed_skill_evolves_exports_and_takes_edits() {
    let user = User::with_skill(copies_examples);
    let before = user.ok(&["skill", "show", "colour"]);
    assert_eq!(user.ok(&["skill", "rename", "colour", "hue"])["digest"], before["digest"]);
    user.refused(&["cases", "list", "colour"], "renamed to hue");
    user.refused(&["skill", "rename", "hue", "planner"], "cannot be replaced");
    user.ok(&["skill", "export", "hue"]);
    assert!(user.read("hue/SKILL.md").contains("name: hue"));
    user.refused(&["skill", "propose", "hue", "hue"], "the same as version 1");
    user.write("hue/SKILL.md", user.read("hue/SKILL.md") + "\nBe brief.");
    assert_eq!(user.ok(&["skill", "propose", "hue", "hue"])["skill"], "hue");
    assert_eq!(user.ok(&["evolve", "hue", "--promote"])["state"], "promoted");
    assert_eq!(user.ok(&["run", "a lime", "--skill", "colour"])["skill"], "hue");
}

#[test]
fn an_archived_skill_is_unlisted_and_refuses_tasks_until_it_is_back() {
    let user = User::with_skill(copies_examples);
    user.ok(&["skill", "archive", "colour"]);
    user.refused(&["skill", "archive", "general"], "cannot be archived");
    assert_eq!(user.ok(&["skill", "list"]), json!([]));
    assert_eq!(each(&user.ok(&["skill", "list", "--archived"]), "name"), ["colour"]);
    user.refused(&["run", "a lime", "--skill", "colour"], "skill unarchive colour");
    user.ok(&["skill", "unarchive", "colour"]);
    assert_eq!(user.ok(&["run", "a lime", "--skill", "colour"])["skill"], "colour");
}
