//! Child processes, and what Linux says that they use.

use std::fs::{File, read_dir, read_to_string};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};

/// The unit of times in /proc, which is fixed whatever the kernel's own tick.
const TICK: Duration = Duration::from_millis(10);

pub(crate) fn cpus() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// The value in the first `name: value` line of a file in /proc.
pub(crate) fn field(file: &str, name: &str) -> Result<String> {
    let text = read_to_string(file)?;
    let found = text.lines().filter_map(|line| line.split_once(':')).find(|(key, _)| key.trim() == name);
    Ok(found.with_context(|| format!("{file} has no {name}"))?.1.trim().to_owned())
}

pub(crate) fn kib(file: &str, name: &str) -> Result<f64> {
    Ok(field(file, name)?.trim_end_matches(" kB").parse()?)
}

pub(crate) fn free_address() -> Result<SocketAddr> {
    Ok(TcpListener::bind("127.0.0.1:0")?.local_addr()?)
}

/// A command that sees none of the caller's keys, proxies or settings.
pub(crate) fn isolated(program: impl AsRef<Path>, folder: &Path) -> Command {
    let mut command = Command::new(program.as_ref());
    command.current_dir(folder).env_clear().env("HOME", folder).stdin(Stdio::null());
    command.envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
    command
}

/// Runs a command that must succeed, and returns what it printed.
pub(crate) fn output(command: &mut Command) -> Result<Vec<u8>> {
    let program = command.get_program().display().to_string();
    let output = command.output().with_context(|| format!("cannot start {program}"))?;
    ensure!(output.status.success(), "{program} failed: {}", String::from_utf8_lossy(&output.stderr));
    Ok(output.stdout)
}

/// A server, which is stopped when this is dropped.
pub(crate) struct Server {
    child: Child,
    log: PathBuf,
    pub(crate) address: SocketAddr,
}

impl Server {
    /// Returns once it listens and has gone quiet, so that no worker's start is measured.
    pub(crate) fn start(name: &str, command: &mut Command, address: SocketAddr) -> Result<Self> {
        let log = command.get_current_dir().context("a server needs a folder")?.join("server.log");
        let file = File::create(&log)?;
        let child = command.stdout(file.try_clone()?).stderr(file).spawn();
        let mut server = Self { child: child.with_context(|| format!("cannot start {name}"))?, log, address };
        println!("{name} has pid {}", server.child.id());
        let started = Instant::now();
        let mut used = Duration::MAX;
        while server.child.try_wait()?.is_none() && started.elapsed() < Duration::from_secs(600) {
            let before = std::mem::replace(&mut used, server.cpu()?);
            if used.abs_diff(before) <= TICK && TcpStream::connect(address).is_ok() {
                return Ok(server);
            }
            std::thread::sleep(Duration::from_millis(300));
        }
        bail!("{name} did not start: {}", read_to_string(&server.log)?)
    }

    /// User and system time of the process and its descendants, living or ended.
    pub(crate) fn cpu(&self) -> Result<Duration> {
        let usage = |entry: std::fs::DirEntry| {
            let pid: u32 = entry.file_name().to_str()?.parse().ok()?;
            let stat = read_to_string(entry.path().join("stat")).ok()?;
            let fields = Vec::from_iter(stat.rsplit_once(") ")?.1.split(' ').map(|n| n.parse().unwrap_or(0)));
            Some((pid, *fields.get(1)?, fields.get(11..15)?.iter().sum::<u32>()))
        };
        let all = Vec::from_iter(read_dir("/proc")?.flatten().filter_map(usage));
        let mut family = vec![self.child.id()];
        let mut ticks = 0;
        while let Some(member) = family.pop() {
            ticks += all.iter().find(|(pid, ..)| *pid == member).map_or(0, |(.., ticks)| *ticks);
            family.extend(all.iter().filter(|(_, parent, _)| *parent == member).map(|(pid, ..)| pid));
        }
        Ok(TICK * ticks)
    }

    pub(crate) fn resident_kib(&self) -> Result<f64> {
        kib(&format!("/proc/{}/status", self.child.id()), "VmRSS")
    }

    pub(crate) fn peak_kib(&self) -> Result<f64> {
        kib(&format!("/proc/{}/status", self.child.id()), "VmHWM")
    }
}

impl Drop for Server {
    /// SIGKILL would leave its workers behind.
    fn drop(&mut self) {
        if matches!(self.child.try_wait(), Ok(None)) {
            drop(Command::new("sh").args(["-c", &format!("kill {}", self.child.id())]).status());
            drop(self.child.wait());
        } else {
            eprintln!("A server ended early: {}", read_to_string(&self.log).unwrap_or_default());
        }
    }
}
