//! What new users get wrong, and what they are then told.

use serde_json::json;

use crate::support::script::*;
use crate::support::user::*;

impl User {
    #[track_caller]
    fn is_told(&self, code: i32, arguments: &[&str], advice: &str) {
        let output = self.command(arguments).output().unwrap();
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.code() == Some(code) && said.contains(advice), "{}: {said}", output.status);
    }
}

#[test]
fn a_command_line_that_cannot_be_read_gets_the_one_that_was_meant() {
    let user = User::new(copies_examples);
    user.refused(&["Build a todo app"], "a goal follows `run`");
    user.refused(&["run", "Build", "a", "todo", "app"], "put the goal in quotes");
    user.refused(&["skill", "new", "triage", "prompt.txt"], "--prompt FILE");
    user.refused(&["watch", "exec", "./backup.sh"], "put -- before");
    user.refused(&["improve", "triage"], "skill new");
    user.refused(&["token", "create", "app"], "viewer|submitter|approver|admin");
    assert!(!user.exits(2, &["run", "Build", "--outt", "x"]).to_string().contains("quotes"));
}

#[test]
fn a_prompt_is_taken_as_a_file_or_as_text_and_its_variables_are_named() {
    let user = User::new(copies_examples);
    user.refused(&["skill", "new", "a", "--prompt", "Sort the message."], "--instructions");
    user.refused(&["skill", "new", "a", "--prompt", "a", "--instructions", "b"], "cannot be used with");
    user.is_told(0, &["skill", "new", "a", "--instructions", "Sort {{ text }}."], "or by --var: text");
    let shape = user.command(&["skill", "new", "b", "--instructions", r#"Say {"a": 1} or {}."#]).output();
    assert_eq!(shape.unwrap().stderr, b"");
}

#[test]
fn a_new_prompt_is_proposed_with_no_folder_and_keeps_the_rest_of_the_skill() {
    let user = User::new(copies_examples);
    user.write("new.txt", "Write it well.");
    user.refused(&["skill", "propose", "coding"], "required");
    user.refused(&["skill", "propose", "coding", "new.txt"], "pass --prompt new.txt");
    user.refused(&["skill", "new", "coding", "--prompt", "new.txt"], "skill propose coding` with --prompt");
    let mut expected = user.ok(&["skill", "show", "coding"]);
    expected["instructions"] = json!("Write it well.");
    let id = user.ok(&["skill", "propose", "coding", "--prompt", "new.txt"])["id"].clone();
    user.ok(&["candidate", "promote", text(&id), "--override", "to look at it"]);
    let live = user.ok(&["skill", "show", "coding"]);
    for part in ["instructions", "allowed_tools", "attachments", "work"] {
        assert!(!live[part].is_null() && live[part] == expected[part], "{part}");
    }
}

#[test]
fn a_skills_name_stands_for_its_latest_candidate_except_in_an_approval() {
    let user = User::with_skill(copies_examples);
    user.refused(&["candidate", "show", "colour"], "evolve colour");
    assert!(user.text(&["skill", "diff", "colour"]).contains("candidate show colour"));
    user.ok(&["skill", "propose", "colour", "--instructions", "Guess."]);
    let id = user.ok(&["evolve", "colour"])["id"].clone();
    assert_eq!(user.ok(&["candidate", "show", "colour"])["id"], id);
    user.refused(&["candidate", "promote", "colour"], &format!("candidate promote {}", text(&id)));
    assert_eq!(user.ok(&["skill", "show", "colour"])["version"], 1);
}

#[test]
fn evolve_with_promote_leaves_the_live_version_unless_the_gain_is_proved() {
    let user = User::with_skill(copies_examples);
    assert_eq!(user.ok(&["evolve", "colour", "--promote", "--max-pairs", "3"])["state"], "inconclusive");
    assert_eq!(user.ok(&["skill", "show", "colour"])["version"], 1);
}

#[test]
fn a_task_that_gives_less_than_was_asked_says_what_to_do() {
    let user = builder("write_file", |_| Ok("Done.".into()));
    user.refused(&["task", "trace"], "No tasks yet");
    user.is_told(0, &["run", "Hello", "--skill", "general", "--out", "out"], "general made no files");
    user.is_told(0, &["run", "Hello", "--skill", "general", "--queue"], "hivewright worker");
    let checked = |check| ["run", "Hello", "--skill", "build", "--no-plan", "--check", check];
    user.is_told(1, &checked("false"), "hivewright task trace task_");
    user.is_told(1, &checked("absent-program"), "`read` under [sandbox]");
    assert_eq!(user.ok(&["task", "show"]), user.ok(&["task", "list"])[0]);
}

#[test]
fn a_token_whose_feedback_teaches_nothing_says_so() {
    User::new(copies_examples).is_told(
        0,
        &["token", "create", "app", "--role", "submitter"],
        "role approver",
    );
}

#[test]
fn a_watched_job_runs_though_the_settings_or_the_store_are_broken() {
    for broken in ["hivewright.toml", "state", "state/hivewright.db"] {
        let user = User::new(copies_examples);
        user.write(broken, "This is not what it should be. ".repeat(50));
        user.is_told(7, &["watch", "exec", "--", "sh", "-c", "exit 7"], "the run is not recorded");
        assert!(!user.command(&["watch", "status"]).output().unwrap().status.success());
    }
}

#[test]
fn a_slip_in_the_schedule_does_not_hide_the_jobs_failure() {
    let user = User::new(copies_examples);
    user.is_told(1, &["watch", "exec", "--cron", "2am", "--", "false"], "a missed run will not be noticed");
    assert_eq!(each(&user.ok(&["watch", "incidents", "false"]), "summary"), ["false failed: exit status 1"]);
}

#[test]
fn a_job_that_cannot_be_started_gets_the_likely_remedy() {
    let user = User::new(copies_examples);
    user.write("job.sh", "#!/bin/sh");
    user.is_told(127, &["watch", "exec", "--", "job.sh"], "write it as ./job.sh");
    user.is_told(126, &["watch", "exec", "--", "./job.sh"], "chmod +x ./job.sh");
    user.is_told(127, &["watch", "exec", "--", "echo a && echo b"], "sh -c");
}
