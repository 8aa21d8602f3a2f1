//! Stores that other releases wrote. `stores/make.py` made those in `stores/`, and says what is in them.

use std::path::Path;

use serde_json::Value;

use crate::database::{Database, Postgres};
use crate::node::Node;
use crate::support::script::{each, text};
use crate::support::user::{User, copies_examples};

pub(crate) const RELEASES: [&str; 1] = ["0.1.0"];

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
    for candidate in each(&ok("candidate list"), "id") {
        assert_eq!(ok(&format!("candidate show {candidate}"))["verdict"], "passed");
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

/// Every record that has an address, in the API and as a page.
fn read_by_server(user: &User, database: &Database) {
    let server = Node::new("only", user.command(&["serve", "--listen", "127.0.0.1:0"]), user.path("log"));
    let addresses = [
        ("id FROM tasks", "/api/v1/tasks/@ /api/v1/tasks/@/trace /api/v1/tasks/@/feedback /tasks/@"),
        ("name FROM skills", "/api/v1/skills/@/versions /api/v1/skills/@/cases /skills/@"),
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

fn read_and_go_on(user: &User, database: &Database) {
    read_by_commands(user);
    read_by_server(user, database);
    assert_eq!(user.ok(&["run", "7 lime", "--skill", "colour"])["output"], "green");
    assert_eq!(user.ok(&["skill", "rollback", "colour"])["version"], 1);
    assert_eq!(user.ok(&["audit", "verify"])["valid"], true);
}

#[test]
fn each_releases_store_can_be_read_and_used() {
    for user in RELEASES.map(user_of) {
        read_and_go_on(&user, &Database::Sqlite(user.path("state/hivewright.db")));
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
        read_and_go_on(&user, &database);
    }
}

const COMMANDS: &str = "demo,run Hello,serve --listen 127.0.0.1:0,resume,worker,queue,patrol,approvals,approve a,deny a,\
    task list,feedback a --score 1,skill new a --instructions b,cases list a,eval a,evolve a,candidate list,meta show,\
    watch status,loop pause,token create a --role admin,audit verify,doctor,backup out.db,restore backup.db";

fn refuses_a_newer_store<T: PartialEq>(user: &User, database: &Database, state: impl Fn() -> T) {
    user.write("backup.db", store_of(RELEASES[0]));
    user.ok(&["queue"]);
    database.run("INSERT INTO migrations SELECT MAX(number) + 1 FROM migrations");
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
