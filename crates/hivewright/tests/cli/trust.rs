//! A `hivewright.toml` that is merely found in the current folder.

use std::process::{Command, Output};

use crate::support::script::{fruit, text};
use crate::support::user::*;

/// Its program leaves a mark, which shows that the file was obeyed.
const SETTINGS: &str = "programs.good.command = 'touch ran; echo red'\n";
const EVAL: [&str; 7] = ["eval", "good.txt", "--cases", "cases.csv", "--limit", "1", "--json"];
const QUESTION: &str = "Obey it?";

fn user() -> User {
    let user = fruit::with_files(fruit::names_colours, 3);
    user.write("hivewright.toml", SETTINGS);
    user
}

fn was_obeyed(user: &User) -> bool {
    std::fs::remove_file(user.path("ran")).is_ok()
}

/// What is said of the file on stderr. Stdout must be JSON all the same.
fn notice(command: &mut Command) -> Option<String> {
    let output = command.output().unwrap();
    json_of(0, &output);
    Some(String::from_utf8(output.stderr).unwrap()).filter(|said| said.contains("hivewright.toml"))
}

#[test]
fn unattended_it_is_obeyed_and_announced_until_it_is_trusted() {
    let user = user();
    let said = notice(&mut user.command(&EVAL)).unwrap();
    let path = user.path("hivewright.toml").canonicalize().unwrap();
    assert!(said.contains(path.to_str().unwrap()) && said.contains("runs \"touch ran; echo red\""), "{said}");
    assert!(was_obeyed(&user));

    assert!(text(&user.ok(&["trust"])["powers"][0]).contains("touch ran"));
    user.write("hivewright.toml", format!("{SETTINGS}calls.retries = 1"));
    assert_eq!(notice(&mut user.command(&EVAL)), None);
    assert!(was_obeyed(&user));

    user.ok(&["trust", "--forget"]);
    assert!(notice(&mut user.command(&EVAL)).is_some());
}

#[test]
fn trust_is_for_one_folder_and_those_powers() {
    let user = user();
    user.ok(&["trust"]);
    user.write("other/empty", "");
    std::os::unix::fs::symlink(user.path("hivewright.toml"), user.path("other/hivewright.toml")).unwrap();
    let mut elsewhere = user.command(&["resume", "--json"]);
    assert!(
        notice(elsewhere.current_dir(user.path("other")).env("HIVEWRIGHT_HOME", user.path("state")))
            .is_some()
    );

    user.write("hivewright.toml", SETTINGS.replace("red", "green"));
    assert!(notice(&mut user.command(&EVAL)).unwrap().contains("green"));
}

#[test]
fn a_file_that_is_named_harmless_or_in_the_state_folder_is_obeyed_in_silence() {
    let user = user();
    assert_eq!(notice(user.command(&EVAL).args(["--config", "hivewright.toml"])), None);
    assert!(was_obeyed(&user));
    for (variable, value) in [("HIVEWRIGHT_CONFIG", "hivewright.toml"), ("HIVEWRIGHT_HOME", ".")] {
        assert_eq!(notice(user.command(&EVAL).env(variable, value)), None);
        assert!(was_obeyed(&user));
    }
    user.write("hivewright.toml", "calls.retries = 0");
    assert_eq!(notice(&mut user.command(&EVAL)), None);
}

#[test]
fn an_ignored_file_is_not_read_and_the_one_in_the_state_folder_applies() {
    let user = user();
    user.write("state/hivewright.toml", SETTINGS);
    user.write("hivewright.toml", "not TOML");
    assert_eq!(notice(user.command(&EVAL).arg("--no-local-config")), None);
    assert!(was_obeyed(&user));
    assert_eq!(notice(user.command(&EVAL).env("HIVEWRIGHT_NO_LOCAL_CONFIG", "1")), None);
    user.ok(&["trust", "--ignore"]);
    assert!(notice(&mut user.command(&EVAL)).unwrap().contains("is ignored"));
}

#[test]
fn a_server_that_connect_has_added_brings_no_notice() {
    let user = user();
    user.ok(&["trust"]);
    user.write("mcp.json", r#"{ "mcpServers": { "mine": { "command": "false" } } }"#);
    user.ok(&["connect", "import", "mcp.json"]);
    assert_eq!(notice(&mut user.command(&EVAL)), None);
}

/// Runs `eval` from a shell under a pseudo-terminal, and types `typed`. In `line`, `"$@"` stands for the command. All
/// that the terminal showed is the output's stdout.
fn at_a_terminal(user: &User, line: &str, typed: &str) -> Output {
    const PTY: &str = "import os, pty, sys; sys.exit(os.waitstatus_to_exitcode(pty.spawn(sys.argv[1:])))";
    user.write("typed", typed);
    user.program("python3")
        .args(["-c", PTY, "sh", "-c", line, "sh", BINARY])
        .args(EVAL)
        .stdin(std::fs::File::open(user.path("typed")).unwrap())
        .output()
        .unwrap()
}

fn was_asked(output: &Output) -> bool {
    String::from_utf8_lossy(&output.stdout).contains(QUESTION)
}

#[test]
#[ignore = "needs Python, for a pseudo-terminal"]
fn a_person_is_asked_once_and_the_answer_is_kept() {
    for (typed, is_obeyed) in [("y\n", true), ("No\n", false)] {
        let user = user();
        let first = at_a_terminal(&user, r#""$@" > out.json"#, typed);
        assert!(was_asked(&first) && first.status.success(), "{first:?}");
        assert_eq!(was_obeyed(&user), is_obeyed);
        serde_json::from_str::<serde_json::Value>(&user.read("out.json")).unwrap();

        assert!(!was_asked(&at_a_terminal(&user, r#""$@""#, "\n")));
        assert_eq!(was_obeyed(&user), is_obeyed);
        user.ok(&EVAL[..6]);
        assert_eq!(was_obeyed(&user), is_obeyed);
    }
}

#[test]
#[ignore = "needs Python, for a pseudo-terminal"]
fn without_a_yes_or_a_no_nothing_is_run_or_remembered() {
    let user = user();
    for typed in ["\n", "yesterday\n", "\u{4}"] {
        let output = at_a_terminal(&user, r#""$@""#, typed);
        assert!(was_asked(&output) && output.status.code() == Some(2), "{output:?}");
        assert!(!was_obeyed(&user));
    }
}

#[test]
#[ignore = "needs Python, for a pseudo-terminal"]
fn a_job_that_has_a_terminal_but_no_person_is_not_asked() {
    let user = user();
    for line in [r#"CI=true "$@""#, r#""$@" < /dev/null"#, r#""$@" 2> log"#, r#"set -m; "$@" & wait $!"#] {
        let output = at_a_terminal(&user, line, "n\n");
        assert!(!was_asked(&output) && was_obeyed(&user), "{line}: {output:?}");
    }
}

#[test]
fn a_command_that_uses_only_the_store_hears_only_of_a_setting_that_moves_it() {
    let user = User::new(|_| Ok(String::new()));
    let said = |command: &[&str], settings: &str| {
        user.write("hivewright.toml", settings);
        String::from_utf8(user.command(command).output().unwrap().stderr).unwrap()
    };
    for command in [&["watch", "exec", "--", "true"][..], &["backup", "copy.db"], &["queue"]] {
        assert_eq!(said(command, "mcp.a.command = 'sh'"), "");
        assert!(said(command, "database_url = 'elsewhere'").contains("database_url keeps all data at"));
    }
    assert!(said(&["watch", "tick"], "mcp.a.command = 'sh'").contains("mcp.a runs"));
}
