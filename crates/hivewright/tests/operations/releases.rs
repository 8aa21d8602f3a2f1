//! Stores that other releases wrote. `stores/make.py` made those in `stores/`, and says what is in them.

use std::path::Path;

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::database::{Database, Postgres};
use crate::node::Node;
use crate::support::script::{each, text};
use crate::support::user::{User, copies_examples};

pub(crate) const RELEASES: [&str; 2] = ["0.1.0", "0.2.0"];

/// A user with no store yet.
pub(crate) fn nobody() -> User {
    User::new(copies_examples)
}

fn store_of(release: &str) -> Vec<u8> {
    std::fs::read(Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/stores/{release}.db"))).unwrap()
}

/// A user whose store is a copy of that release's.
pub(crate) fn user_of(release: &str) -> User {
    let user = nobody();
    user.write("state/hivewright.db", store_of(release));
    user
}

pub(crate) fn use_postgres(user: &User, server: &Postgres) {
    user.write("hivewright.toml", format!("database_url = '{}'", server.url()));
}

fn add_settings(user: &User, more: &str) {
    let settings = std::fs::read_to_string(user.path("hivewright.toml")).unwrap_or_default();
    user.write("hivewright.toml", format!("{settings}\n{more}"));
}

fn length(list: &Value) -> usize {
    list.as_array().unwrap().len()
}

/// Nothing here may depend on the date: the store only gets older.
fn read_by_commands(user: &User) {
    let ok = |line: &str| user.ok(&line.split(' ').collect::<Vec<_>>());
    assert_eq!(ok("audit verify")["valid"], true);
    assert_eq!(ok("skill show colour")["standing"], "proven");
    assert_eq!((length(&ok("skill history colour")), length(&ok("cases list colour"))), (2, 90));
    assert_eq!(each(&ok("candidate list"), "state"), ["awaiting_approval", "promoted"]);
    for (candidate, model) in each(&ok("candidate list"), "id").into_iter().zip(["other", "scripted"]) {
        let report = ok(&format!("candidate show {candidate}"));
        assert_eq!(report["verdict"], "passed");
        assert_eq!(report["evidence"]["made_on"]["model"], format!("openai-compatible/{model}"));
    }
    let tasks = ok("task list --limit 1000");
    let task = |goal: &str| tasks.as_array().unwrap().iter().find(|task| task["goal"] == goal).unwrap();
    assert_eq!(task("Ask first")["status"], "awaiting_approval");
    assert!(ok("approvals").to_string().contains(text(&task("Ask first")["id"])));
    ok(&format!("task deliver {} out", text(&task("Write a note")["id"])));
    assert_eq!(user.read("out/note.txt"), "Grüße ✓\n");
    assert!(ok("cases list build").to_string().contains("Just right."));
    assert_eq!(each(&ok("token list"), "name"), ["app", "old"]);
    assert_eq!(each(&ok("watch actions --all"), "phase"), ["succeeded"]);
    assert!(ok("watch status nightly").to_string().contains("disk full"));
    assert_eq!(length(&ok("meta history")), 1);
    for line in
        ["skill diff colour", "skill export colour exported", "meta show", "meta archive colour", "patrol"]
    {
        ok(line);
    }
}

/// A server deletes ended operations after a week, and what the Supervisor is done with after a month.
fn keep_from_expiring(user: &User, database: &Database) {
    database.run(&format!("UPDATE operations SET created_at = {}", Timestamp::now().as_microsecond()));
    add_settings(user, "[supervisor]\nretention_days = 3650");
}

/// Every record that has an address, in the API and as a page.
fn read_by_server(user: &User, database: &Database) {
    keep_from_expiring(user, database);
    let server = Node::new("only", user.command(&["serve", "--listen", "127.0.0.1:0"]), user.path("log"));
    let addresses = [
        ("id FROM tasks", "/api/v1/tasks/@ /api/v1/tasks/@/trace /api/v1/tasks/@/feedback /tasks/@"),
        (
            "name FROM skills WHERE renamed_to IS NULL",
            "/api/v1/skills/@/versions /api/v1/skills/@/cases /skills/@",
        ),
        ("id FROM candidates", "/api/v1/candidates/@ /candidates/@"),
        ("id FROM operations", "/api/v1/operations/@ /operations/@"),
        ("name FROM watch_workflows", "/api/v1/watch/workflows/@ /workflows/@"),
        ("id FROM watch_entries WHERE kind = 'incident'", "/api/v1/watch/incidents/@ /incidents/@"),
        ("id FROM watch_entries WHERE kind = 'action'", "/api/v1/watch/actions/@ /actions/@"),
        ("''", "/ /meta /approvals /audit /settings /api/v1/telemetry /api/v1/usage /api/v1/loop"),
    ];
    for (select, paths) in addresses {
        let keys = database.lines(&format!("SELECT {select}"));
        assert!(!keys.is_empty(), "{select}");
        for path in keys
            .iter()
            .flat_map(|key| paths.split(' ').map(|path| path.replace('@', &key.replace('/', "%2F"))))
        {
            let (status, reply) = server.ask(&path, None).unwrap();
            assert_eq!(status, 200, "{path}: {reply}");
        }
    }
}

/// The task's question is the very one that it asks again as it goes on, so one answer finishes it.
fn answer_what_waited(user: &User) {
    add_settings(user, "[tools]\nrisky = ['read_file']");
    let waiting = user.ok(&["approvals"]);
    let of_task = waiting.as_array().unwrap().iter().find(|question| question["task"].is_string()).unwrap();
    assert_eq!(user.ok(&["approve", text(&of_task["id"])])["status"], "succeeded");
}

/// A renamed skill with a template, and cases that were edited, removed, and made from a conversation.
fn read_what_came_with_0_2_0(user: &User) {
    let cases = user.ok(&["cases", "list", "ripeness"]);
    assert_eq!(each(&cases, "expected"), ["crimson", "yellow", "red", "green", "yellow", "green"]);
    assert_eq!(cases[0]["variables"], json!({ "fruit": "cherry", "state": "ripe" }));
    assert_eq!(cases[0]["group"], cases[2]["group"]);
    assert_eq!(text(&cases[5]["messages"][0]["content"]).trim(), "Hello. ".repeat(1000).trim());
    assert_eq!(length(&user.ok(&["evals", "list", "ripeness"])), 1);
}

fn read_and_go_on(release: &str, user: &User, database: &Database) {
    read_by_commands(user);
    if release != "0.1.0" {
        read_what_came_with_0_2_0(user);
    }
    read_by_server(user, database);
    answer_what_waited(user);
    assert_eq!(user.ok(&["run", "7 lime", "--skill", "colour"])["output"], "green");
    assert_eq!(user.ok(&["skill", "rollback", "colour"])["version"], 1);
    assert_eq!(user.ok(&["audit", "verify"])["valid"], true);
}

#[test]
fn each_releases_store_can_be_read_and_used() {
    for release in RELEASES {
        let user = user_of(release);
        read_and_go_on(release, &user, &Database::Sqlite(user.path("state/hivewright.db")));
    }
}

#[test]
#[ignore = "needs PostgreSQL's programs, which scripts/test finds"]
fn each_releases_backup_can_be_restored_into_postgres_and_used() {
    for release in RELEASES {
        let user = nobody();
        let database = Database::Postgres(Postgres::start());
        use_postgres(&user, database.postgres());
        user.write("backup.db", store_of(release));
        user.ok(&["restore", "backup.db"]);
        read_and_go_on(release, &user, &database);
    }
}

/// Gives PostgreSQL the tables and rows that the release of this SQLite file would have written there.
fn copy_unmigrated(file: &Path, database: &Database) {
    let old = Database::Sqlite(file.into());
    let format = old.number("SELECT MAX(number) FROM migrations");
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../store/migrations");
    let mut scripts = Vec::from_iter(
        folder.read_dir().unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap()),
    );
    scripts.retain(|name| name[..4].parse::<usize>().unwrap() <= format && !name.contains("sqlite"));
    scripts.sort_by_key(|name| (name[..4].to_owned(), name.contains("postgres")));
    let mut sql =
        String::from_iter(scripts.iter().map(|name| std::fs::read_to_string(folder.join(name)).unwrap()));
    sql += "CREATE TABLE migrations (number BIGINT PRIMARY KEY);";
    // The search index differs between the databases, and fills itself from the rows.
    let tables =
        "SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'search%' ORDER BY rowid";
    for table in old.lines(tables) {
        if ["audit_head", "pause", "probe", "revision"].contains(&table.as_str()) {
            sql += &format!("DELETE FROM {table};");
        }
        let columns = old.lines(&format!("SELECT name FROM pragma_table_info('{table}')"));
        let literal = |column: &String| {
            format!("iif(typeof({column}) = 'blob', quote('\\x' || hex({column})), quote({column}))")
        };
        let values = Vec::from_iter(columns.iter().map(literal)).join(" || ', ' || ");
        for row in old.lines(&format!("SELECT {values} FROM {table}")) {
            sql += &format!("INSERT INTO {table} ({}) VALUES ({row});\n", columns.join(", "));
        }
    }
    let script = file.with_extension("sql");
    std::fs::write(&script, sql).unwrap();
    database.run(&format!("\\i {}", script.display()));
}

#[test]
#[ignore = "needs PostgreSQL's programs, which scripts/test finds"]
fn each_releases_postgres_database_is_migrated_in_place_and_used() {
    for release in RELEASES {
        let user = nobody();
        let database = Database::Postgres(Postgres::start());
        user.write("old.db", store_of(release));
        copy_unmigrated(&user.path("old.db"), &database);
        use_postgres(&user, database.postgres());
        read_and_go_on(release, &user, &database);
    }
}

const COMMANDS: &str = "demo,run Hello,serve --listen 127.0.0.1:0,resume,worker,queue,patrol,approvals,approve a,deny a,\
    task list,feedback a --score 1,skill new a --instructions b,cases list a,eval a,evolve a,candidate list,meta show,\
    watch status,loop pause,token create a --role admin,audit verify,doctor,backup out.db,restore backup.db";

fn refuses_a_newer_store<T: PartialEq>(user: &User, database: &Database, state: impl Fn() -> T) {
    user.write("backup.db", store_of(RELEASES[0]));
    user.ok(&["queue"]);
    database.run("INSERT INTO migrations (number) SELECT MAX(number) + 1 FROM migrations");
    let before = state();
    for line in COMMANDS.split(',') {
        let said = user.exits(1, &line.split(' ').collect::<Vec<_>>()).to_string();
        assert!(said.contains("a newer Hivewright wrote this store"), "{line}: {said}");
    }
    assert!(state() == before && !user.path("out.db").exists());
}

#[test]
fn commands_refuse_a_newer_releases_file_and_leave_every_byte_of_it() {
    let user = nobody();
    let file = user.path("state/hivewright.db");
    refuses_a_newer_store(&user, &Database::Sqlite(file.clone()), || std::fs::read(&file).unwrap());
}

#[test]
#[ignore = "needs PostgreSQL's programs, which scripts/test finds"]
fn commands_refuse_a_newer_releases_database_and_leave_every_row_of_it() {
    let user = nobody();
    let database = Database::Postgres(Postgres::start());
    use_postgres(&user, database.postgres());
    let dump = "SELECT schema_to_xml('public', true, false, '')";
    refuses_a_newer_store(&user, &database, || database.lines(dump));
}
