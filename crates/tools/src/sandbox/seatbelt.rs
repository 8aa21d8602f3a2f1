//! Confinement on macOS, by `sandbox-exec`. It has not been run on a Mac.

use std::ffi::{OsStr, OsString};
use std::process::Command;

use super::plan::Plan;

const NETWORK: &str = include_str!("seatbelt_network.sb");

pub(super) fn command(plan: &Plan, program: &OsStr) -> Command {
    let mut command = Command::new("/usr/bin/sandbox-exec");
    let mut profile = include_str!("seatbelt.sb").to_owned() + if plan.network { NETWORK } else { "" };
    let readable = plan.readable.iter().map(|path| (path.as_path(), "file-read*"));
    let writable = plan.writable().map(|path| (path, "file-read* file-write*"));
    // Paths go in as parameters, so that no name can be read as part of the profile.
    for (index, (path, rights)) in readable.chain(writable).enumerate() {
        profile += &format!("(allow {rights} (subpath (param \"PATH{index}\")))\n");
        let mut parameter = OsString::from(format!("PATH{index}="));
        parameter.push(path);
        command.arg("-D").arg(parameter);
    }
    command.args(["-p", &profile, "--"]).arg(program);
    command
}
