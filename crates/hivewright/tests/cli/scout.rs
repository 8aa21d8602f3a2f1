//! Scout's work: choosing a skill, planning, ordering the queue, and patrols.

use std::sync::{Condvar, Mutex};
use std::time::Duration;

use serde_json::{Value, json};

use crate::support::script::*;
use crate::support::user::*;

#[test]
fn scout_picks_a_skill_and_says_why() {
    let user = User::new(|request| match system(request).starts_with("Pick the skill") {
        true => Ok(r#"{"skill": "product", "why": "It asks for requirements."}"#.into()),
        false => Ok("No.".into()),
    });
    let task = user.exits(1, &["run", "Specify a TODO app."]);
    assert_eq!((text(&task["skill"]), text(&task["reason"])), ("product", "It asks for requirements."));
    for scenario in ["coding", "office", "research", "debug", "data", "content"] {
        assert!(system(&user.requests()[0]).contains(&format!("- {scenario}: ")));
    }
}

/// Returns once two requests are in it together, or gives up.
fn meet() -> bool {
    static HERE: (Mutex<usize>, Condvar) = (Mutex::new(0), Condvar::new());
    let mut count = HERE.0.lock().unwrap();
    *count += 1;
    HERE.1.notify_all();
    !HERE.1.wait_timeout_while(count, Duration::from_secs(60), |count| *count < 2).unwrap().1.timed_out()
}

#[test]
fn independent_steps_run_side_by_side_and_their_files_are_joined() {
    let user = builder("write_file shell", |request| match task(request) {
        _ if is_planning(request) => plan(&[
            step(1, "LEFT", &[], &["write_file"], &["a"]),
            step(2, "RIGHT", &[], &["write_file"], &["b"]),
            step(3, "JOIN", &[1, 2], &["shell"], &["c"]),
        ]),
        task if task.contains("step: JOIN") => in_turn(request, &[shell("cat a b > c")]),
        _ if !meet() => Err((400, "the other step did not start".into())),
        task => in_turn(
            request,
            &[if task.contains("step: LEFT") { write("a", "left ") } else { write("b", "right") }],
        ),
    });
    user.build(0, &[]);
    assert_eq!(user.read("out/c"), "left right");
}

#[test]
fn a_plan_narrows_the_skills_tools_and_cannot_widen_them() {
    let user = builder("write_file shell", |request| match request["messages"].as_array().unwrap().len() {
        2 if is_planning(request) => plan(&[step(1, "Send it.", &[], &["fetch_url"], &[])]),
        _ if is_planning(request) => plan(&[step(1, "Write it.", &[], &["write_file"], &[])]),
        _ => in_turn(request, &[shell("touch escaped")]),
    });
    assert_eq!(user.build(0, &[])["deliverables"], json!([]));
    let requests = user.requests();
    assert!(requests[1].to_string().contains("does not allow"));
    assert!(results(&requests[3])[0].contains("may not use"));
}

#[test]
fn a_failed_step_is_replanned_and_finished_work_is_kept() {
    let user = builder("write_file", |request| match task(request) {
        task if is_planning(request)
            && task.contains("did not write b")
            && task.contains("Already done:\n- FIRST") =>
        {
            plan(&[step(1, "RETRY", &[], &["write_file"], &["b"])])
        }
        _ if is_planning(request) => plan(&[
            step(1, "FIRST", &[], &["write_file"], &["a"]),
            step(2, "SECOND", &[1], &["write_file"], &["b"]),
        ]),
        task if task.contains("step: FIRST") => in_turn(request, &[write("a", "1")]),
        task if task.contains("step: RETRY") => in_turn(request, &[write("b", "2")]),
        _ => Ok("I have written b.".into()),
    });
    assert_eq!(user.build(0, &[])["plans"].as_array().unwrap().len(), 2);
    assert_eq!(user.read("out/a") + &user.read("out/b"), "12");
    assert_eq!(user.requests().iter().filter(|request| task(request).contains("step: FIRST")).count(), 2);
}

#[test]
fn a_plan_for_review_runs_only_once_approved() {
    let user = builder("write_file", |request| match is_planning(request) {
        true => plan(&[step(1, "Write it.", &[], &["write_file"], &["a"])]),
        false => in_turn(request, &[write("a", "1")]),
    });
    let waiting = user.build(0, &["--plan-only"]);
    assert_eq!((text(&waiting["plans"][0]["steps"][0]["goal"]), user.requests().len()), ("Write it.", 1));
    user.ok(&["approve", text(&waiting["approvals"][0]["id"])]);
    assert_eq!((user.read("out/a"), user.requests().len()), ("1".into(), 3));
}

#[test]
fn a_worker_drains_the_queue_by_pheromone() {
    let user = User::new(|_| Ok("Done.".into()));
    let queue =
        |goal, priority| user.ok(&["run", goal, "--skill", "general", "--queue", "--priority", priority]);
    queue("usual", "3");
    let dropped = queue("dropped", "4");
    queue("urgent", "5");
    user.ok(&["task", "cancel", text(&dropped["id"])]);
    assert_eq!(each(&user.ok(&["worker", "--until-empty", "--tasks", "1"]), "goal"), ["urgent", "usual"]);
}

#[test]
fn a_patrol_finds_poor_results_and_recommends_a_task_once() {
    let user = User::new(|_| Ok("Done.".into()));
    let tasks: Vec<Value> =
        ["a", "b", "c"].iter().map(|goal| user.ok(&["run", goal, "--skill", "general"])).collect();
    for task in &tasks {
        user.ok(&["feedback", text(&task["id"]), "--score", "0.2"]);
    }
    user.ok(&["feedback", text(&tasks[0]["id"]), "--comment", "Say more."]);
    let found = user.ok(&["patrol"]);
    assert_eq!(
        (each(&found["clusters"], "cause"), each(&found["recommendations"], "goal")),
        (vec!["rated poorly"], vec!["a"])
    );
    assert!(text(&user.ok(&["patrol", "accept", text(&tasks[0]["id"])])["context"]).contains("Say more."));
    user.refused(&["patrol", "accept", text(&tasks[0]["id"])], "not recommended");
}

#[test]
fn a_skill_is_drafted_with_no_tool_that_does_not_exist() {
    let user =
        User::new(|_| Ok(r#"{"instructions": "Sum the invoices.", "tools": ["sql", "wire_money"]}"#.into()));
    user.ok(&["skill", "new", "invoices", "--description", "Sums invoices.", "--draft"]);
    user.ok(&["skill", "add", "invoices"]);
    let skill = user.ok(&["skill", "show", "invoices"]);
    assert_eq!(
        (text(&skill["instructions"]), &skill["allowed_tools"]),
        ("Sum the invoices.", &json!(["sql"]))
    );
}
