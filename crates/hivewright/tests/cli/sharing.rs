//! Two hives that share a skill through a git repository. The receiver's state is in the folder `other`.

use std::process::Command;

use serde_json::{Value, json};

use crate::support::programs::succeed;
use crate::support::script::fruit::names_colours;
use crate::support::script::*;
use crate::support::user::*;

fn git(user: &User, arguments: &[&str]) {
    let identity =
        ["-c", "user.name=Tester", "-c", "user.email=tester@example.com", "-c", "init.defaultBranch=main"];
    succeed(Command::new("git").args(identity).args(arguments).current_dir(user.path("")));
}

fn push(user: &User) {
    git(user, &["-C", "checkout", "add", "--all"]);
    git(user, &["-C", "checkout", "commit", "--message", "Publish"]);
    git(user, &["-C", "checkout", "push", "origin", "HEAD:main"]);
}

fn receiver(user: &User, arguments: &[&str]) -> Value {
    user.ok(&[arguments, &["--home", "other"]].concat())
}

/// Makes `prompt` the publisher's live version, by proof unless there is an `excuse`, and pushes it.
fn release(user: &User, prompt: &str, excuse: &[&str]) {
    user.write("prompt.txt", prompt);
    let id = user.ok(&["skill", "propose", "colour", "--prompt", "prompt.txt"])["id"].clone();
    user.ok(&["candidate", "replay", text(&id)]);
    user.ok(&[&["candidate", "promote", text(&id)], excuse].concat());
    user.ok(&["skill", "publish", "colour", "checkout"]);
    push(user);
}

/// Both have a version that gets limes wrong, and each has cases of its own.
fn two_hives() -> User {
    let user = fruit::with_files(names_colours, 200);
    user.ok(&["skill", "new", "colour", "--prompt", "bad.txt"]);
    user.ok(&["cases", "import", "colour", "cases.csv"]);
    git(&user, &["init", "--bare", "shared.git"]);
    git(&user, &["clone", "shared.git", "checkout"]);
    user.write("checkout/README.md", "Our skills.");
    user.ok(&["skill", "publish", "colour", "checkout"]);
    push(&user);
    let added =
        receiver(&user, &["skill", "add", &format!("file://{}#colour", user.path("shared.git").display())]);
    assert_eq!(added["digest"], user.ok(&["skill", "show", "colour"])["digest"]);
    user.write("own.csv", user.read("cases.csv").replace(' ', " of our own "));
    receiver(&user, &["cases", "import", "colour", "own.csv"]);
    user
}

#[test]
fn a_good_update_passes_on_the_receivers_cases_and_a_bad_one_is_refused() {
    let user = two_hives();
    assert!(receiver(&user, &["skill", "update", "colour"])["id"].is_null());

    release(&user, "Name the colour, and take care over each and every fruit.", &[]);
    let update = receiver(&user, &["skill", "update", "colour"]);
    let lineage = &update["upstream"]["provenance"]["lineage"];
    assert_eq!((&lineage[0]["proof"]["candidate_score"], &lineage[1]["version"]), (&json!(1.0), &json!(1)));
    user.refused(&["candidate", "promote", text(&update["id"]), "--home", "other"], "replay");
    assert_eq!(receiver(&user, &["candidate", "replay", text(&update["id"])])["verdict"], "passed");
    assert!(last(user.requests().last().unwrap()).contains("of our own"));
    receiver(&user, &["candidate", "promote", text(&update["id"])]);

    release(&user, "Name the colour, but forget banana and forget lime.", &["--override", "a mistake"]);
    let update = receiver(&user, &["skill", "update", "colour"]);
    assert_eq!(receiver(&user, &["candidate", "replay", text(&update["id"])])["verdict"], "rejected");
    user.refused(&["candidate", "promote", text(&update["id"]), "--home", "other"], "replay");
    assert_eq!(receiver(&user, &["skill", "show", "colour"])["version"], 2);
}

#[test]
fn an_update_gains_no_tool_command_or_script_without_consent_and_never_the_grader() {
    let user = two_hives();
    let document =
        user.read("checkout/colour/SKILL.md").replace("name: colour", "name: colour\nallowed-tools: shell");
    user.write("checkout/colour/SKILL.md", &document);
    user.write("checkout/colour/scripts/run.sh", "true");
    user.write("checkout/colour/skill.toml", "[grader]\nkind = 'check'\n[work]\nchecks = ['true']");
    push(&user);
    user.refused(&["skill", "update", "colour", "--home", "other"], "adds the tool `shell`");

    user.write("checkout/colour/SKILL.md", format!("{document}\nBe kind."));
    let partial = receiver(&user, &["skill", "update", "colour", "checkout/colour"]);
    assert_eq!((partial["withheld"].as_array().unwrap().len(), &partial["risks"]), (3, &json!([])));
    assert!(partial["upstream"]["provenance"].is_null(), "an edited folder has no proof");
    let whole = receiver(&user, &["skill", "update", "colour", "checkout/colour", "--allow-tools"]);
    assert_eq!(
        whole["risks"],
        json!(["adds the tool shell", "changes scripts/run.sh", "changes how its work is checked"])
    );
}

#[test]
fn examples_are_published_only_when_asked_for_and_an_edit_is_not_overwritten() {
    let user = User::with_skill(copies_examples);
    user.ok(&["evolve", "colour", "--promote"]);
    let has_a_case = || {
        std::fs::read_dir(user.path("out"))
            .unwrap()
            .any(|file| std::fs::read_to_string(file.unwrap().path()).unwrap().contains("lime"))
    };
    user.ok(&["skill", "publish", "colour", "out", "--with-examples"]);
    assert!(has_a_case());
    assert_eq!(
        user.ok(&["skill", "publish", "colour", "out"])["provenance"]["left_out"],
        json!(["examples"])
    );
    assert!(!has_a_case());

    user.write("out/SKILL.md", "My notes.");
    user.refused(&["skill", "publish", "colour", "out"], "--force");
    assert_eq!(user.read("out/SKILL.md"), "My notes.");
    user.ok(&["skill", "publish", "colour", "out", "--force"]);
}

#[test]
fn a_source_that_cannot_be_used_says_why() {
    let user = two_hives();
    user.refused(&["skill", "add", "shared.git#absent"], "no folder absent");
    user.refused(&["skill", "add", "shared.git#../checkout"], "not a path inside");
    user.refused(&["skill", "update", "colour"], "name a folder or a git URL");
    let absent = format!("file://{}", user.path("absent.git").display());
    assert!(text(&user.exits(1, &["skill", "add", &absent])["error"]).starts_with("cannot fetch"));
    user.write("checkout/second/SKILL.md", "---\nname: second\ndescription: Another.\n---\nAnswer.");
    push(&user);
    user.refused(&["skill", "add", "shared.git"], "one of #colour #second");
}
