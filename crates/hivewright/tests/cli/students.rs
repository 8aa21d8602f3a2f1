//! `distill` on labelled cases, Worm's operators that need an encoder, and what free text has instead.

use serde_json::{Value, json};

use crate::support::media::{base64, wav};
use crate::support::script::*;
use crate::support::topics::{import, message, sorter, sorts};
use crate::support::user::*;

fn run(user: &User, message: &str) -> Value {
    user.ok(&["run", message, "--skill", "sort"])
}

fn cases(user: &User, split: &str) -> Vec<Value> {
    let all = user.ok(&["cases", "list", "sort"]);
    all.as_array().unwrap().iter().filter(|case| case["split"] == split).cloned().collect()
}

#[test]
fn a_student_is_proved_answers_what_it_knows_and_is_rolled_back_like_any_change() {
    let user = sorter(sorts, 400);
    user.write("hivewright.toml", "[prices.'openai-compatible/scripted']\ninput = 100.0\noutput = 100.0");
    let report = user.ok(&["distill", "sort", "--promote"]);
    assert_eq!((&report["verdict"], &report["agreement"]), (&json!("passed"), &json!(1.0)), "{report:#}");
    assert!(report["coverage"].as_f64().unwrap() > 0.85, "{report:#}");
    assert_eq!(report["student"]["rows"], cases(&user, "search").len());
    assert!(report["student"]["saved_usd_per_1000"].as_f64().unwrap() > 1.0, "{report:#}");

    assert!(text(&user.ok(&["distill", "sort"])["summary"]).contains("same student as the live one"));

    let calls = user.requests().len();
    let task = run(&user, "parcel courier never arrived");
    assert_eq!([&task["output"], &task["answered_by"]], ["delivery", "student"]);
    assert_eq!(user.requests().len(), calls);
    let task = run(&user, "what is the capital of Peru");
    assert_eq!([&task["output"], &task["answered_by"], &task["passed_on"]], ["other", "model", "unfamiliar"]);
    assert!(user.ok(&["eval", "sort"])["student"]["coverage"].as_f64().unwrap() > 0.85);
    assert!(user.text(&["skill", "diff", "sort"]).contains("promises 95% agreement"));

    user.ok(&["skill", "rollback", "sort"]);
    assert_eq!(run(&user, "parcel courier never arrived")["answered_by"], "model");
}

#[test]
fn a_student_travels_in_its_skills_folder() {
    let user = sorter(sorts, 400);
    user.ok(&["distill", "sort", "--promote"]);
    user.ok(&["skill", "export", "sort", "out"]);
    let elsewhere = user.ok(&["skill", "add", "out", "--home", "elsewhere"]);
    assert_eq!(elsewhere["digest"], user.ok(&["skill", "show", "sort"])["digest"]);
    let asked = ["run", "invoice charged twice payment", "--skill", "sort", "--home"];
    assert_eq!(user.ok(&[&asked[..], &["elsewhere"]].concat())["answered_by"], "student");

    user.write("out/student.bin", "not weights");
    user.refused(&["skill", "add", "out", "--home", "damaged"], "weights are damaged");
    std::fs::remove_file(user.path("out/student.bin")).unwrap();
    user.refused(&["skill", "add", "out", "--home", "missing"], "student.bin is missing");
}

#[test]
fn with_too_few_rows_it_says_how_many_it_needs_and_that_many_do() {
    sorter(sorts, 0).refused(&["distill", "sort"], "needs at least 144");
    let user = sorter(sorts, 60);
    let report = user.ok(&["distill", "sort", "--promote"]);
    assert!(
        report["verdict"] == "inconclusive" && text(&report["summary"]).contains("too few rows"),
        "{report}"
    );
    let more = 2 * report["more_cases"].as_u64().unwrap() as usize;
    assert_eq!(sorter(sorts, 60 + more * 3 / 2).ok(&["distill", "sort"])["verdict"], "passed");
}

#[test]
fn labels_that_nothing_predicts_give_no_student() {
    let user = sorter(sorts, 0);
    let mut random = fastrand::Rng::with_seed(1);
    import(&user, (0..400).map(|n| (message(n).0, ["heads", "tails"][random.usize(..2)])));
    let report = user.ok(&["distill", "sort", "--promote"]);
    assert!(text(&report["summary"]).contains("No student of these rows agrees"), "{report}");
    assert_eq!(user.ok(&["skill", "show", "sort"])["version"], 1);
}

#[test]
fn a_model_that_differs_from_the_labels_can_be_left_out() {
    let user = sorter(|_| Ok("billing".into()), 400);
    (1000..1060).for_each(|n| drop(run(&user, &message(n).0)));
    assert!(text(&user.ok(&["distill", "sort", "--agreement", "0.97"])["summary"]).contains("--labels-only"));
    let report = user.ok(&["distill", "sort", "--agreement", "0.97", "--labels-only"]);
    assert_eq!((&report["verdict"], &report["agreement"]), (&json!("passed"), &json!(1.0)));
    assert!(report["student"]["live"]["audit_bar"].as_f64() < Some(0.5));
}

#[test]
fn what_cannot_be_distilled_is_refused_with_the_way_out() {
    let user = sorter(sorts, 0);
    import(&user, (0..200).map(|n| (message(n).0, format!("Dear customer {n}"))));
    for cause in ["free text", "--to MODEL", "--fine-tuning"] {
        user.refused(&["distill", "sort"], cause);
    }
    for share in ["1", "95", "-0.1", "NaN"] {
        user.refused(&["distill", "sort", "--agreement", share], "a share from 0 to below 1");
    }
    builder("write_file", sorts).refused(&["distill", "build"], "works with tools");
    User::with_skill(sorts).refused(&["distill", "colour"], "HIVEWRIGHT_ENCODER");
}

#[test]
fn a_removed_case_leaves_the_student_at_its_next_fit_though_the_model_has_answered_it() {
    let user = sorter(sorts, 400);
    let case = cases(&user, "search").remove(0);
    run(&user, text(&case["input"]));
    let rows = user.ok(&["distill", "sort", "--promote"])["student"]["rows"].as_u64().unwrap();
    user.ok(&["cases", "remove", "sort", text(&case["id"])]);
    assert_eq!(user.ok(&["distill", "sort"])["student"]["rows"], rows - 1);
}

#[test]
fn a_proof_lapses_when_its_cases_are_corrected_and_a_new_look_is_a_new_attempt() {
    let user = sorter(sorts, 400);
    let id = text(&user.ok(&["distill", "sort"])["id"]).to_owned();
    import(&user, (0..400).map(|n| (message(n).0, message(n + n % 2).1)));
    user.refused(&["candidate", "promote", &id], "the cases as they are now");
    assert_eq!(user.ok(&["candidate", "replay", &id])["verdict"], "rejected");
    assert!(user.text(&["audit"]).contains("attempt 2"));
}

#[test]
fn a_student_that_was_hardly_compared_with_the_model_is_held_to_its_promise() {
    let report = sorter(|_| Ok("billing".into()), 400).ok(&["distill", "sort", "--max-pairs", "3"]);
    assert_eq!(report["student"]["live"]["audit_bar"], 0.95);
}

#[test]
fn approving_a_students_answer_makes_no_label() {
    let user = sorter(sorts, 400);
    user.ok(&["distill", "sort", "--promote"]);
    user.ok(&["feedback", text(&run(&user, "parcel courier never arrived")["id"]), "--score", "1"]);
    let all = user.ok(&["cases", "list", "sort"]);
    assert_eq!(all.as_array().unwrap().iter().filter(|case| case["expected"].is_string()).count(), 400);
}

#[test]
fn the_model_answers_while_the_encoder_is_down_and_no_evaluation_passes_that_off_as_the_students() {
    let user = sorter(sorts, 400);
    user.ok(&["distill", "sort", "--promote"]);
    user.write("hivewright.toml", "[calls]\nretries = 0");
    let task = run(&user, &format!("parcel courier {UNENCODABLE}"));
    assert_eq!([&task["output"], &task["passed_on"]], ["delivery", "unavailable"]);
    user.write("more.csv", format!("input,expected\nparcel courier {UNENCODABLE},delivery"));
    assert!(user.exits(1, &["eval", "sort", "--cases", "more.csv"]).to_string().contains("encoder is down"));
}

#[test]
fn inside_a_program_as_at_the_gateway_a_transcript_is_left_to_the_model() {
    let user = sorter(|_| Ok("billing".into()), 400);
    user.ok(&["distill", "sort", "--agreement", "0", "--promote"]);
    user.write("hivewright.toml", "transcriber = 'openai-compatible/hears'");
    user.write("one.csv", "input,expected\nany,delivery");
    let program =
        r#"curl -sS "$OPENAI_BASE_URL/chat/completions" -H "Authorization: Bearer $OPENAI_API_KEY" -d @body"#;
    let words = json!({ "type": "text", "text": "parcel courier never arrived" });
    let sound = json!({ "data": base64(&wav("parcel tracking")), "format": "wav" });
    let sound = json!({ "type": "input_audio", "input_audio": sound });
    for (content, answer) in [(json!([words]), "delivery"), (json!([words, sound]), "billing")] {
        let body = json!({ "model": "skill/sort", "messages": [{ "role": "user", "content": content }] });
        user.write("body", body.to_string());
        let run = user.ok(&["eval", "sort", "--cases", "one.csv", "--program", program]);
        assert!(text(&run["results"][0]["output"]).contains(answer), "{run}");
    }
}

#[test]
fn worm_adds_a_student_where_the_model_is_poor() {
    let user = sorter(|_| Ok("billing".into()), 400);
    let report = user.ok(&["evolve", "sort", "--promote"]);
    assert!(report["verdict"] == "passed" && text(&report["diff"]).contains("a student of"), "{report:#}");
    assert_eq!(run(&user, "password login is locked")["output"], "account");
}

#[test]
fn worm_finds_examples_by_meaning() {
    let user = sorter(copies_examples, 0);
    import(&user, (0..120).map(|n| (n.to_string(), message(n).1)));
    let report = user.ok(&["evolve", "sort", "--promote"]);
    assert!(text(&report["diff"]).contains("by openai-compatible/words"), "{report:#}");
    assert!((500..506).all(|n| run(&user, &n.to_string())["output"] == message(n).1));
}

#[test]
fn the_cheapest_model_that_is_no_worse_with_examples_is_chosen() {
    let user = sorter(
        |request| match text(&request["model"]) {
            "tiny" => Ok("billing".into()),
            "small" => copies_examples(request),
            _ => sorts(request),
        },
        600,
    );
    let prices = [("tiny", 0.1), ("small", 1.0), ("middling", 5.0), ("scripted", 10.0)];
    let table =
        |(model, price)| format!("[prices.'openai-compatible/{model}']\ninput = {price}\noutput = {price}\n");
    user.write("hivewright.toml", prices.map(table).concat());
    let to = |model| ["--to".to_owned(), format!("openai-compatible/{model}")];
    let flags = ["middling", "small", "tiny"].map(to).concat();
    let arguments = Vec::from_iter(
        ["distill", "sort", "--promote", "--max-pairs", "300"]
            .into_iter()
            .chain(flags.iter().map(String::as_str)),
    );
    let report = user.ok(&arguments);
    assert_eq!(each(&report["tried"], "verdict"), ["rejected", "passed"], "{report:#}");
    assert_eq!(run(&user, "parcel courier never arrived")["output"], "delivery");
    assert_eq!(user.requests().pop().unwrap()["model"], "small");
    user.refused(&["distill", "sort", "--to", "openai-compatible/unpriced"], "has no price");
}

#[test]
fn good_answers_are_exported_as_chat_fine_tuning_rows() {
    let user = sorter(sorts, 0);
    for (asked, feedback) in [
        ("my parcel", &["--score", "1"][..]),
        ("my invoice", &["--score", "0", "--expected", "refunds"]),
        ("my login", &["--score", "0"]),
    ] {
        user.ok(&[&["feedback", text(&run(&user, asked)["id"])], feedback].concat());
    }
    user.ok(&["cases", "export", "sort", "rows.jsonl", "--fine-tuning", "--include", "held-out"]);
    let mut rows: Vec<Value> = user.read("rows.jsonl").lines().map(|line| line.parse().unwrap()).collect();
    rows.sort_by_key(Value::to_string);
    let row = |asked, answer| {
        let turns = [("system", "Name the topic."), ("user", asked), ("assistant", answer)];
        json!({ "messages": turns.map(|(role, content)| json!({ "role": role, "content": content })) })
    };
    assert_eq!(rows, [row("my invoice", "refunds"), row("my parcel", "delivery")]);

    let user = sorter(sorts, 60);
    let exported = user.ok(&["cases", "export", "sort", "rows.jsonl", "--fine-tuning"]);
    assert_eq!(user.read("rows.jsonl").lines().count(), cases(&user, "search").len(), "{exported}");
    user.refused(&["cases", "export", "sort", "rows.csv", "--fine-tuning"], ".jsonl");
}

#[test]
fn the_demo_ends_with_a_student() {
    let demo = User::new(copies_examples).with_encoder("openai-compatible/words").ok(&["demo"]);
    assert!(demo["distilled"]["summary"].is_string() && demo["result"]["cases"] == 300, "{demo:#}");
}

#[test]
#[cfg(feature = "local")]
#[ignore = "needs the public data sets, and downloads the encoder"]
fn public_data_intents_are_learned_by_the_built_in_encoder() {
    let folder = std::env::var("HIVEWRIGHT_TEST_DATA").unwrap() + "/tasks/banking77";
    let user = User::new(|_| Ok("unknown".into())).with_encoder("local/all-MiniLM-L6-v2");
    let with_hub = |arguments: &[&str]| {
        json_of(0, &user.command(arguments).arg("--json").envs(download_variables()).output().unwrap())
    };
    let columns = ["--input", "text", "--expected", "category"];
    user.ok(&["skill", "new", "intent", "--instructions", "Name the intent."]);
    user.ok(&[&["cases", "import", "intent", &format!("{folder}/train.csv")], &columns[..]].concat());
    with_hub(&["distill", "intent", "--promote"]);
    let test = format!("{folder}/test.csv");
    let student = &with_hub(&[&["eval", "intent", "--cases", &test], &columns[..]].concat())["student"];
    assert!(
        student["coverage"].as_f64() >= Some(0.92) && student["score"].as_f64() >= Some(0.95),
        "{student}"
    );
}
