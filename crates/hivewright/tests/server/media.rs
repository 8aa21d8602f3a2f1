//! Images, PDFs and sounds at the gateway.

use serde_json::{Value, json};

use crate::harness::{Response, Server};
use crate::support::media::*;
use crate::support::script::*;
use crate::support::user::User;

fn image(mark: &str) -> Value {
    json!({ "type": "image_url", "image_url": { "url": format!("data:image/png;base64,{}", base64(&png(mark))) } })
}

fn document(text: &str) -> Value {
    json!({ "type": "file", "file": { "file_data": format!("data:application/pdf;base64,{}", base64(&pdf(text))) } })
}

fn ask(server: &Server<'_>, skill: &str, part: Value) -> Response {
    let content = [part, json!({ "type": "text", "text": "What is this?" })];
    server.post(
        "/v1/chat/completions",
        json!({ "model": skill, "messages": [{ "role": "user", "content": content }] }),
    )
}

fn reader(settings: &str) -> User {
    let user = User::new(sees);
    user.write("hivewright.toml", settings);
    user.ok(&["skill", "new", "read", "--instructions", "Say what it shows."]);
    user
}

#[test]
fn a_corrected_request_with_an_image_is_the_case_that_a_sheet_would_give() {
    let user = reader("");
    let server = user.serve(&[]);
    let reply = ask(&server, "read", image("red")).json(200);
    user.ok(&["feedback", text(&reply["id"]), "--expected", "red"]);
    user.write("a.png", png("red"));
    user.write("cases.csv", "question,photo,expected\nWhat is this?,file://a.png,red\n");
    let import =
        user.ok(&["cases", "import", "read", "cases.csv", "--input", "question", "--input", "photo"]);
    assert_eq!(
        (&import["imported"], each(&user.ok(&["cases", "list", "read"]), "input")),
        (&json!(0), vec!["What is this?"])
    );
}

#[test]
fn two_images_under_one_system_message_are_two_cases() {
    let user = reader("");
    let server = user.serve(&[]);
    for colour in ["red", "green"] {
        let messages = json!([{ "role": "system", "content": "Be brief." }, { "role": "user", "content": [image(colour)] }]);
        let reply =
            server.post("/v1/chat/completions", json!({ "model": "read", "messages": messages })).json(200);
        user.ok(&["feedback", text(&reply["id"]), "--expected", colour]);
    }
    let evaluation = user.ok(&["eval", "read"]);
    assert_eq!((&evaluation["cases"], &evaluation["score"]), (&json!(2), &json!(1.0)));
}

#[test]
fn media_is_not_stored_where_the_settings_say_so() {
    let user = reader("gateway.keep_media = false");
    let reply = ask(&user.serve(&[]), "read", image("red")).json(200);
    assert_eq!(reply["choices"][0]["message"]["content"], "red");
    assert_eq!(user.ok(&["task", "show", text(&reply["id"])])["inputs"], json!({}));
}

#[test]
fn a_pdf_passes_through_unless_the_model_is_known_to_lack_it() {
    let user = reader("");
    ask(&user.serve(&[]), "read", document("Total 12.50")).json(200);
    assert_eq!(user.requests()[0]["messages"][1]["content"][0], document("Total 12.50"));

    let user = reader("transcriber = 'openai-compatible/hears'\nproviders.openai-compatible.media = []");
    let server = user.serve(&[]);
    let sound =
        json!({ "type": "input_audio", "input_audio": { "data": base64(&wav("Hello")), "format": "wav" } });
    for (part, given) in [
        (document("Total 12.50"), "The text of attachment-01.pdf:\nTotal 12.50"),
        (sound, "A transcript of attachment-01.wav:\nHello"),
    ] {
        let reply = ask(&server, "read", part).json(200);
        assert_eq!(user.requests().pop().unwrap()["messages"][1]["content"][0]["text"], given);
        assert_eq!(user.ok(&["task", "show", text(&reply["id"])])["inputs"].as_object().unwrap().len(), 1);
    }
    let refusal = ask(&server, "read", image("red")).json(400);
    assert!(text(&refusal["error"]["message"]).contains("use a model that takes images"));
}

#[test]
fn a_skill_with_tools_gets_the_media_as_files() {
    let user = builder("read_file", |request| Ok(task(request).contains("Total 12.50").to_string()));
    let reply = ask(&user.serve(&[]), "build", document("Total 12.50")).json(200);
    assert_eq!(reply["choices"][0]["message"]["content"], "true");
}
