//! Input just past each limit, given to the binary under a cap on memory and processor time.

use crate::support::json::nested;
use crate::support::user::*;

const MIB: usize = 1 << 20;

#[track_caller]
fn refused_under_a_cap(user: &User, arguments: &[&str], cause: &str) {
    let mut capped = user.program("/bin/sh");
    capped.args(["-c", "ulimit -d 1048576; ulimit -t 30; exec \"$@\" --json", "sh", BINARY]).args(arguments);
    // Each thread's stack counts towards the cap.
    capped.env("TOKIO_WORKER_THREADS", "2");
    let error = json_of(2, &capped.output().unwrap())["error"].to_string();
    assert!(error.contains(cause) && error.len() < 1000, "{cause}: {error}");
}

/// Twelve lines that stand for 9¹² values.
fn aliases() -> String {
    let line = |n: usize| format!("a{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(9));
    format!("a0: &a0 x\n{}", (1..=12).map(line).collect::<String>())
}

#[test]
fn a_table_past_a_limit_is_refused() {
    let user = User::with_skill(copies_examples);
    refused_under_a_cap(&user, &["cases", "import", "colour", "/dev/zero"], "over the limit of 64 MiB");
    let deep = format!("{{\"expected\": 1, \"input\": {}{}}}", "[".repeat(128), "]".repeat(128));
    for (name, content, cause) in [
        ("a.csv", "a,".repeat(2 * MIB + 1), "line 1: it is longer than 4 MiB"),
        ("a.csv", ",".repeat(16_384), "more than 16384 columns"),
        ("a.csv", format!("input,expected\n{},b", "a".repeat(256 * 1024 + 1)), "the limit is 262144"),
        ("a.json", format!("[{}0]", "0,".repeat(200_000)), "more than 200000 rows"),
        ("a.json", format!("{{\"input\": \"{}\"}}", "a".repeat(4 * MIB)), "longer than 4 MiB"),
        ("a.json", deep, "recursion limit"),
    ] {
        user.write(name, content);
        refused_under_a_cap(&user, &["cases", "import", "colour", name], cause);
    }
}

#[test]
fn a_skill_past_a_limit_is_refused() {
    let front = |fields: &str| format!("---\n{fields}\n---\nDo.");
    for (name, content, cause) in [
        ("SKILL.md", "a".repeat(4 * MIB + 1), "SKILL.md is larger than 4 MiB"),
        ("SKILL.md", front(&"#".repeat(64 * 1024)), "front matter is over 64 KiB"),
        ("SKILL.md", front(&format!("a:\n{}x", "- ".repeat(64))), "too large or too complex"),
        ("SKILL.md", front(&aliases()), "too large or too complex"),
        ("skill.toml", "#".repeat(MIB + 1), "skill.toml is larger than 1 MiB"),
        ("skill.toml", format!("a = {}{}", "[".repeat(81), "]".repeat(81)), "recursion depth"),
        ("lessons.md", "\n".repeat(MIB + 1), "lessons.md is larger than 1 MiB"),
        ("pool.jsonl", "a".repeat(4 * MIB + 1), "line 1: it is longer than 4 MiB"),
        ("s.json", nested(65).to_string(), "nested over 64 deep"),
    ] {
        let user = User::new(copies_examples);
        user.write("k/SKILL.md", front("name: k"));
        user.write("k/skill.toml", "output.schema_file = 's.json'");
        user.write("k/s.json", "{}");
        user.write(&format!("k/{name}"), content);
        refused_under_a_cap(&user, &["skill", "add", "k"], cause);
    }
}

#[test]
fn settings_and_strategies_past_a_limit_are_refused() {
    let deep = format!("a = {}", "[".repeat(16_000));
    for (name, content, cause) in [
        ("hivewright.toml", "#".repeat(256 * 1024 + 1), "over the limit of 256 KiB"),
        ("hivewright.toml", deep.clone(), "recursion depth"),
        ("s/strategy.toml", deep, "recursion depth"),
        ("s/reflect.md", "a".repeat(16 * 1024 + 1), "the limit is 16384"),
        ("s/policy.rhai", format!("fn parents(a) {{ {} }}", "(".repeat(8000)), "maximum complexity"),
    ] {
        let user = User::new(copies_examples);
        user.ok(&["meta", "export", "s"]);
        user.write(name, content);
        refused_under_a_cap(&user, &["meta", "propose", "s"], cause);
    }
}

#[test]
fn a_payload_past_a_limit_is_refused() {
    let user = User::new(copies_examples);
    for (format, content, cause) in [
        ("github", format!("[{}0]", "0,".repeat(4_000_000)), "more than 4000000 values"),
        ("github", "[".repeat(128), "recursion limit"),
        ("kubernetes", format!("{}x", "- ".repeat(65)), "too large or too complex"),
        ("kubernetes", aliases(), "too large or too complex"),
    ] {
        user.write("payload", content);
        refused_under_a_cap(&user, &["watch", "inspect", format, "payload"], cause);
    }
}
