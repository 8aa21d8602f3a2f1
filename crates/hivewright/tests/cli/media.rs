//! Images, PDFs and sounds as the inputs of tasks and cases.

use serde_json::{Value, json};

use crate::support::media::*;
use crate::support::script::*;
use crate::support::user::*;

const TRANSCRIBER: &str = "transcriber = 'openai-compatible/hears'\n";
const SEES: &str = "providers.openai-compatible.media = ['image']\n";

fn reader(script: Script) -> User {
    let user = User::new(script);
    user.ok(&["skill", "new", "read", "--instructions", "Say what it shows."]);
    user
}

fn last_content(user: &User) -> Value {
    user.requests().pop().unwrap()["messages"].as_array().unwrap().last().unwrap()["content"].clone()
}

/// One question about each of many images, which lie in folders named for their answers.
fn write_sheet(user: &User, count: usize) {
    let mut sheet = "question,photo,expected\n".to_owned();
    for n in 0..count {
        let colour = ["red", "green"][n % 2];
        user.write(&format!("data/{colour}/{n}.png"), png(&format!("{colour} {n}")));
        sheet += &format!("Which colour has the thing in this photo?,file://{colour}/{n}.png,{colour}\n");
    }
    user.write("data/cases.csv", sheet);
}

const IMPORT: [&str; 8] =
    ["cases", "import", "read", "data/cases.csv", "--input", "question", "--input", "photo"];

#[test]
fn a_model_gets_what_it_takes_as_it_is_and_the_rest_as_text() {
    let user = reader(|_| Ok("Read.".into()));
    user.write("a.png", png("red"));
    user.write("b.pdf", pdf("Total 12.50"));
    user.write("c.wav", wav("Where is my card?"));
    let run =
        ["run", "Sum up.", "--skill", "read", "--input", "a.png", "--input", "b.pdf", "--input", "c.wav"];
    user.write("hivewright.toml", TRANSCRIBER);
    user.ok(&run);
    let text = "Sum up.\n\nThe text of b.pdf:\nTotal 12.50\n\nA transcript of c.wav:\nWhere is my card?";
    assert_eq!(each(&last_content(&user), "type"), ["image_url", "text"]);
    assert_eq!(last_content(&user)[1]["text"], text);
    assert!(each(&user.ok(&["task", "trace"]), "lane").contains(&"transcript of c.wav"));

    user.write("hivewright.toml", "providers.openai-compatible.media = ['image', 'pdf', 'sound']");
    user.ok(&run);
    let parts = last_content(&user);
    assert_eq!(each(&parts, "type"), ["text", "image_url", "text", "file", "text", "input_audio", "text"]);
    assert_eq!(
        parts[5]["input_audio"],
        json!({ "data": base64(&wav("Where is my card?")), "format": "wav" })
    );
}

#[test]
fn a_spoken_request_needs_no_goal_and_its_transcript_is_charged() {
    let user = reader(|_| Ok("In the post.".into()));
    user.write("ask.wav", wav("Where is my card?"));
    let prices = "prices.'openai-compatible/hears' = { input = 1000000, output = 0 }";
    user.write("hivewright.toml", format!("{TRANSCRIBER}{prices}"));
    let task = user.ok(&["run", "--skill", "read", "--input", "ask.wav"]);
    assert_eq!((text(&task["output"]), &task["cost_usd"]), ("In the post.", &json!(4.0)));
    assert_eq!(last_content(&user), "A transcript of ask.wav:\nWhere is my card?");
}

#[test]
fn what_cannot_be_given_is_refused_before_any_call() {
    let user = reader(sees);
    user.write("hivewright.toml", "providers.openai-compatible.media = []");
    for (name, content, cause) in [
        ("a.png", png("red"), "use a model that takes images"),
        ("a.wav", wav("Hello"), "name a `transcriber`"),
        ("scan.pdf", pdf_drawing("0 0 9 9 re f"), "scan.pdf has no text"),
        ("cut.pdf", pdf("Total")[..60].to_vec(), "damaged"),
        ("loop.pdf", pdf_drawing("/X Do"), "damaged"),
        ("a.tiff", b"II*\0\x08\0\0\0".to_vec(), "it takes PNG, JPEG"),
    ] {
        user.write(name, content);
        let ran = user.command(&["run", "Read.", "--skill", "read", "--input", name]).output().unwrap();
        let said = String::from_utf8_lossy(&ran.stderr) + String::from_utf8_lossy(&ran.stdout);
        assert!(!ran.status.success() && said.contains(cause), "{name}: {said}");
    }
    assert!(user.requests().is_empty());
}

#[test]
fn a_skill_with_tools_reads_a_pdf_and_says_what_its_model_was_not_shown() {
    let user =
        builder("read_file", |request| in_turn(request, &[call("read_file", json!({ "path": "b.pdf" }))]));
    user.write("in/a.png", png("red"));
    user.write("in/b.pdf", pdf("Total 12.50"));
    user.write("in/icons/c.png", png("icon"));
    let run = ["run", "Read.", "--skill", "build", "--no-plan", "--input", "in"];
    assert!(user.ok(&run)["warnings"].to_string().contains("is not known to take a.png"));
    assert_eq!(results(&user.requests().pop().unwrap()), ["Total 12.50"]);
    user.write("hivewright.toml", SEES);
    user.ok(&run);
    assert_eq!(marks(&user.requests().pop().unwrap()), ["red"]);
}

#[test]
fn a_skill_with_tools_goes_on_without_an_image_that_the_provider_refuses() {
    let user = builder("read_file", |request| match marks(request).is_empty() {
        true => Ok("Done.".into()),
        false => Err((400, "the image is too large".into())),
    });
    user.write("hivewright.toml", SEES);
    user.write("a.png", png("red"));
    let task = user.ok(&["run", "Shrink it.", "--skill", "build", "--no-plan", "--input", "a.png"]);
    assert!(task["warnings"].to_string().contains("the image is too large"));
}

#[test]
fn a_case_that_its_model_cannot_be_given_has_no_grade_and_stops_no_other() {
    let user = reader(sees);
    user.write("a.png", png("red"));
    user.write("scan.pdf", pdf_drawing("0 0 9 9 re f"));
    user.write("cases.csv", "input,expected\nfile://a.png,red\nfile://scan.pdf,red\n");
    let results = &user.ok(&["eval", "read", "--cases", "cases.csv"])["results"];
    assert_eq!((&results[0]["score"], &results[1]["score"]), (&json!(1.0), &Value::Null));
    assert!(text(&results[1]["problem"]).contains("has no text"));
}

#[test]
fn cases_with_one_question_and_many_images_are_separate_evidence_and_keep_their_names_from_the_model() {
    let user = reader(sees);
    write_sheet(&user, 40);
    let imported = user.ok(&IMPORT);
    assert_eq!(imported["held_out"], imported["held_out_groups"]);
    assert!((10..30).contains(&imported["held_out"].as_u64().unwrap()));
    std::fs::remove_dir_all(user.path("data")).unwrap();
    let evaluation = user.ok(&["eval", "read"]);
    assert_eq!((&evaluation["score"], &evaluation["cases"]), (&json!(1.0), &json!(40)));
    assert!(text(&evaluation["results"][0]["files"][0]).ends_with(".png"));
    assert_eq!(last_content(&user)[1]["text"], "Which colour has the thing in this photo?");
}

#[test]
fn exported_cases_bring_their_files_and_import_as_the_same_cases() {
    let user = reader(sees);
    write_sheet(&user, 4);
    user.ok(&IMPORT);
    for (skill, file) in [("one", "out.csv"), ("two", "out.jsonl")] {
        assert_eq!(user.ok(&["cases", "export", "read", file])["exported"], 4);
        user.ok(&["skill", "new", skill, "--instructions", "Look."]);
        user.ok(&["cases", "import", skill, file]);
        assert_eq!(user.ok(&["cases", "list", skill]), user.ok(&["cases", "list", "read"]));
    }
}

#[test]
fn a_variable_takes_a_text_file_or_points_to_its_image() {
    let user = User::new(sees);
    user.write("prompt.txt", "Does {{after}} differ from {{before}}? {{rules}}");
    user.write("rules.txt", "Be brief.\n");
    user.write("1.png", png("yes"));
    user.write("2.png", png("no"));
    user.write(
        "cases.csv",
        "after,before,rules,expected\nfile://1.png, FILE://./2.png,file://rules.txt,yes\n",
    );
    assert_eq!(user.ok(&["eval", "prompt.txt", "--cases", "cases.csv"])["score"], 1.0);
    let parts = last_content(&user);
    assert_eq!(
        (text(&parts[0]["text"]), text(&parts[2]["text"])),
        ("attachment-01.png", "attachment-02.png")
    );
    assert_eq!(parts[4]["text"], "Does [attachment-01.png] differ from [attachment-02.png]? Be brief.");
}

#[test]
fn a_cell_reaches_nothing_outside_the_sheets_folder_or_hidden_in_it() {
    let user = reader(sees);
    user.write("secret.txt", "key");
    user.write("data/.env", "key");
    user.write("data/a.bin", b"\0\x01");
    user.write("data/large.png", png(&"x".repeat(32 << 20)));
    std::os::unix::fs::symlink("../secret.txt", user.path("data/link.txt")).unwrap();
    for (link, cause) in [
        ("../secret.txt", "leads out"),
        (user.path("secret.txt").to_str().unwrap(), "leads out"),
        ("link.txt", "leads out"),
        (".env", "is hidden"),
        ("gone.png", "cannot read gone.png"),
        ("a.bin", "is not UTF-8 text"),
        ("large.png", "32 MiB"),
    ] {
        user.write("data/cases.csv", format!("input,expected\nplain,yes\nfile://{link},yes\n"));
        user.refused(&IMPORT[..4], cause);
    }
    assert_eq!(user.ok(&["cases", "list", "read"]), json!([]));
}

fn judges_by_sight(request: &Value) -> Reply {
    if !is_judging(request) {
        return sees(request);
    }
    Ok(ruling(if marks(request).is_empty() { "fail" } else { "pass" }))
}

#[test]
fn a_judge_sees_the_image_and_gives_no_grade_if_it_cannot() {
    let user = reader(judges_by_sight);
    user.write("a.png", png("red"));
    user.write("cases.csv", "input\nfile://a.png\n");
    let eval = ["eval", "read", "--cases", "cases.csv", "--rubric", "It is true to the image."];
    assert!(text(&user.exits(1, &eval)["error"]).contains("the judge cannot grade it"));
    user.write("hivewright.toml", SEES);
    assert_eq!(user.ok(&eval)["score"], 1.0);
}

/// It names the colour only once it has a lesson, and writes that only if it sees a failed case's image.
fn learns_by_sight(request: &Value) -> Reply {
    if request["response_format"].to_string().contains("root_cause") {
        let lessons = Vec::from_iter(
            marks(request).first().map(|_| json!({ "kind": "approach", "text": "look closely" })),
        );
        return reflection("missing_knowledge", json!({ "lessons": lessons }));
    }
    if system(request).contains("look closely") { sees(request) } else { Ok("blue".into()) }
}

#[test]
fn a_skill_that_reads_images_is_evolved_and_proved() {
    let user = reader(learns_by_sight);
    user.write("hivewright.toml", SEES);
    write_sheet(&user, 120);
    user.ok(&IMPORT);
    user.ok(&["evolve", "read", "--promote"]);
    assert_eq!(user.ok(&["eval", "read"])["score"], 1.0);
}

#[test]
fn a_program_gets_a_cases_files() {
    let user = reader(sees);
    write_sheet(&user, 2);
    let program = r#"python3 -c "import json; print(open(json.loads(input())['files'][0], 'rb').read()[9:].decode().split()[0])""#;
    let eval = ["eval", "read", "--cases", "data/cases.csv", "--input", "photo", "--program", program];
    assert_eq!(user.ok(&eval)["score"], 1.0);
}
