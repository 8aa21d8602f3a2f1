//! The system calls that would get around namespaces or Landlock.

use std::collections::BTreeMap;
use std::io;

use libc::c_long;
use seccompiler::SeccompCmpOp::{Eq, MaskedEq, Ne};
use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule, sock_filter,
};

/// Calls that `libc` does not name everywhere. Recent calls have one number on every architecture.
pub(super) const FCHMODAT2: c_long = 452;
const SETXATTRAT: c_long = 463;
const REMOVEXATTRAT: c_long = 466;
const FILE_SETATTR: c_long = 469;
const FS_IOC_SETFLAGS: u64 = 0x4008_6602;
const FS_IOC_FSSETXATTR: u64 = 0x401c_5820;
/// x86-64 offers every call a second time, under numbers from here up.
const X32_CALLS: u32 = 0x4000_0000;

/// io_uring can open sockets unseen, key rings are shared with the user's session, and the rest is kernel
/// surface that ordinary programs have no use for.
const ALWAYS_REFUSED: &[c_long] = &[
    libc::SYS_io_uring_setup,
    libc::SYS_add_key,
    libc::SYS_keyctl,
    libc::SYS_request_key,
    libc::SYS_bpf,
    libc::SYS_perf_event_open,
    libc::SYS_userfaultfd,
    libc::SYS_syslog,
    libc::SYS_setns,
    libc::SYS_unshare,
];

/// Landlock does not govern owners, times, watches or System V and POSIX messages.
const REFUSED_WITH_LANDLOCK: &[c_long] = &[
    libc::SYS_fchown,
    libc::SYS_fchownat,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_chown,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_lchown,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_utime,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_utimes,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_futimesat,
    FILE_SETATTR,
    libc::SYS_inotify_add_watch,
    libc::SYS_fanotify_mark,
    libc::SYS_ioprio_set,
    libc::SYS_mq_open,
    libc::SYS_mq_unlink,
    libc::SYS_msgctl,
    libc::SYS_msgget,
    libc::SYS_msgrcv,
    libc::SYS_msgsnd,
    libc::SYS_semctl,
    libc::SYS_semget,
    libc::SYS_semop,
    libc::SYS_semtimedop,
    libc::SYS_shmat,
    libc::SYS_shmctl,
    libc::SYS_shmget,
];

/// These are answered as unsupported, which `cp` and `sed -i` accept, where a refusal would fail them.
const EXTENDED_ATTRIBUTES: &[c_long] = &[
    libc::SYS_setxattr,
    libc::SYS_lsetxattr,
    libc::SYS_fsetxattr,
    SETXATTRAT,
    libc::SYS_removexattr,
    libc::SYS_lremovexattr,
    libc::SYS_fremovexattr,
    REMOVEXATTRAT,
];

/// Their first argument is a process, where 0 is the caller.
const AIMED_AT_A_PROCESS: &[c_long] = &[
    libc::SYS_prlimit64,
    libc::SYS_sched_setaffinity,
    libc::SYS_sched_setattr,
    libc::SYS_sched_setparam,
    libc::SYS_sched_setscheduler,
];

/// A call is refused if all the tests of any one of its cases hold, or if it has no cases.
type Refusals = BTreeMap<c_long, Vec<Vec<Test>>>;
/// An argument's position, and what it is compared with.
type Test = (u8, SeccompCmpOp, u64);

/// Internet sockets are left alone here, since the namespace decides how far they reach.
pub(super) fn for_bubblewrap() -> io::Result<BpfProgram> {
    compile(common_refusals(true), &[])
}

pub(super) fn for_landlock(network: bool) -> io::Result<BpfProgram> {
    let mut refusals = common_refusals(network);
    refusals.extend(REFUSED_WITH_LANDLOCK.iter().map(|call| (*call, vec![])));
    refusals.extend(AIMED_AT_A_PROCESS.iter().map(|call| (*call, vec![vec![(0, Ne, 0)]])));
    refusals.insert(libc::SYS_setpriority, vec![vec![(0, Ne, 0)], vec![(1, Ne, 0)]]);
    refusals.insert(libc::SYS_ioctl, vec![vec![(1, Eq, FS_IOC_SETFLAGS)], vec![(1, Eq, FS_IOC_FSSETXATTR)]]);
    compile(refusals, EXTENDED_ATTRIBUTES)
}

/// A filter that hands `calls` to a listener and allows the rest.
pub(super) fn for_listener(calls: &[c_long]) -> BpfProgram {
    let mut program = vec![load_call_number()];
    program.extend(
        calls.iter().flat_map(|call| answer(libc::BPF_JEQ, *call as u32, libc::SECCOMP_RET_USER_NOTIF)),
    );
    program.push(step(libc::BPF_RET, libc::SECCOMP_RET_ALLOW));
    program
}

fn common_refusals(internet: bool) -> Refusals {
    let mut refusals: Refusals = ALWAYS_REFUSED.iter().map(|call| (*call, vec![])).collect();
    let not_internet = vec![(0, Ne, libc::AF_INET as u64), (0, Ne, libc::AF_INET6 as u64)];
    refusals.insert(libc::SYS_socket, if internet { vec![not_internet] } else { vec![] });
    // One of a pair of datagram sockets can still send to any address.
    let of_type = |kind: i32| vec![(1, MaskedEq(0xf), kind as u64)];
    let not_unix = vec![(0, Ne, libc::AF_UNIX as u64)];
    refusals.insert(libc::SYS_socketpair, vec![not_unix, of_type(libc::SOCK_DGRAM), of_type(libc::SOCK_RAW)]);
    let new_user = libc::CLONE_NEWUSER as u64;
    refusals.insert(libc::SYS_clone, vec![vec![(0, MaskedEq(new_user), new_user)]]);
    refusals
}

fn compile(refusals: Refusals, unsupported: &[c_long]) -> io::Result<BpfProgram> {
    let error = |number: i32| libc::SECCOMP_RET_ERRNO | number as u32;
    let mut program = vec![load_call_number()];
    program.extend(answer(libc::BPF_JGE, X32_CALLS, error(libc::ENOSYS)));
    // A filter cannot read the flags of clone3. Told that it is missing, libc uses clone.
    program.extend(answer(libc::BPF_JEQ, libc::SYS_clone3 as u32, error(libc::ENOSYS)));
    for call in unsupported {
        program.extend(answer(libc::BPF_JEQ, *call as u32, error(libc::EOPNOTSUPP)));
    }
    program.extend(refuse(refusals).map_err(io::Error::other)?);
    Ok(program)
}

fn refuse(refusals: Refusals) -> Result<BpfProgram, BackendError> {
    let condition =
        |(index, op, value): Test| SeccompCondition::new(index, SeccompCmpArgLen::Dword, op, value);
    let rule = |case: Vec<Test>| SeccompRule::new(case.into_iter().map(condition).collect::<Result<_, _>>()?);
    let mut rules = BTreeMap::new();
    for (call, cases) in refusals {
        rules.insert(call, cases.into_iter().map(rule).collect::<Result<_, _>>()?);
    }
    let refused = SeccompAction::Errno(libc::EPERM as u32);
    SeccompFilter::new(rules, SeccompAction::Allow, refused, std::env::consts::ARCH.try_into()?)?.try_into()
}

fn load_call_number() -> sock_filter {
    step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0)
}

/// Ends with `action` if the call's number passes the comparison, and otherwise goes on.
fn answer(comparison: u32, number: u32, action: u32) -> [sock_filter; 2] {
    [sock_filter { jf: 1, ..step(libc::BPF_JMP | comparison, number) }, step(libc::BPF_RET, action)]
}

fn step(code: u32, k: u32) -> sock_filter {
    sock_filter { code: code as u16, jt: 0, jf: 0, k }
}
