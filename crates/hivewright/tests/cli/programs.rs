//! `--program`: a skill graded inside the user's own program.

use std::path::Path;

use serde_json::{Value, json};

use crate::support::programs::python;
use crate::support::script::fruit::{names_colours, with_files};
use crate::support::script::*;
use crate::support::user::*;

/// `ask MODEL TEXT` prints the model's answer. `$said` is the case's input.
const PRELUDE: &str = r#"
said=$(sed -E 's/^\{"input":"([^"]*)".*/\1/')
ask() {
  curl -sS "$OPENAI_BASE_URL/chat/completions" -H "Authorization: Bearer $OPENAI_API_KEY" \
    -d "{\"model\": \"$1\", \"stop\": [\"!\"], \"messages\": [{\"role\": \"user\", \"content\": \"$2\"}]}" |
    sed -E 's/.*"content":"([^"]*)".*/\1/'
}
"#;
const PROGRAM: [&str; 2] = ["--program", "bash app.sh"];

fn write_program(user: &User, body: &str) {
    user.write("app.sh", format!("{PRELUDE}{body}"));
}

#[track_caller]
fn eval(user: &User, code: i32, more: &[&str]) -> Value {
    user.exits(code, &[&["eval", "good.txt", "--cases", "cases.csv"], &PROGRAM[..], more].concat())
}

#[test]
fn two_prompts_are_compared_inside_a_program_and_its_calls_are_cached() {
    let user = with_files(names_colours, 24);
    write_program(&user, r#"ask helper "Tidy $said" >/dev/null; ask skill/colour "Fruit $said""#);
    let arguments = [&["compare", "good.txt", "bad.txt", "--cases", "cases.csv"], &PROGRAM[..]].concat();
    let compared = user.exits(3, &arguments);
    assert_eq!(
        json!([compared["worse"], compared["old"]["tokens"], compared["new"]["program"]]),
        json!([8, 24 * 28, "bash app.sh"])
    );
    let requests = user.requests();
    assert_eq!(requests.len(), 24 * 3);
    let plain = requests.iter().find(|request| request["model"] == "helper").unwrap();
    assert_eq!((plain["messages"].as_array().unwrap().len(), &plain["stop"]), (1, &json!(["!"])));
    user.exits(3, &arguments);
    assert_eq!(user.requests().len(), 24 * 3);
}

#[test]
fn a_program_is_given_the_case_and_the_skills_folder_but_no_key() {
    let user = with_files(names_colours, 0);
    let turns = json!([{ "role": "user", "content": "Hi" }, { "role": "assistant", "content": "Yes?" }, { "role": "user", "content": "Lime" }]);
    user.write("cases.jsonl", json!({ "input": turns, "tone": "dry", "expected": "green" }).to_string());
    user.write("tone.txt", "Be {{tone}}.");
    let program = r#"cat >seen.json; env >env.txt; curl -s "$OPENAI_BASE_URL/chat/completions" -d '{}' >refusal; cat "$HIVEWRIGHT_SKILL_DIR/SKILL.md""#;
    let run = user.ok(&["eval", "tone.txt", "--cases", "cases.jsonl", "--program", program]);
    let seen: Value = serde_json::from_str(&user.read("seen.json")).unwrap();
    assert_eq!(seen, json!({ "input": "Lime", "variables": { "tone": "dry" }, "messages": turns }));
    assert!(text(&run["results"][0]["output"]).ends_with("Be {{tone}}."));
    assert!(run["notes"].to_string().contains("never called"));
    assert!(!user.read("env.txt").contains(KEY) && user.read("refusal").contains("send the key"));
}

fn is_alive(pid: &str) -> bool {
    std::process::Command::new("bash")
        .args(["-c", &format!("kill -0 {pid}")])
        .output()
        .unwrap()
        .status
        .success()
}

#[test]
fn a_program_that_hangs_crashes_or_floods_fails_its_case_with_its_stderr_and_leaves_no_process() {
    let user = with_files(names_colours, 4);
    let body = r#"
        setsid sleep 600 & echo $! >>pids
        case $said in
          0*) echo stuck >&2; echo $$ >>pids; exec sleep 600 ;;
          1*) echo "KeyError: $OPENAI_API_KEY" >&2; echo green; exit 7 ;;
          2*) yes ;;
          *) echo red ;;
        esac"#;
    write_program(&user, body);
    let run = eval(&user, 0, &["--program-timeout", "3"]);
    let problem = |case: usize| text(&run["results"][case]["problem"]);
    assert_eq!(problem(0), "the program was stopped at its time limit of 3 s. Its stderr: stuck");
    assert_eq!(problem(1), "the program ended with exit status 7. Its stderr: KeyError: [key]");
    assert!(problem(2).starts_with("the program printed over 256 KiB"));
    assert_eq!(run["score"], 0.25);
    assert_eq!(user.read("pids").lines().map(is_alive).collect::<Vec<_>>(), [false; 5]);
}

#[test]
fn waiting_for_a_slow_model_is_not_the_programs_time() {
    fn slow(request: &Value) -> Reply {
        std::thread::sleep(std::time::Duration::from_secs(4));
        names_colours(request)
    }
    let user = with_files(slow, 1);
    write_program(&user, r#"ask skill/good "$said""#);
    assert_eq!(eval(&user, 0, &["--program-timeout", "3"])["score"], 1.0);
}

#[test]
fn neither_a_failing_provider_nor_a_broken_command_gives_a_verdict() {
    let user = with_files(|_| Err((503, "down".into())), 9);
    write_program(&user, r#"ask skill/good "$said" >/dev/null; echo red"#);
    assert!(text(&eval(&user, 1, &[])["error"]).contains("down"));
    let broken = user
        .exits(1, &["compare", "good.txt", "bad.txt", "--cases", "cases.csv", "--program", "pyton app.py"]);
    assert!(text(&broken["error"]).contains("pyton: command not found"), "{broken}");
}

#[test]
fn an_empty_account_is_no_verdict_though_its_status_blames_the_request() {
    let user = with_files(
        |request| match system(request).contains("forget") {
            true => Err((400, "Your credit balance is too low.".into())),
            false => names_colours(request),
        },
        9,
    );
    write_program(&user, r#"ask skill/colour "$said""#);
    let failed =
        user.exits(1, &[&["compare", "good.txt", "bad.txt", "--cases", "cases.csv"], &PROGRAM[..]].concat());
    assert!(text(&failed["error"]).contains("add credit"));
}

#[test]
fn one_name_stands_for_either_side_and_a_second_must_be_a_stored_skills() {
    let user = with_files(names_colours, 18);
    write_program(&user, r#"ask skill/tidy "$said" >/dev/null; ask skill/colour "$said""#);
    assert!(text(&eval(&user, 2, &[])["error"]).contains("both skill/tidy and skill/colour"));
    user.ok(&["skill", "new", "tidy", "--instructions", "Tidy it."]);
    user.ok(&["skill", "new", "colour", "--prompt", "good.txt"]);
    let compared =
        user.ok(&[&["compare", "bad.txt", "colour", "--cases", "cases.csv"], &PROGRAM[..]].concat());
    assert_eq!(compared["outcome"], "better");
}

#[test]
fn a_skill_is_evolved_inside_a_program_whose_calls_worm_reads_and_which_the_proof_names() {
    let user = User::with_skill(copies_examples);
    write_program(&user, r#"ask skill/colour "Fruit $said""#);
    let report = user.ok(&[&["evolve", "colour", "--promote", "--max-calls", "500"], &PROGRAM[..]].concat());
    assert_eq!(
        json!([report["state"], report["evidence"]["made_on"]["program"]]),
        json!(["promoted", "bash app.sh"])
    );
    let requests = user.requests();
    assert!(requests.iter().any(|request| task(request).contains(r#"the program asked the skill \"Fruit "#)));
    // The program asks in other words than the case's, and the case is still not its own example.
    for request in &requests {
        let said = each(&request["messages"], "content");
        assert!(
            said.last().unwrap().strip_prefix("Fruit ").is_none_or(|own| !said.contains(&own)),
            "{request}"
        );
    }
}

#[test]
fn the_settings_file_may_name_a_program_and_a_skill_may_not() {
    let user = User::with_skill(names_colours);
    user.write("hivewright.toml", "[programs.colour]\ncommand = 'echo green'");
    user.ok(&["skill", "propose", "colour", "--instructions", "Say it."]);
    let replay = user.ok(&["candidate", "replay", "colour", "--max-pairs", "4"]);
    assert!(
        text(&replay["evidence"]["models"]).ends_with("inside `echo green`") && user.requests().is_empty()
    );
    user.write_skill("own", "Name it.", "program = 'touch ran'");
    user.refused(&["eval", "own", "--cases", "cases.csv"], "program");
}

fn run_by_python(script: &str) -> String {
    format!("'{}' '{}'", python(), Path::new(env!("CARGO_MANIFEST_DIR")).join(script).display())
}

#[test]
#[ignore = "needs the Python clients; scripts/test installs them"]
fn the_official_clients_reach_the_skill_by_every_protocol_with_no_setting() {
    let user = with_files(names_colours, 0);
    user.write("cases.csv", "input,expected\nlime,green\n");
    for way in ["chat-stream", "responses", "responses-stream", "messages", "messages-stream"] {
        let program = format!("{} {way}", run_by_python("tests/peers/program.py"));
        let run = user.ok(&["eval", "good.txt", "--cases", "cases.csv", "--program", &program]);
        assert_eq!(run["score"], 1.0, "{way}: {}", run["results"]);
    }
}

#[test]
#[ignore = "needs the Python clients; scripts/test installs them"]
fn a_programs_own_tool_is_called_and_answered_in_the_other_two_protocols() {
    let script = |request: &Value| match results(request)[..] {
        [colour] => Ok(colour.to_owned()),
        _ => call(text(&request["tools"][0]["function"]["name"]), json!({ "fruit": task(request) })),
    };
    let user = with_files(script, 0);
    user.write("cases.csv", "input,expected\nlime,green\n");
    for way in ["responses", "messages"] {
        let program = format!("{} {way}", run_by_python("tests/peers/tool_program.py"));
        let run = user.ok(&["eval", "good.txt", "--cases", "cases.csv", "--program", &program]);
        assert_eq!(run["score"], 1.0, "{way}: {}", run["results"]);
        assert_eq!(
            each(&user.requests().last().unwrap()["messages"], "role"),
            ["system", "user", "assistant", "tool"]
        );
    }
}

#[test]
#[ignore = "needs LangChain; scripts/test installs it"]
fn the_langchain_example_makes_two_calls_of_which_one_is_the_skills() {
    let user = User::new(|_| Ok("Billing".into()));
    user.write("cases.csv", "input,expected\nI paid twice,billing\n");
    let skill = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples/langchain/router");
    let program = run_by_python("../../examples/langchain/pipeline.py");
    let run = user.ok(&["eval", skill.to_str().unwrap(), "--cases", "cases.csv", "--program", &program]);
    assert_eq!(run["score"], 1.0, "{}", run["results"]);
    assert_eq!(each(&json!(user.requests()), "model"), ["scripted"; 2]);
}
