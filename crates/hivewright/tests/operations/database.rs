//! A PostgreSQL server of the test's own, and a look into either kind of store behind the product's back.

use std::net::TcpListener;
use std::os::unix::fs::{MetadataExt, chown};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use crate::support::programs::succeed;

const NOBODY: u32 = 65534;

/// It syncs to disk as a real one does, and is stopped when this is dropped.
pub(crate) struct Postgres {
    folder: tempfile::TempDir,
    port: u16,
}

impl Postgres {
    pub(crate) fn start() -> Self {
        let folder = tempfile::tempdir().unwrap();
        // PostgreSQL refuses to run as root.
        if folder.path().metadata().unwrap().uid() == 0 {
            chown(&folder, Some(NOBODY), Some(NOBODY)).unwrap();
        }
        // Below the ports that the system hands out, so that nothing takes it during a restart.
        let mut ports = std::iter::repeat_with(|| fastrand::u16(20_000..30_000));
        let port = ports.find(|&port| TcpListener::bind(("127.0.0.1", port)).is_ok()).unwrap();
        let server = Self { folder, port };
        succeed(server.program("initdb").args("-U test -A trust -E UTF8 --no-locale --no-sync".split(' ')));
        server.control(&["start"]);
        server
    }

    fn program(&self, name: &str) -> Command {
        let programs = std::env::var_os("HIVEWRIGHT_TEST_POSTGRES_BIN").expect("scripts/test sets this");
        let mut command = Command::new(PathBuf::from(programs).join(name));
        let owner = self.folder.path().metadata().unwrap();
        command.uid(owner.uid()).current_dir(&self.folder).env("PGDATA", self.folder.path().join("data"));
        command
    }

    /// Runs `pg_ctl`, and waits for the outcome.
    pub(crate) fn control(&self, arguments: &[&str]) {
        let options = format!("-h 127.0.0.1 -p {} -k '' -c fsync=on", self.port);
        succeed(self.program("pg_ctl").args(["-w", "-l", "log", "-o", &options]).args(arguments));
    }

    pub(crate) fn url(&self) -> String {
        format!("postgres://test@127.0.0.1:{}/postgres", self.port)
    }

    pub(crate) fn psql(&self) -> Command {
        let mut command = self.program("psql");
        command.args(["-XAtq", "-v", "ON_ERROR_STOP=1", &self.url()]);
        command
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        drop(self.program("pg_ctl").args(["stop", "-m", "immediate"]).output());
    }
}

pub(crate) enum Database {
    Sqlite(PathBuf),
    Postgres(Postgres),
}

impl Database {
    #[track_caller]
    pub(crate) fn run(&self, sql: &str) {
        match self {
            Self::Sqlite(file) => rusqlite::Connection::open(file).unwrap().execute_batch(sql).unwrap(),
            Self::Postgres(_) => drop(self.lines(sql)),
        }
    }

    /// The result of a query that selects one line of text for each row.
    #[track_caller]
    pub(crate) fn lines(&self, sql: &str) -> Vec<String> {
        match self {
            Self::Sqlite(file) => {
                let connection = rusqlite::Connection::open(file).unwrap();
                let mut select = connection.prepare(sql).unwrap();
                select.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
            }
            Self::Postgres(server) => {
                succeed(server.psql().args(["-c", sql])).lines().map(str::to_owned).collect()
            }
        }
    }

    /// The result of a query that selects one number.
    #[track_caller]
    pub(crate) fn number(&self, sql: &str) -> usize {
        self.lines(&format!("SELECT CAST(({sql}) AS TEXT)"))[0].parse().unwrap()
    }

    pub(crate) fn postgres(&self) -> &Postgres {
        let Self::Postgres(server) = self else { panic!("this store is SQLite") };
        server
    }
}
