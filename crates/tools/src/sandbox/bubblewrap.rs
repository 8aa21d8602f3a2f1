//! Confinement by namespaces: what a command may not reach does not exist for it.

use std::ffi::OsStr;
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::path::Path;
use std::process::Command;

use super::errno::checked;
use super::plan::Plan;
use super::seccomp;

pub(super) fn command(bwrap: &Path, plan: &Plan, program: &OsStr) -> io::Result<Command> {
    let mut command = Command::new(bwrap);
    // Without `--cap-drop`, root would keep the right to mount the read-only folders writable.
    command.args(["--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL"]);
    if plan.network {
        command.arg("--share-net");
    }
    command.args(["--proc", "/proc", "--dev", "/dev", "--bind"]).arg(&plan.temp).arg("/dev/shm");
    for path in &plan.readable {
        command.arg("--ro-bind-try").args([path, path]);
    }
    for path in plan.writable() {
        command.arg("--bind").args([path, path]);
    }
    // `/` and `/dev` are kept in memory, and root needs no capability to change settings in `/proc/sys`.
    for mount in ["/proc", "/dev", "/"] {
        command.args(["--remount-ro", mount]);
    }
    command.args(["--seccomp", &filter_descriptor()?.to_string()]);
    command.arg("--chdir").arg(&plan.workspace).arg("--").arg(program);
    Ok(command)
}

/// A descriptor that `bwrap` inherits and reads the filter from. The filter is far smaller than a pipe.
#[expect(unsafe_code, reason = "std marks every descriptor close-on-exec")]
fn filter_descriptor() -> io::Result<i32> {
    let (reader, mut writer) = io::pipe()?;
    for step in seccomp::for_bubblewrap()? {
        writer.write_all(
            &[&step.code.to_ne_bytes()[..], &[step.jt, step.jf], &step.k.to_ne_bytes()].concat(),
        )?;
    }
    // SAFETY: the descriptor is open, and the copy is left for the helper's exit to close.
    checked(unsafe { libc::dup(reader.as_raw_fd()) })
}
