//! The process is killed with SIGKILL. With the sandbox off, a line in a file outside the workspace is an effect that
//! nothing can undo.

use std::path::{Path, PathBuf};
use std::process::{Child, Stdio};

use serde_json::{Value, json};

use crate::support::script::*;
use crate::support::user::*;
use crate::support::wait::{Hold, eventually};

fn start(user: &User, more: &[&str]) -> Child {
    let mut command =
        user.command(&[&["run", "Make it.", "--skill", "build", "--out", "out"], more].concat());
    command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap()
}

fn wait_until(mut condition: impl FnMut() -> bool) {
    eventually(|| condition().then_some(()));
}

fn kill(mut child: Child) {
    child.kill().unwrap();
    child.wait().unwrap();
}

/// A file in the user's own folder, as seen from a workspace.
const EFFECTS: &str = "../../../../../effects";

/// A plan of three steps, each of which appends to a file inside the workspace and to one outside. The request whose
/// number the goal's context names is held up, once, so that the process can be killed at exactly that boundary.
fn three_steps(request: &Value) -> Reply {
    let name =
        ["ONE", "TWO", "THREE"].into_iter().position(|name| task(request).contains(&format!("step: {name}")));
    let number = name.map_or(0, |step| 1 + 3 * step + results(request).len());
    let hold = task(request).lines().find_map(|line| line.strip_prefix("hold ")?.split_once(' '));
    if let Some((_, flag)) =
        hold.filter(|(held, flag)| *held == number.to_string() && !Path::new(flag).exists())
    {
        std::fs::write(flag, "").unwrap();
        wait_until(|| std::fs::read(flag).map_or(true, |released| !released.is_empty()));
    }
    let Some(name) = name else {
        let tools = ["shell"];
        return plan(&[
            step(1, "ONE", &[], &tools, &[]),
            step(2, "TWO", &[1], &tools, &[]),
            step(3, "THREE", &[2], &tools, &["log"]),
        ]);
    };
    in_turn(request, &[shell(&format!("echo {name} >> log")), shell(&format!("echo {name} >> {EFFECTS}"))])
}

fn unsandboxed(script: Script) -> User {
    let user = builder("shell", script);
    user.write("hivewright.toml", "sandbox.mode = 'none'");
    user
}

#[test]
fn killed_at_every_boundary_a_task_ends_with_the_same_files_and_no_repeated_effect() {
    const REQUESTS: usize = 10;
    for boundary in 0..REQUESTS {
        let user = unsandboxed(three_steps);
        let context = format!("hold {boundary} {}", user.path("held").display());
        let child = start(&user, &["--context", &context, "--check", "test -f log"]);
        wait_until(|| user.path("held").exists());
        kill(child);
        user.write("held", "released");
        assert_eq!(each(&user.ok(&["resume"]), "status"), ["succeeded"], "at {boundary}");
        assert_eq!(
            (user.read("out/log"), user.read("effects")),
            ("0\n1\n2\n".into(), "0\n1\n2\n".into()),
            "at {boundary}"
        );
        assert_eq!(user.requests().len(), REQUESTS + 1, "only the interrupted request is sent again");
    }
}

fn slow_effect(request: &Value) -> Reply {
    in_turn(request, &[shell(&format!("echo paid >> {EFFECTS}; test -e {EFFECTS}-again || sleep 100"))])
}

#[test]
fn an_interrupted_outside_effect_waits_for_a_person() {
    for (answer, effects) in [("deny", "paid\n"), ("approve", "paid\npaid\n")] {
        let user = unsandboxed(slow_effect);
        let child = start(&user, &["--no-plan"]);
        wait_until(|| std::fs::read(user.path("effects")).is_ok_and(|bytes| !bytes.is_empty()));
        assert_eq!(user.ok(&["resume"]), json!([]), "a task whose process lives is left alone");
        kill(child);
        user.write("effects-again", "");
        assert_eq!(each(&user.ok(&["resume"]), "status"), ["awaiting_approval"]);
        let question = &user.ok(&["approvals"])[0];
        assert_eq!((text(&question["kind"]), user.read("effects")), ("outcome_unknown", "paid\n".into()));
        assert_eq!(user.ok(&[answer, text(&question["id"])])["status"], "succeeded");
        assert_eq!(user.read("effects"), effects);
    }
}

/// Each file of this name, in any process's workspace.
fn in_workspaces(user: &User, name: &str) -> impl Iterator<Item = PathBuf> {
    let entries = walkdir::WalkDir::new(user.path("state/work")).into_iter().flatten();
    entries.filter(move |entry| entry.file_name() == name).map(walkdir::DirEntry::into_path)
}

/// Makes the file `started`, and waits for the file `go`.
const PAUSE: &str = "touch started; for n in $(seq 1000); do test -e go && break; sleep 0.1; done";

fn when_started(user: &User) -> PathBuf {
    eventually(|| in_workspaces(user, "started").next())
}

/// Resumes a task that was interrupted in [`PAUSE`], at the file `started`, and lets it past this time.
fn resume_past_the_pause(user: &User, started: &Path) -> Value {
    let mut resume = user.command(&["resume", "--json"]);
    let child = resume.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let again = eventually(|| in_workspaces(user, "started").find(|file| file != started));
    std::fs::write(again.with_file_name("go"), "").unwrap();
    json_of(0, &child.wait_with_output().unwrap())
}

#[test]
fn an_interrupted_sandboxed_call_runs_again_on_the_files_as_they_were() {
    let user = builder("shell", |request| {
        in_turn(request, &[shell("echo a >> log"), shell(&format!("echo b >> log; {PAUSE}"))])
    });
    let child = start(&user, &["--no-plan"]);
    let started = when_started(&user);
    kill(child);
    assert_eq!(each(&resume_past_the_pause(&user, &started), "status"), ["succeeded"]);
    assert_eq!((user.read("out/log"), user.requests().len()), ("a\nb\n".into(), 3));
    assert_eq!(in_workspaces(&user, "log").next(), None, "the dead process's workspace is cleared away");
}

#[test]
fn clearing_away_dead_processes_leaves_other_folders_alone() {
    let user = builder("shell", |request| in_turn(request, &[shell("true")]));
    let own = ["thesis/draft.txt", "keys/lock", "process-improvements/notes.txt"];
    let dead = "state/work/process-a1B2c3D4e5F6/lock";
    for file in own {
        user.write(&format!("state/work/{file}"), "");
    }
    user.write(dead, "");
    user.build(0, &["--no-plan"]);
    assert!(!user.path(dead).exists());
    for file in own {
        assert!(user.path("state/work").join(file).exists(), "{file}");
    }
}

#[test]
fn a_task_from_before_bare_calls_were_run_goes_on_asking_for_them_again() {
    static UNTIL_KILLED: Hold = Hold::new();
    let user = builder("shell", |request| {
        let arguments = json!({ "command": "echo a >> log" });
        if request["response_format"].is_object() {
            return Ok(json!({ "action": { "tool": "shell", "arguments": arguments } }).to_string());
        }
        UNTIL_KILLED.wait();
        in_turn(request, &[Ok(json!({ "name": "shell", "arguments": arguments }).to_string())])
    });
    let child = start(&user, &["--no-plan"]);
    wait_until(|| !user.requests().is_empty());
    kill(child);
    UNTIL_KILLED.release();
    let database = rusqlite::Connection::open(user.path("state/hivewright.db")).unwrap();
    database.execute_batch("DROP TRIGGER trajectories_no_update").unwrap();
    let make_older = "UPDATE trajectories SET body = replace(body, ?1, ?2) WHERE instr(body, ?1)";
    assert_eq!(database.execute(make_older, [r#""revision":2"#, r#""revision":1"#]), Ok(1));

    assert_eq!(each(&user.ok(&["resume"]), "status"), ["succeeded"]);
    let asked_again = user.requests().iter().filter(|request| request["response_format"].is_object()).count();
    assert_eq!((user.read("out/log"), asked_again), ("a\n".into(), 1));
}

#[test]
fn an_interrupted_task_shows_the_tokens_that_it_has_used() {
    let user = builder("shell", |request| in_turn(request, &[shell("true"), shell(PAUSE)]));
    let child = start(&user, &["--no-plan"]);
    when_started(&user);
    kill(child);
    wait_until(|| user.text(&["task", "show"]).contains("22 tokens in and 6 out"));
    assert_eq!(user.ok(&["task", "show"])["status"], "running");
}

#[test]
fn a_task_interrupted_while_its_skill_is_picked_names_none() {
    static UNTIL_KILLED: Hold = Hold::new();
    let user = User::new(|_| {
        UNTIL_KILLED.wait();
        Ok(String::new())
    });
    let child = user.command(&["run", "Make it."]).stderr(Stdio::null()).spawn().unwrap();
    wait_until(|| !user.requests().is_empty());
    kill(child);
    UNTIL_KILLED.release();
    assert!(user.text(&["task", "show"]).contains("running: no skill picked yet"));
}

#[test]
fn cancelling_stops_a_running_task() {
    let user = builder("shell", |request| in_turn(request, &[shell(PAUSE)]));
    let mut child = start(&user, &["--no-plan"]);
    when_started(&user);
    user.ok(&["task", "cancel", text(&user.ok(&["task", "list"])[0]["id"])]);
    assert_eq!((child.wait().unwrap().code(), user.requests().len()), (Some(1), 1));
    assert!(!user.path("out").exists());
}

#[test]
fn ctrl_c_leaves_a_task_to_be_resumed() {
    let user = builder("shell", |request| in_turn(request, &[shell(&format!("{PAUSE}; echo a >> log"))]));
    let mut child = start(&user, &["--no-plan"]);
    let started = when_started(&user);
    std::process::Command::new("sh").args(["-c", &format!("kill -INT {}", child.id())]).status().unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(1));
    assert_eq!(each(&resume_past_the_pause(&user, &started), "status"), ["succeeded"]);
    assert_eq!(user.read("out/log"), "a\n");
}
