//! A disk that a test can fill.

use std::path::PathBuf;
use std::process::Command;

use crate::database::Database;
use crate::node::Node;
use crate::site::Site;
use crate::support::programs::succeed;

/// How the disk is filled, in the copy of the test that does it: `tmpfs` or `limit`.
const DISK: &str = "HIVEWRIGHT_TEST_DISK";
const MIB: usize = 48;

pub(crate) struct Disk {
    /// Otherwise a limit on the size of files stands in for a full disk.
    is_tmpfs: bool,
    folder: PathBuf,
}

/// Runs the test of this `name` again in a process of its own: with a mount namespace if that is allowed, or else with
/// the signal for a file over the size limit ignored. There `test` gets an installation on SQLite, and its disk.
pub(crate) fn on_small_disk(name: &str, settings: &str, test: impl FnOnce(&Site, &Disk)) {
    let Ok(how) = std::env::var(DISK) else { return run_again(name) };
    let is_tmpfs = how == "tmpfs";
    let site = Site::new(settings, |user| {
        std::fs::create_dir(user.path("state")).unwrap();
        if is_tmpfs {
            let mount = ["-t", "tmpfs", "-o", &format!("size={MIB}m"), "tmpfs"];
            succeed(Command::new("mount").args(mount).arg(user.path("state")));
        }
        Database::Sqlite(user.path("state/hivewright.db"))
    });
    test(&site, &Disk { is_tmpfs, folder: site.user.path("state") });
    assert_eq!(site.database.lines("PRAGMA integrity_check"), ["ok"]);
    if is_tmpfs {
        succeed(Command::new("umount").arg(site.user.path("state")));
    }
}

fn run_again(name: &str) {
    let trial = tempfile::tempdir().unwrap();
    let own = ["unshare", "--map-root-user", "--mount"];
    let mount = Command::new(own[0])
        .args(&own[1..])
        .args(["mount", "-t", "tmpfs", "tmpfs"])
        .arg(trial.path())
        .output();
    let (how, wrapper) = match mount {
        Ok(mounted) if mounted.status.success() => ("tmpfs", own),
        _ => ("limit", ["sh", "-c", r#"trap '' XFSZ; exec "$0" "$@""#]),
    };
    let mut again = Command::new(wrapper[0]);
    again.args(&wrapper[1..]).arg(std::env::current_exe().unwrap()).env(DISK, how);
    assert!(succeed(again.args([name, "--nocapture"])).contains("1 passed"));
}

fn limit(server: &Node, bytes: &str) {
    succeed(Command::new("prlimit").args(["--pid", &server.pid(), &format!("--fsize={bytes}:")]));
}

impl Disk {
    /// The limit is below what the store's log grows to, and leaves the journal as much as it would have set aside.
    pub(crate) fn fill(&self, server: &Node) {
        match self.is_tmpfs {
            true => assert!(std::fs::write(self.folder.join("filler"), vec![0; MIB << 20]).is_err()),
            false => limit(server, "2000000"),
        }
    }

    /// A server that has been killed is started again.
    pub(crate) fn make_room(&self, server: &Node) {
        if self.is_tmpfs {
            std::fs::remove_file(self.folder.join("filler")).unwrap();
        }
        if server.is_alive() { limit(server, "unlimited") } else { server.start() }
    }
}
