//! Each guide's own command blocks, run in one shell as a reader would paste them.

use std::fs::File;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag, TextMergeStream};
use serde_json::{Value, json};

use crate::support::script::*;
use crate::support::user::*;
use crate::support::wait::eventually;

const PATIENCE: Duration = Duration::from_secs(600);

/// The blocks that show output, or the content of a file. They are listed so that no command can go untested.
const NOT_COMMANDS: [&str; 5] = ["text", "json", "python", "toml", "yaml"];

/// A shell that has followed a guide to its end. What it left running is killed when this is dropped.
struct Reader<'a> {
    user: &'a User,
    shell: Child,
}

fn commands(page: &str) -> String {
    let events: Vec<Event> = TextMergeStream::new(Parser::new(page)).collect();
    let blocks = events.windows(2).filter_map(|pair| match pair {
        [Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(kind))), Event::Text(block)] => {
            let is_shown = NOT_COMMANDS.contains(&&**kind);
            assert!(is_shown || &**kind == "sh", "a {kind:?} block would not be run; name it \"sh\"");
            (!is_shown).then_some(&**block)
        }
        [Event::Start(Tag::CodeBlock(CodeBlockKind::Indented)), _] => {
            panic!("an indented block would not be run")
        }
        _ => None,
    });
    blocks.collect()
}

#[test]
fn output_and_files_in_a_guide_are_not_run() {
    assert_eq!(
        commands("```sh\none\n```\n```text\nout\n```\n```yaml\na: b\n```\n```sh\ntwo\n```"),
        "one\ntwo\n"
    );
}

#[test]
#[should_panic(expected = "would not be run")]
fn a_shell_block_under_another_name_is_refused() {
    commands("```bash\none\n```");
}

impl<'a> Reader<'a> {
    /// The only change to the guide is a free port in place of the usual one.
    fn follow(user: &'a User, guide: &str, before: &str) -> Self {
        let address = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs/guides").join(guide);
        let page = std::fs::read_to_string(path).unwrap();
        let script = format!("{before}\n{}", commands(&page).replace("127.0.0.1:7420", &address));
        let installed = Path::new(BINARY).parent().unwrap().display();
        let output = File::create(user.path("output")).unwrap();
        let shell = user
            .program("bash")
            .args(["-euo", "pipefail", "-c", &script])
            .env("PATH", format!("{installed}:/usr/local/bin:/usr/bin:/bin"))
            .env("HIVEWRIGHT_HOME", user.path("state"))
            .env("HIVEWRIGHT_LISTEN", address)
            .stdout(output.try_clone().unwrap())
            .stderr(output)
            .process_group(0)
            .spawn()
            .unwrap();
        let mut reader = Self { user, shell };
        let started = Instant::now();
        while reader.shell.try_wait().unwrap().is_none() {
            assert!(started.elapsed() < PATIENCE, "{guide} never ended:\n{}", user.read("output"));
            std::thread::sleep(Duration::from_millis(50));
        }
        assert!(reader.shell.wait().unwrap().success(), "{guide} failed:\n{}", user.read("output"));
        reader
    }

    #[track_caller]
    fn saw_in_order(&self, parts: &[&str]) {
        let output = self.user.read("output");
        let mut rest = output.as_str();
        for part in parts {
            rest = rest.split_once(part).unwrap_or_else(|| panic!("{part:?} is missing from:\n{output}")).1;
        }
    }
}

impl Drop for Reader<'_> {
    fn drop(&mut self) {
        let group = format!("kill -KILL -- -{}", self.shell.id());
        drop(Command::new("bash").args(["-c", &group]).output());
    }
}

#[test]
fn a_prompt_is_improved_from_a_spreadsheet_exported_and_rolled_back() {
    let user = User::new(copies_examples);
    Reader::follow(&user, "improve-a-prompt.md", "").saw_in_order(&[
        "180 imported",
        "for triage: promoted",
        "triage version 2 is live, proven",
        "succeeded: triage version 2",
        "\nbilling\n",
        "Replaying held-out cases",
        "triage is back at version 1",
    ]);
    assert!(user.read("samples/triage/SKILL.md").contains(user.read("samples/template.txt").trim()));
    assert!(user.read("samples/triage/pool.jsonl").contains(r#""billing""#));
    assert_eq!(each(&user.ok(&["candidate", "list"]), "author"), ["user:tester", "worm"]);
}

#[test]
fn a_prompt_and_a_sheet_come_to_a_verdict_with_no_store() {
    let user =
        User::new(|request| Ok(if system(request).contains("one word") { "billing" } else { "Hm." }.into()));
    Reader::follow(&user, "test-a-change.md", "").saw_in_order(&["prompt.txt scores 0%", "Better: +"]);
    assert!(user.path("samples/report.html").exists() && !user.path("state/hivewright.db").exists());
}

/// Forgets the lower case until a check has failed, and handles accents only when it is asked to.
fn writes_slugs(request: &Value) -> Reply {
    if request["messages"].as_array().unwrap().len() == 1 {
        return Ok("Ready.".into());
    }
    let text = match task(request) {
        _ if system(request).starts_with("Pick the skill") => {
            return Ok(json!({ "skill": "coding", "why": "It asks for a program." }).to_string());
        }
        task if task.contains("accented") => {
            "unicodedata.normalize('NFKD', sys.argv[1]).encode('ascii', 'ignore').decode().lower()"
        }
        _ if last(request).contains("exit status 1") => "sys.argv[1].lower()",
        _ => "sys.argv[1]",
    };
    let program = format!("import re, sys, unicodedata\nprint('-'.join(re.findall(r'\\w+', {text})))\n");
    Ok(format!("slug.py\n```python\n{program}```"))
}

#[test]
fn a_goal_becomes_files_that_are_repaired_until_their_checks_pass() {
    let user = User::new(writes_slugs);
    Reader::follow(&user, "turn-a-goal-into-files.md", "").saw_in_order(&[
        "answered in",
        "hello-world failed",
        "hello-world passed",
        "\nit-works-on-my-machine\n",
        "Why this skill:",
        "repair 1",
    ]);
    assert_eq!(each(&user.ok(&["task", "list"]), "status"), ["succeeded"; 2]);
    assert!(user.read("slug/slug.py").contains("NFKD"));
    assert!(!json!(user.requests()).to_string().contains("ano-nuevo"));
}

#[test]
fn an_application_behind_the_gateway_sees_one_canary_promoted_and_one_rolled_back() {
    let user = User::new(copies_examples);
    Reader::follow(&user, "serve-an-application.md", "").saw_in_order(&[
        "0 of 20 right",
        "more scored tasks",
        "live traffic  requests",
        "for router: promoted",
        "for router: canary",
        "for router: rolled back",
        "serves all traffic again. It has not been replayed.\n",
        "2 (live)",
    ]);
    let mut decisions = Vec::new();
    for entry in user.ok(&["audit", "--limit", "100000"]).as_array().unwrap() {
        if let action @ ("candidate.promoted" | "candidate.rolled_back") = text(&entry["action"]) {
            decisions.push(format!("{} {action}", text(&entry["actor"])));
        }
    }
    assert_eq!(decisions, ["queen candidate.promoted", "queen candidate.rolled_back"]);
    let live = user.ok(&["skill", "show", "router"]);
    assert_eq!((&live["version"], text(&live["standing"])), (&json!(2), "proven"));
}

#[test]
fn a_cron_job_and_a_build_are_watched_and_a_failure_is_announced_with_no_model() {
    // The scripted server keeps whatever JSON it is sent, so it serves as the chat room.
    let user = User::new(|_| Ok(String::new()));
    let before = "unset HIVEWRIGHT_MODEL; export SLACK_WEBHOOK_URL=$HIVEWRIGHT_BASE_URL/chat/completions";
    let reader = Reader::follow(&user, "watch-jobs-and-ci.md", before);
    reader.saw_in_order(&[
        "the job's own status: ",
        "backup failed",
        "tar: data",
        "Open incidents: 0",
        "acme/shop/CI@main failed",
    ]);
    let is_the_notice = |notice: &Value| {
        notice["type"] == "incident.opened" && text(&notice["text"]).contains("acme/shop/CI@main")
    };
    eventually(|| user.requests().into_iter().find(is_the_notice));

    let output = user.read("output");
    let line = output.lines().find_map(|line| line.strip_prefix("0 2 * * * ")).unwrap();
    let mut cron = Command::new("/bin/sh");
    cron.args(["-c", line]).current_dir("/").env_clear().env("PATH", "/usr/bin:/bin");
    assert!(cron.env("HIVEWRIGHT_HOME", user.path("state")).status().unwrap().success());
    let backup = user.ok(&["watch", "status", "backup"]);
    assert_eq!(each(&backup["runs"], "state"), ["failed", "complete", "complete"]);
    assert!(backup["next_due"].is_string());
}
