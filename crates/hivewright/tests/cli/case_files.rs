//! Importing and exporting files of cases, and the grader that they suggest.

use serde_json::{Value, json};

use crate::support::user::*;

fn translator() -> User {
    let user = User::new(copies_examples);
    for name in ["translate", "copy"] {
        user.ok(&["skill", "new", name, "--instructions", "Translate into {{language}}: {{text}}"]);
    }
    user.write("phrases.csv", "language,text,answer,topic\nFrench,cat,chat,pets\nGerman,cat,Katze,pets\n");
    user
}

#[test]
fn a_dry_run_shows_how_a_file_is_understood_and_does_nothing() {
    let user = translator();
    let arguments = ["cases", "import", "translate", "phrases.csv", "--group", "topic", "--dry-run"];
    let report = user.ok(&arguments);
    assert_eq!(report["preview"][1]["variables"], json!({ "language": "German", "text": "cat" }));
    assert_eq!(report["preview"][1]["group"], "pets");
    let text = user.text(&arguments);
    for part in
        ["Layout: table. Cases: 2.", "{{language}}  German", "\"answer\" is taken as the expected answer"]
    {
        assert!(text.contains(part), "{text}");
    }
    assert_eq!(user.ok(&["eval", "translate", "--cases", "phrases.csv", "--dry-run"])["cases"], 2);
    assert_eq!(user.ok(&["cases", "list", "translate"]), json!([]));
    assert_eq!(user.requests(), [Value::Null; 0]);
}

#[test]
fn exported_cases_import_into_another_skill_as_the_same_cases() {
    let user = translator();
    let turns =
        ["user", "assistant", "user", "assistant"].map(|role| json!({ "role": role, "content": role }));
    user.write("chat.jsonl", json!({ "messages": turns }).to_string());
    for file in ["phrases.csv", "chat.jsonl"] {
        user.ok(&["cases", "import", "translate", file]);
    }
    let listed = user.ok(&["cases", "list", "translate"]);
    assert_eq!(listed[0]["variables"]["language"], "French");
    assert_eq!(listed[2]["messages"], json!(turns[..3]));
    for (file, imported) in [("out.jsonl", 3), ("out.csv", 0)] {
        assert_eq!(user.ok(&["cases", "export", "translate", file])["exported"], 3);
        assert_eq!(user.ok(&["cases", "import", "copy", file])["imported"], imported);
        assert_eq!(user.ok(&["cases", "list", "copy"]), listed);
    }
    user.refused(&["cases", "export", "translate", "out.csv"], "already exists");
}

#[test]
fn an_import_suggests_a_grader_that_fits_the_answers() {
    let user = User::new(copies_examples);
    user.ok(&["skill", "new", "sums", "--instructions", "Add."]);
    user.write("sums.csv", "input,expected\n1 and 1,Two ones. #### 2\n2 and 2,Two twos. #### 4\n");
    let arguments = ["cases", "import", "sums", "sums.csv"];
    assert_eq!(user.ok(&arguments)["suggested_grader"]["grader"]["kind"], "number");
    let evaluated = user.text(&["eval", "sums", "--cases", "sums.csv", "--dry-run"]);
    assert!(evaluated.contains("To use it, pass --grader number"), "{evaluated}");

    assert!(user.text(&arguments).contains("hivewright skill propose sums --grader number"));
    let proposed = user.text(&["skill", "propose", "sums", "--grader", "number"]);
    let (_, next) = proposed.split_once("Next: hivewright candidate promote ").unwrap();
    let (id, _) = next.split_once(" --override").unwrap();
    user.ok(&["candidate", "promote", id, "--override", "a better grader"]);
    assert!(user.ok(&arguments)["suggested_grader"].is_null());
    assert!(user.text(&["skill", "show", "sums"]).contains("[instructions]\nAdd."));
}

#[test]
fn a_new_skill_takes_its_grader_from_a_flag() {
    let user = User::new(copies_examples);
    user.ok(&["skill", "new", "sums", "--instructions", "Add.", "--grader", "number"]);
    user.ok(&["skill", "export", "sums"]);
    assert!(user.read("sums/skill.toml").contains("kind = \"number\""));
    user.refused(&["skill", "propose", "sums", "sums", "--grader", "json"], "cannot be used with");
}
