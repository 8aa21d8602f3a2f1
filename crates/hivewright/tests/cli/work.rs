//! A Worker with tools: its checks, its limits, its approvals and what it delivers.

use serde_json::json;

use crate::support::programs::succeed;
use crate::support::script::*;
use crate::support::user::*;

#[test]
fn a_failed_check_goes_back_for_repair_and_leaves_nothing_behind() {
    let user = builder("write_file", |request| match last(request) {
        told if told.contains("got 1") => write("app/n.txt", "2"),
        _ => in_turn(request, &[write("app/n.txt", "1")]),
    });
    let task = user
        .build(0, &["--no-plan", "--check", "touch litter; echo got $(cat app/n.txt); grep -q 2 app/n.txt"]);
    assert_eq!(
        (&task["repairs"], &task["first_score"], &task["score"]),
        (&json!(1), &json!(0.0), &json!(1.0))
    );
    assert_eq!(task["deliverables"], json!([user.path("out/app/n.txt").canonicalize().unwrap()]));
    assert_eq!(user.read("out/app/n.txt"), "2");
    assert_eq!(results(user.requests().last().unwrap()).len(), 2, "the repair keeps the transcript");
}

#[test]
fn a_models_word_that_the_checks_passed_counts_for_nothing() {
    let task = builder("shell", |_| Ok("I ran the tests, and all passed.".into()))
        .build(1, &["--no-plan", "--check", "test -f app.py"]);
    assert_eq!((text(&task["status"]), each(&task["criteria"], "status")), ("failed", vec!["unmet"]));
}

#[test]
fn a_hidden_check_decides_without_being_seen() {
    let user = builder("shell", |request| {
        in_turn(request, &[shell("echo 1 > n; cat /proc/*/cmdline; ls -aR . ..; env")])
    });
    assert_eq!(user.build(1, &["--no-plan", "--hidden-check", "grep -q SECRET n"])["repairs"], 0);
    assert!(!json!(user.requests()).to_string().contains("SECRET"));
    assert!(!json!(user.requests()).to_string().contains(KEY));
}

#[test]
fn each_criterion_is_met_unmet_or_unchecked() {
    let user = builder("write_file", |request| match system(request).lines().last().unwrap() {
        "It greets." if task(request).contains("Hello there") => Ok(r#"{"verdict": "pass"}"#.into()),
        "It rhymes." => Ok(r#"{"verdict": "fail", "reason": "It does not."}"#.into()),
        "It is wise." => Ok("Who can say?".into()),
        _ => in_turn(request, &[write("a.txt", "Hello there")]),
    });
    let asked = [
        "--no-plan",
        "--check",
        "echo coverage: 85%",
        "--minimum",
        "coverage=0.8",
        "--must-have",
        "It greets.",
    ];
    let asked = [&asked[..], &["--must-have", "It is wise.", "--nice-to-have", "It rhymes."]].concat();
    let task = user.build(0, &asked);
    assert_eq!(
        (each(&task["criteria"], "status"), &task["score"]),
        (vec!["met", "met", "met", "unchecked", "unmet"], &json!(0.75))
    );
    assert!(
        text(&user.build(1, &[&asked[..], &["--quality-target", "0.9"]].concat())["error"])
            .contains("It rhymes.")
    );
}

#[test]
fn delivery_never_overwrites_unasked() {
    let user = builder("write_file", |request| in_turn(request, &[write("notes.txt", "new")]));
    user.write("out/notes.txt", "mine");
    let task = user.build(0, &["--no-plan"]);
    assert_eq!(
        (user.read("out/notes.txt"), user.read(text(&task["deliverables"][0]))),
        ("mine".into(), "new".into())
    );
    user.build(0, &["--no-plan", "--overwrite"]);
    assert_eq!(user.read("out/notes.txt"), "new");
}

#[test]
fn a_call_repeated_for_ever_fails_the_task() {
    let user = builder("shell", |_| shell("echo same"));
    assert!(text(&user.build(1, &["--no-plan"])["error"]).contains("same shell call"));
    assert_eq!(user.requests().len(), 3);
}

#[test]
fn a_tasks_own_budget_stops_it() {
    let user = builder("shell", |request| shell(&format!("echo {}", results(request).len())));
    assert!(
        text(&user.build(1, &["--no-plan", "--max-calls", "4"])["error"]).contains("task budget of 4 calls")
    );
    assert_eq!(user.requests().len(), 4);
}

#[test]
fn tools_cannot_reach_the_store_or_change_the_skills_check() {
    let user = User::new(|request| {
        in_turn(
            request,
            &[
                shell("cat ../../../../hivewright.db"),
                shell("echo 'exit 0' > .skill/scripts/test.sh; echo x > app.py"),
            ],
        )
    });
    let task = user.exits(1, &["run", "An app.", "--skill", "coding", "--no-plan"]);
    assert!(text(&task["criteria"][1]["detail"]).contains("There are no tests"));
    assert!(!json!(user.requests()).to_string().contains("SQLite format"));
    assert!(user.path("hivewright-out").join(text(&task["id"])).join("app.py").exists());
}

#[test]
fn the_debug_skill_gives_a_patch_that_applies() {
    let user = User::new(|request| {
        in_turn(
            request,
            &[call("edit_file", json!({ "path": "src/sum.py", "find": "a - b", "replace": "a + b" }))],
        )
    });
    user.write("project/src/sum.py", "def add(a, b):\n    return a - b");
    user.ok(&["run", "It subtracts.", "--skill", "debug", "--input", "project", "--out", "out"]);
    succeed(user.program("git").args(["-C", "project", "apply", "../out/changes.patch"]));
    assert_eq!(user.read("project/src/sum.py"), "def add(a, b):\n    return a + b");
}

#[test]
fn a_reference_that_was_not_read_fails_the_research() {
    let user = User::new(|request| {
        let url = task(request).split_whitespace().find(|word| word.starts_with("http://")).unwrap();
        let report = if task(request).contains("honest") {
            "\"Bees dance to show the way.\" See notes.txt.".to_owned()
        } else {
            format!("See notes.txt and ({url}).")
        };
        in_turn(request, &[call("fetch_url", json!({ "url": url })), write("report.md", &report)])
    });
    user.write("notes.txt", "Bees dance to show the way.");
    // Its address is private, so the fetch is refused.
    let site = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/study", site.local_addr().unwrap());
    let research = |code, how| {
        let goal = format!("{how} with {url}");
        user.exits(code, &["run", &goal, "--skill", "research", "--input", "notes.txt", "--no-plan"])
    };
    assert!(text(&research(1, "Invent")["criteria"][1]["detail"]).ends_with(&format!("not read: {url}")));
    research(0, "Be honest");
}

#[test]
fn a_risky_call_waits_for_a_person() {
    let user = builder("write_file", |request| in_turn(request, &[write("a.txt", "a"), write("b.txt", "b")]));
    user.write("hivewright.toml", "tools.risky = ['write_file']");
    assert_eq!(user.build(0, &["--no-plan"])["status"], "awaiting_approval");
    assert_eq!(user.ok(&["resume"]), json!([]));
    let second = user.ok(&["deny", text(&user.ok(&["approvals"])[0]["id"])]);
    assert_eq!(user.ok(&["approve", text(&second["approvals"][0]["id"])])["status"], "succeeded");
    assert_eq!(
        (user.path("out/a.txt").exists(), user.path("out/b.txt").exists(), user.requests().len()),
        (false, true, 3)
    );
    assert_eq!(
        each(&user.ok(&["audit"]), "action"),
        ["skill.add", "approval.requested", "approval.denied", "approval.requested", "approval.approved"]
    );
}

#[test]
fn without_a_sandbox_the_shell_is_refused_with_the_remedy() {
    let user = builder("shell", |request| in_turn(request, &[shell("true")]));
    user.write(
        "hivewright.toml",
        format!("sandbox.mode = '{}'", if cfg!(target_os = "macos") { "landlock" } else { "seatbelt" }),
    );
    assert!(text(&user.build(1, &["--no-plan"])["error"]).contains("\"none\""));
    assert!(user.requests().is_empty());
    assert_eq!(user.exits(1, &["doctor"])["ok"], false);
}

#[test]
fn files_made_before_a_failure_are_kept_but_replace_nothing() {
    let user = builder("write_file", |request| {
        in_turn(request, &[write("a.txt", "new"), Err((401, "revoked".into()))])
    });
    user.write("out/a.txt", "mine");
    let task = user.build(1, &["--no-plan", "--overwrite"]);
    assert_eq!(
        (user.read("out/a.txt"), user.read(text(&task["deliverables"][0]))),
        ("mine".into(), "new".into())
    );
}

#[test]
fn checks_do_not_vouch_for_work_that_was_never_done() {
    let task = builder("shell", |_| shell("echo same")).build(1, &["--no-plan", "--check", "true"]);
    assert!(text(&task["error"]).contains("same shell call"), "{task}");
}

#[test]
fn a_task_does_not_go_on_under_other_terms() {
    let user = builder("write_file", |request| in_turn(request, &[write("a.txt", "a")]));
    user.write("hivewright.toml", "tools.risky = ['write_file']");
    let waiting = user.build(0, &["--no-plan"]);
    user.write("hivewright.toml", "worker.turns = 1");
    assert!(
        text(&user.exits(1, &["approve", text(&waiting["approvals"][0]["id"])])["error"])
            .contains("40 turns")
    );
    user.write("hivewright.toml", "");
    assert_eq!(each(&user.ok(&["resume"]), "status"), ["succeeded"]);
}
