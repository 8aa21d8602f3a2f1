//! Skills that were written for other agents, with scripts and references and no `allowed-tools`.

use serde_json::{Value, json};

use crate::support::script::*;
use crate::support::user::*;

fn with_folder() -> User {
    let user = User::new(|request| match (request["tools"].is_null(), &results(request)[..]) {
        (true, _) => Ok("A guess.".into()),
        (_, []) => call("read_file", json!({ "path": "references/usage.md" })),
        (_, [word]) => call("run_script", json!({ "script": "scripts/shout.py", "args": [word] })),
        (_, [.., printed]) => Ok((*printed).to_owned()),
    });
    user.write(
        "shout/SKILL.md",
        "---\nname: shout\ndescription: Shouts.\n---\nRead the usage, then run the script.",
    );
    user.write("shout/references/usage.md", "hello");
    user.write("shout/scripts/shout.py", "import sys\nprint(sys.argv[1].upper())");
    user
}

fn run(user: &User) -> Value {
    user.ok(&["run", "Shout.", "--skill", "shout"])
}

#[test]
fn a_skill_says_that_it_cannot_use_its_scripts_until_the_user_agrees() {
    let user = with_folder();
    assert!(
        text(&user.ok(&["skill", "add", "shout"])["warnings"][0]).ends_with("hivewright skill allow shout")
    );
    assert!(text(&run(&user)["caveats"][0]).contains("may not use references/usage.md and 1 more"));
    assert_eq!(user.ok(&["skill", "allow", "shout"])["version"], 2);
    assert_eq!(user.ok(&["skill", "allow", "shout"])["version"], 2);
    let task = run(&user);
    assert!(text(&task["output"]).contains("HELLO") && task["warnings"].is_null(), "{task}");
    assert!(user.ok(&["audit"]).to_string().contains("let it use its scripts"));
}

#[test]
fn the_user_can_agree_when_adding_it() {
    let user = with_folder();
    assert!(user.ok(&["skill", "add", "shout", "--allow-scripts"])["warnings"].is_null());
    assert!(text(&run(&user)["output"]).contains("HELLO"));
}
