//! Changing the mode and times of files for a command under Landlock.
//!
//! Landlock lets a process `chmod` any file that its user owns, and seccomp cannot see a path. So those calls
//! are sent to the helper, which opens the file, checks where it really is, and makes the change itself.

use std::ffi::{CStr, CString, OsStr};
use std::fs::{self, File, Permissions};
use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::mpsc;

use libc::c_long;

use super::errno::checked;
use super::seccomp::{self, FCHMODAT2};

const CALLS: &[c_long] = &[
    #[cfg(target_arch = "x86_64")]
    libc::SYS_chmod,
    libc::SYS_fchmod,
    libc::SYS_fchmodat,
    FCHMODAT2,
    libc::SYS_utimensat,
];
const NOTIF_RECV: u32 = 0xc050_2100;
const NOTIF_SEND: u32 = 0xc018_2101;

/// One of [`CALLS`]. Addresses are in the caller's memory, and 0 stands for none.
struct Request {
    descriptor: i32,
    path_address: u64,
    flags: u64,
    change: Change,
}

enum Change {
    Mode(u64),
    Times { address: u64 },
}

/// Answers the calls of this thread's future children, allowing changes only within `writable`.
pub(super) fn serve(writable: [PathBuf; 3]) -> io::Result<()> {
    let (send, receive) = mpsc::channel();
    // The thread is made before the filter, or its own calls would wait for it.
    std::thread::Builder::new()
        .spawn(move || receive.recv().map(|listener| answer_all(&listener, &writable)))?;
    let listener = listen().map_err(|error| io::Error::other(format!("seccomp cannot be used: {error}")))?;
    send.send(listener).map_err(io::Error::other)
}

#[expect(unsafe_code, reason = "seccompiler cannot ask for a listener")]
fn listen() -> io::Result<OwnedFd> {
    let mut filter = seccomp::for_listener(CALLS);
    let program = libc::sock_fprog { len: filter.len() as u16, filter: filter.as_mut_ptr().cast() };
    let flags = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV;
    // SAFETY: the filter has the kernel's layout and outlives the call, whose result is a new descriptor.
    unsafe {
        checked(libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1usize, 0usize, 0usize, 0usize))?;
        let listener =
            libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &raw const program);
        Ok(OwnedFd::from_raw_fd(checked(listener)? as i32))
    }
}

#[expect(unsafe_code, reason = "seccomp's listener is driven by ioctl")]
fn answer_all(listener: &OwnedFd, writable: &[PathBuf]) {
    loop {
        // SAFETY: the structure holds only numbers, and the kernel wants it zeroed.
        let mut call: libc::seccomp_notif = unsafe { std::mem::zeroed() };
        // SAFETY: `call` is the structure that this request fills.
        match checked(unsafe { libc::ioctl(listener.as_raw_fd(), NOTIF_RECV as _, &raw mut call) }) {
            Ok(_) => {}
            Err(error) if matches!(error.raw_os_error(), Some(libc::EINTR | libc::ENOENT)) => continue,
            Err(_) => return,
        }
        let failure = Request::of(&call.data).carry_out(call.pid, writable).err();
        let error = failure.map_or(0, |error| -error.raw_os_error().unwrap_or(libc::EPERM));
        let mut reply = libc::seccomp_notif_resp { id: call.id, val: 0, error, flags: 0 };
        // SAFETY: `reply` is the structure that this request reads. It fails only if the caller has gone.
        unsafe { libc::ioctl(listener.as_raw_fd(), NOTIF_SEND as _, &raw mut reply) };
    }
}

impl Request {
    fn of(call: &libc::seccomp_data) -> Self {
        let [a, b, c, d, ..] = call.args;
        let (descriptor, path_address, flags, change) = match c_long::from(call.nr) {
            libc::SYS_fchmod => (a as i32, 0, 0, Change::Mode(b)),
            libc::SYS_fchmodat => (a as i32, b, 0, Change::Mode(c)),
            FCHMODAT2 => (a as i32, b, d, Change::Mode(c)),
            libc::SYS_utimensat => (a as i32, b, d, Change::Times { address: c }),
            _chmod => (libc::AT_FDCWD, a, 0, Change::Mode(b)),
        };
        Self { descriptor, path_address, flags, change }
    }

    fn carry_out(&self, caller: u32, writable: &[PathBuf]) -> io::Result<()> {
        let caller = PathBuf::from(format!("/proc/{caller}"));
        let file = self.open(&caller)?;
        // The check and the change both go through the open file, so swapping a link between them gains nothing.
        let handle = format!("/proc/self/fd/{}", file.as_raw_fd());
        let place = fs::read_link(&handle)?;
        if !writable.iter().any(|folder| place.starts_with(folder)) {
            return Err(io::Error::from_raw_os_error(libc::EPERM));
        }
        match self.change {
            Change::Mode(mode) => fs::set_permissions(handle, Permissions::from_mode(mode as u32 & 0o1777)),
            Change::Times { address: 0 } => set_times(&CString::new(handle)?, None),
            Change::Times { address } => {
                let mut times = [0; size_of::<[libc::timespec; 2]>()];
                File::open(caller.join("mem"))?.read_exact_at(&mut times, address)?;
                set_times(&CString::new(handle)?, Some(&times))
            }
        }
    }

    fn open(&self, caller: &Path) -> io::Result<File> {
        let mut buffer = [0; libc::PATH_MAX as usize];
        if self.path_address != 0 {
            File::open(caller.join("mem"))?.read_at(&mut buffer, self.path_address)?;
        }
        let path = CStr::from_bytes_until_nul(&buffer).map_err(io::Error::other)?;
        let path = Path::new(OsStr::from_bytes(path.to_bytes()));
        let base = match self.descriptor {
            libc::AT_FDCWD => caller.join("cwd"),
            descriptor => caller.join(format!("fd/{descriptor}")),
        };
        let no_follow = if self.flags & libc::AT_SYMLINK_NOFOLLOW as u64 == 0 { 0 } else { libc::O_NOFOLLOW };
        let (target, flags) = match path.strip_prefix("/proc/self") {
            Ok(own) => (caller.join(own), no_follow),
            Err(_) if path.as_os_str().is_empty() => (base, 0),
            Err(_) => (base.join(path), no_follow),
        };
        File::options().read(true).custom_flags(libc::O_PATH | flags).open(target)
    }
}

#[expect(unsafe_code, reason = "std sets times only through a file opened for use")]
fn set_times(path: &CStr, times: Option<&[u8; size_of::<[libc::timespec; 2]>()]>) -> io::Result<()> {
    let times = times.map_or(std::ptr::null(), |times| times.as_ptr());
    // SAFETY: the kernel copies a C string and, if there are any, two times, for which the array has room.
    checked(unsafe { libc::syscall(libc::SYS_utimensat, libc::AT_FDCWD, path.as_ptr(), times, 0) }).map(drop)
}
