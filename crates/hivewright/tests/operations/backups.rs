//! `backup`, `restore`, and the move between databases.

use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use rusqlite::Connection;
use rusqlite::types::Value;

use crate::database::{Database, Postgres};
use crate::load::Load;
use crate::releases::{RELEASES, nobody, use_postgres, user_of};
use crate::site::Site;
use crate::support::user::User;
use crate::wait_until;

/// A backup leaves out the search index, which is made again. A table comes after those that it refers to.
const TABLES: &str =
    "SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT GLOB 'search_*' ORDER BY rowid";

fn sqlite(user: &User, file: &str) -> Database {
    Database::Sqlite(user.path(file))
}

fn all_rows(file: &Path) -> BTreeMap<String, Vec<String>> {
    let connection = Connection::open(file).unwrap();
    let rows_of = |table: &str| {
        let mut select = connection.prepare(&format!("SELECT * FROM {table}")).unwrap();
        let width = select.column_count();
        let row = |row: &rusqlite::Row<'_>| {
            Ok((0..width).map(|n| format!("{:?}", row.get_unwrap::<_, Value>(n))).collect())
        };
        let mut rows: Vec<String> = select.query_map([], row).unwrap().map(Result::unwrap).collect();
        rows.sort();
        rows
    };
    let tables = Database::Sqlite(file.into()).lines(TABLES);
    tables.into_iter().map(|table| (table.clone(), rows_of(&table))).collect()
}

/// Gives a row of awkward values to each table that has none, so that a table which is added later is covered too.
fn fill_empty_tables(file: &Path) {
    let database = Database::Sqlite(file.into());
    let rows = all_rows(file);
    for table in database.lines(TABLES).into_iter().filter(|table| rows[table].is_empty()) {
        let values = database.lines(&format!(
            r#"SELECT CASE WHEN key."table" IS NOT NULL
                   THEN format('(SELECT %s FROM %s)', (SELECT name FROM pragma_table_info(key."table") WHERE pk = key.seq + 1), key."table")
                   WHEN type = 'TEXT' THEN quote('it''s {{clock}} $1 \ ✓') WHEN type = 'BYTEA' THEN 'x''00ff''' ELSE '-9223372036854775807' END
               FROM pragma_table_info('{table}') LEFT JOIN pragma_foreign_key_list('{table}') AS key ON key."from" = name ORDER BY cid"#
        ));
        database.run(&format!("INSERT INTO {table} VALUES ({})", values.join(", ")));
    }
}

#[test]
#[ignore = "needs PostgreSQL's programs, which scripts/test finds"]
fn every_row_of_every_table_survives_a_move_to_postgres_and_back() {
    let user = user_of(RELEASES[0]);
    let server = Database::Postgres(Postgres::start());
    let chain = user.ok(&["audit", "verify"]);
    fill_empty_tables(&user.path("state/hivewright.db"));
    sqlite(&user, "state/hivewright.db")
        .run("INSERT INTO blobs (digest, bytes) VALUES ('empty', x''), ('large', randomblob(3000000))");
    let before = all_rows(&user.path("state/hivewright.db"));
    user.ok(&["backup", "there.db"]);

    use_postgres(&user, server.postgres());
    assert_eq!(user.ok(&["restore", "there.db"])["audit"], chain);
    let tables = server.lines(
        "SELECT tablename FROM pg_tables WHERE schemaname = 'public' AND tablename !~ '^search_' ORDER BY 1",
    );
    assert_eq!(tables.iter().collect::<Vec<_>>(), before.keys().collect::<Vec<_>>());
    for (table, rows) in &before {
        assert_eq!(server.number(&format!("SELECT COUNT(*) FROM {table}")), rows.len(), "{table}");
    }
    let to_index = "SELECT COUNT(*) FROM search_queue WHERE name LIKE 'tasks/%'";
    assert_eq!(server.number(to_index), before["tasks"].len());
    user.ok(&["backup", "back.db"]);

    user.write("hivewright.toml", "");
    assert_eq!(user.ok(&["restore", "back.db", "--home", "again"])["audit"], chain);
    for (table, rows) in all_rows(&user.path("again/hivewright.db")) {
        assert!(!rows.is_empty() && rows == before[&table], "{table}");
    }
    assert_eq!(sqlite(&user, "again/hivewright.db").number(to_index), before["tasks"].len());
}

#[test]
#[ignore = "needs PostgreSQL's programs, which scripts/test finds"]
fn a_restore_that_fails_late_leaves_the_store_empty() {
    let user = user_of(RELEASES[0]);
    let server = Database::Postgres(Postgres::start());
    user.ok(&["backup", "good.db"]);
    // PostgreSQL's text cannot hold a NUL.
    sqlite(&user, "state/hivewright.db")
        .run("INSERT INTO sessions (hash, token, expires_at) VALUES ('a' || char(0), '', 0)");
    user.ok(&["backup", "bad.db"]);
    use_postgres(&user, server.postgres());
    let error = user.exits(1, &["restore", "bad.db"])["error"].to_string();
    assert!(error.contains("nothing was restored, because of the table sessions"), "{error}");
    assert_eq!(server.number("SELECT COUNT(*) FROM blobs"), 0);
    user.ok(&["restore", "good.db"]);
    user.refused(&["restore", "good.db"], "not empty");
}

/// Tables are read one after another, so only a snapshot makes these agree.
fn backs_up_one_moment_under_load(site: &Site) {
    let servers = [site.serve("only")];
    let load = Load::default();
    let accepted = load.during(&servers, 3, || {
        ["a.db", "b.db", "c.db"].map(|file| {
            let before = load.accepted();
            wait_until("the server to accept work", || load.accepted() > before + 40);
            site.user.ok(&["backup", file]);
            (file, before + 40)
        })
    });
    for (file, least) in accepted {
        let restorer = nobody();
        restorer.ok(&["restore", site.user.path(file).to_str().unwrap()]);
        let restored = sqlite(&restorer, "state/hivewright.db");
        let count = |rows: &str| restored.number(&format!("SELECT COUNT(*) FROM {rows}"));
        assert!(count("tasks") > least);
        assert_eq!(count("tasks"), count("jobs") + count("samples"));
        assert_eq!(count("samples"), restored.number("SELECT SUM(succeeded + failed) FROM tallies"));
    }
}

#[test]
fn sqlite_is_backed_up_as_of_one_moment_while_a_server_writes() {
    backs_up_one_moment_under_load(&Site::on_sqlite(""));
}

#[test]
#[ignore = "needs PostgreSQL's programs, which scripts/test finds"]
fn postgres_is_backed_up_as_of_one_moment_while_a_server_writes() {
    backs_up_one_moment_under_load(&Site::on_postgres(""));
}

fn names_in(folder: &Path) -> Vec<String> {
    let names =
        std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    names.collect()
}

#[test]
fn a_backup_is_one_private_file_that_replaces_nothing_and_can_serve_as_a_store() {
    let user = user_of(RELEASES[0]);
    let file = "it's here?/hivewright.db";
    user.refused(&["backup", file], "cannot write");
    std::fs::create_dir(user.path("it's here?")).unwrap();
    user.ok(&["backup", file]);
    assert_eq!(user.path(file).metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!(names_in(&user.path("it's here?")), ["hivewright.db"]);
    let bytes = std::fs::read(user.path(file)).unwrap();
    user.refused(&["backup", file], "exists");
    user.refused(&["restore", file], "not empty");
    assert!(std::fs::read(user.path(file)).unwrap() == bytes);

    user.ok(&["skill", "new", "later", "--instructions", "Be late.", "--home", "it's here?"]);
    user.ok(&["restore", file, "--home", "again"]);
    user.ok(&["skill", "show", "later", "--home", "again"]);
}

#[test]
fn a_file_that_is_not_a_whole_backup_is_refused_and_the_store_stays_empty() {
    let source = user_of(RELEASES[0]);
    let user = nobody();
    source.ok(&["backup", "good.db"]);
    let [good, store] =
        ["good.db", "state/hivewright.db"].map(|file| std::fs::read(source.path(file)).unwrap());
    let mut flipped = good.clone();
    flipped[good.windows(11).position(|text| text == b"Just right.").unwrap()] ^= 1;
    let mut torn = store.clone();
    torn[store.len() / 2..][..16_384].fill(0);
    let files: [(&[u8], &str); 6] = [
        (b"", "not a SQLite file"),
        (&[b'x'; 500], "not a SQLite file"),
        (&good[..good.len() - 4096], "cut short"),
        (&flipped, "damaged"),
        (&torn, "cannot be restored"),
        (&store[..store.len() / 2], "cannot be restored"),
    ];
    for (bytes, cause) in files {
        user.write("bad.db", bytes);
        user.refused(&["restore", "bad.db"], cause);
    }
    let edits = [
        ("INSERT INTO migrations (number) SELECT MAX(number) + 1 FROM migrations", "a newer Hivewright"),
        ("DROP TRIGGER audit_no_update; UPDATE audit SET reason = 'x' WHERE seq = 3", "broken at entry 3"),
        ("DROP TABLE audit_head", "not Hivewright's"),
        ("DROP TABLE tokens", "tokens"),
    ];
    for (edit, cause) in edits {
        user.write("bad.db", &store);
        sqlite(&user, "bad.db").run(edit);
        user.refused(&["restore", "bad.db"], cause);
    }
    user.write("bad.db-wal", "changes");
    user.refused(&["restore", "bad.db"], "hivewright backup");
    user.refused(&["restore", "absent.db"], "cannot read absent.db");
    user.refused(&["restore", "state"], "not a file");
    assert!(names_in(&user.path("state")).iter().all(|name| name.starts_with("hivewright.db")));
    user.write("good.db", good);
    user.ok(&["restore", "good.db"]);
}

#[test]
fn a_backup_with_an_older_schema_is_brought_up_to_date_and_left_as_it_was() {
    let user = nobody();
    sqlite(&user, "old.db").run(concat!(
        include_str!("../../../store/migrations/0001_tables.sql"),
        include_str!("../../../store/migrations/0001_append_only.sqlite.sql"),
        "CREATE TABLE migrations (number BIGINT PRIMARY KEY); INSERT INTO migrations (number) VALUES (1);
         INSERT INTO skills (name, live_version) VALUES ('old', 1);
         INSERT INTO cases (skill, id, position, split, source, input, expected, note)
         VALUES ('old', 'c', 0, 'search', 'import', 'lime', 'green', NULL)"
    ));
    let before = std::fs::read(user.path("old.db")).unwrap();
    user.ok(&["restore", "old.db"]);
    assert_eq!(sqlite(&user, "state/hivewright.db").lines("SELECT input || private FROM cases"), ["lime0"]);
    assert!(std::fs::read(user.path("old.db")).unwrap() == before);
}
