//! Confinement without namespaces, for containers and machines that forbid them.

use std::ffi::OsStr;
use std::io;
use std::os::unix::process::CommandExt;
use std::process::Command;

use landlock::{
    ABI, Access, AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreated, RulesetCreatedAttr,
    RulesetError, Scope, path_beneath_rules,
};

use super::errno::checked;
use super::plan::Plan;
use super::{attributes, seccomp};

/// The first version that keeps signals in. Without that, a command could kill its helper, or Hivewright.
const VERSION: ABI = ABI::V6;
const DEVICES: [&str; 5] = ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"];
/// The rest of `/proc` would show other processes.
const MACHINE_FACTS: [&str; 4] = ["/proc/cpuinfo", "/proc/meminfo", "/proc/stat", "/proc/loadavg"];

/// Must be called on the thread that will start the command.
#[expect(unsafe_code, reason = "the rules must take hold between fork and exec")]
pub(super) fn command(plan: &Plan, program: &OsStr) -> io::Result<Command> {
    let rules = rules(plan).map_err(|error| {
        io::Error::other(format!("it needs Linux 6.12 with Landlock switched on ({error})"))
    })?;
    let mut rules = Some(rules);
    let filter = seccomp::for_landlock(plan.network)?;
    attributes::serve(plan.writable().map(ToOwned::to_owned))?;
    let mut command = Command::new(program);
    // SAFETY: the closure only makes system calls, on what was prepared above.
    unsafe {
        command.pre_exec(move || {
            let rules = rules.take().ok_or(io::ErrorKind::InvalidInput)?;
            rules.restrict_self().map_err(|_| io::Error::last_os_error())?;
            // Version 3 of capset, for this process, with empty sets. As no new privileges are allowed from
            // here on, root does not get them back on exec.
            let mut header = [0x2008_0522u32, 0];
            let sets = [0u32; 6];
            checked(libc::syscall(libc::SYS_capset, header.as_mut_ptr(), sets.as_ptr()))?;
            seccompiler::apply_filter(&filter).map_err(|_| io::Error::last_os_error())
        });
    }
    Ok(command)
}

fn rules(plan: &Plan) -> Result<RulesetCreated, RulesetError> {
    let all = AccessFs::from_all(VERSION);
    let read = AccessFs::from_read(VERSION);
    Ruleset::default()
        .set_compatibility(CompatLevel::HardRequirement)
        .handle_access(all)?
        .scope(Scope::from_all(VERSION))?
        .create()?
        .add_rules(path_beneath_rules(&plan.readable, read))?
        .add_rules(path_beneath_rules(MACHINE_FACTS, read))?
        .add_rules(path_beneath_rules(DEVICES, all))?
        .add_rules(path_beneath_rules(plan.writable(), all & !(AccessFs::MakeChar | AccessFs::MakeBlock)))
}
