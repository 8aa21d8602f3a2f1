//! A skill's variables are filled alike from a command, a task, a gateway request and a sheet.

use serde_json::{Value, json};

use crate::support::script::{each, text};
use crate::support::user::User;

fn translator() -> User {
    let user = User::new(|_| Ok("chat".into()));
    let prompt = "Reply as {\"a\": 1}.\n\nInto {{language}}: {text}";
    user.ok(&["skill", "new", "translate", "--instructions", prompt]);
    user
}

fn last_sent(user: &User) -> Value {
    user.requests().pop().unwrap()
}

#[test]
fn every_way_of_asking_fills_them_and_no_value_is_filled_again() {
    let user = translator();
    let filled = ["Reply as {\"a\": 1}.", "Into 7: a={{language}}"];
    user.ok(&["run", "--skill", "translate", "--var", "language=7", "--var", "text=a={{language}}"]);
    assert_eq!(each(&last_sent(&user)["messages"], "content"), filled);

    user.write("cases.csv", "Language,text,answer\n7,a={{language}},chat\n");
    assert_eq!(user.ok(&["eval", "translate", "--cases", "cases.csv"])["score"], 1.0);
    assert_eq!(each(&last_sent(&user)["messages"], "content"), filled);

    let server = user.serve(&[]);
    let variables = json!({ "language": 7, "text": "a={{language}}" });
    let task =
        server.post("/api/v1/tasks", json!({ "skill": "translate", "variables": variables })).json(202);
    server.task_when(&task["id"], "succeeded");
    assert_eq!(each(&last_sent(&user)["messages"], "content"), filled);

    let body = json!({ "model": "skill/translate", "messages": [], "variables": variables });
    let reply = server.post("/v1/chat/completions", body).json(200);
    assert_eq!(each(&last_sent(&user)["messages"], "content"), filled);
    assert_eq!((user.requests().len(), last_sent(&user).get("variables")), (4, None));

    // Feedback and the sheet make one case, and the pages know it by its values.
    user.ok(&["feedback", text(&reply["id"]), "--expected", "chat"]);
    assert_eq!(user.ok(&["cases", "import", "translate", "cases.csv"])["imported"], 0);
    assert!(user.text(&["task", "list"]).contains("7 · a={{language}}"));
}

#[test]
fn beside_a_message_they_fill_the_system_message() {
    let user = translator();
    let messages = json!([{ "role": "user", "content": "Now." }]);
    let body =
        json!({ "model": "skill/translate", "messages": messages, "variables": { "language": "Dutch" } });
    let server = user.serve(&[]);
    let reply = server.post("/v1/chat/completions", body).json(200);
    assert_eq!(
        each(&last_sent(&user)["messages"], "content"),
        ["Reply as {\"a\": 1}.\n\nInto Dutch: {text}", "Now."]
    );
    let warnings = server.task_when(&reply["id"], "succeeded")["warnings"].to_string();
    assert!(warnings.contains(r#"nothing fills the variable \"text\""#), "{warnings}");
}

#[test]
fn nothing_to_answer_is_refused() {
    let user = translator();
    user.refused(&["run", "--skill", "translate", "--var", "language"], "NAME=VALUE");
    user.refused(&["run", "--skill", "translate", "--var", "text="], "the goal is empty");
    let server = user.serve(&[]);
    server.post("/api/v1/tasks", json!({ "skill": "translate" })).json(422);
    for variables in [json!({}), json!(["text"]), json!({ "text": "" })] {
        let body = json!({ "model": "skill/translate", "messages": [], "variables": variables });
        assert!(server.post("/v1/chat/completions", body).json(400)["error"]["message"].is_string());
    }
    assert!(user.requests().is_empty());
}
