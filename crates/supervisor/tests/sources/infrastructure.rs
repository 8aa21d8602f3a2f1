use hivewright_supervisor::event::Risk;
use hivewright_supervisor::sources::inspect;
use serde_json::{Value, json};

use crate::{now, read, refusal, rows};

#[test]
fn a_plan_grades_each_change_and_keeps_no_value() {
    let change = |address: &str, actions: &[&str]| json!({"address": address, "change": {"actions": actions, "before": {"size": "plum1"}, "after": {"size": "plum2"}}});
    let plan = json!({"variables": {"v": {"value": "plum3"}}, "resource_changes": [
        change("x.a", &["create"]), change("x.b", &["update"]), change("x.c", &["delete"]),
        change("x.d", &["create", "delete"]), change("x.e", &["no-op"]), change("data.x.f", &["read"])]});
    let events = read("terraform", &[plan]);
    let graded: Vec<_> =
        events.iter().map(|event| (&*event.name, &*event.reason, event.risk.unwrap())).collect();
    assert_eq!(
        graded,
        [
            ("x.a", "create", Risk::Low),
            ("x.b", "update", Risk::Medium),
            ("x.c", "delete", Risk::High),
            ("x.d", "replace", Risk::High)
        ]
    );
    assert!(!format!("{events:?}").contains("plum"));
}

#[test]
fn a_state_file_is_not_taken_for_a_plan_without_changes() {
    let state = json!({"format_version": "1.0", "terraform_version": "1.9.0", "values": {}});
    assert!(refusal("terraform", &state.to_string()).contains("show -json PLANFILE"));
}

fn log(entries: Vec<(&str, Value)>) -> Vec<Value> {
    let lines = [("version", json!({}))].into_iter().chain(entries).enumerate();
    let line = |(second, (kind, mut line)): (usize, (&str, Value))| {
        line["type"] = json!(kind);
        line["@level"] = json!("info");
        line["@message"] = json!("plum4");
        line["@timestamp"] = json!(format!("2026-10-01T10:00:{second:02}Z"));
        line
    };
    lines.map(line).collect()
}

fn hook(action: &str) -> Value {
    json!({"hook": {"resource": {"addr": "x.db"}, "action": action, "id_value": "plum5"}})
}

#[test]
fn a_replacement_is_complete_only_after_both_halves() {
    let lines = log(vec![
        ("planned_change", json!({"change": {"resource": {"addr": "x.db"}, "action": "replace"}})),
        ("apply_start", hook("delete")),
        ("apply_complete", hook("delete")),
        ("apply_start", hook("create")),
        ("apply_complete", hook("create")),
        ("change_summary", json!({"changes": {"operation": "apply"}})),
    ]);
    assert_eq!(
        rows(&read("terraform", &lines[..4])),
        ["terraform running progressing", "x.db running progressing replace"]
    );
    let events = read("terraform", &lines);
    assert_eq!(rows(&events), ["terraform complete healthy apply", "x.db complete healthy replace"]);
    assert_eq!(events[1].risk, Some(Risk::High));
}

#[test]
fn a_failed_apply_says_where_without_quoting_values() {
    let diagnostic = json!({"diagnostic": {"severity": "error", "address": "x.db", "detail": "plum",
        "summary": "creating EC2 Instance (plum): plum", "range": {"filename": "main.tf", "start": {"line": 4}}}});
    let lines = log(vec![
        ("apply_start", hook("create")),
        ("apply_errored", hook("create")),
        ("diagnostic", diagnostic),
    ]);
    let events = read("terraform", &lines);
    assert_eq!(rows(&events), ["terraform failed degraded errored", "x.db failed degraded create"]);
    assert_eq!(events[1].detail, "creating EC2 Instance at main.tf:4");
    assert!(!format!("{events:?}").contains("plum"));
}

#[test]
fn ansibles_recap_decides_and_a_run_without_one_is_still_running() {
    let failure = |host: &str| json!({"host": host, "task": "migrate", "res": {"msg": "locked"}});
    let entries = [
        ("playbook_on_start", json!({})),
        ("runner_on_failed", failure("db")),
        ("runner_on_failed", failure("web")),
        ("runner_on_ok", json!({"host": "web"})),
        ("playbook_on_stats", json!({"ok": {"web": 1}, "failures": {"db": 1}, "dark": {"far": 1}})),
    ];
    let line = |(counter, (kind, mut data)): (usize, (&str, Value))| {
        data["playbook"] = json!("site.yml");
        json!({"event": kind, "counter": counter, "runner_ident": "r1", "event_data": data})
    };
    let lines: Vec<Value> = entries.into_iter().enumerate().map(line).collect();
    assert_eq!(
        rows(&read("ansible", &lines[..4])),
        [
            "site.yml running degraded",
            "site.yml/db running degraded failed: migrate",
            "site.yml/web running progressing"
        ]
    );
    let events = read("ansible", &lines);
    assert_eq!(
        rows(&events),
        [
            "site.yml failed degraded ok=1 changed=0 unreachable=1 failed=1",
            "site.yml/db failed degraded failed: migrate",
            "site.yml/far failed degraded ok=0 changed=0 unreachable=1 failed=0",
            "site.yml/web complete healthy ok=1 changed=0 unreachable=0 failed=0"
        ]
    );
    assert!(events[0].detail.starts_with("db: failed: migrate: locked"));
}

#[test]
fn a_playbook_that_never_starts_has_failed_and_warnings_between_events_are_skipped() {
    let error = json!({"event": "verbose", "runner_ident": "r1", "stdout": "\u{1b}[0;31m[ERROR]: no such file\u{1b}[0m"});
    let start =
        json!({"event": "playbook_on_start", "runner_ident": "r2", "event_data": {"playbook": "site.yml"}});
    let output = format!("[WARNING]: no inventory\n{error}\n{start}\n");
    assert_eq!(
        rows(&inspect("ansible", output.as_bytes(), now()).unwrap()),
        ["ansible failed degraded [ERROR]: no such file", "site.yml running progressing"]
    );
    assert!(refusal("ansible", &output[..output.len() - 9]).contains("line 3"));
}
