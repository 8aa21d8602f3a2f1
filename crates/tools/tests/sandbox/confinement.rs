//! What a command cannot reach. Every target is made by the check itself.

use std::fs::{self, Permissions};
use std::net::{TcpListener, UdpSocket};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{UnixDatagram, UnixListener};
use std::process::{Command, Stdio};

use hivewright_tools::{SandboxMode, SandboxOptions, Workspace};

use crate::{Bench, options};

fn python(code: &str) -> String {
    format!("python3 -Sc 'import os, socket as s; {code}'")
}

pub(crate) async fn files_outside_cannot_be_read(mode: SandboxMode) {
    let bench = Bench::new(options(mode)).await;
    fs::write(bench.state.path().join("secret"), "x").unwrap();
    let other = Workspace::create_in(bench.state.path()).unwrap();
    other.write("theirs", b"x").unwrap();
    let state = bench.state.path().display();
    bench.refuses(&format!("cat {state}/secret")).await;
    bench.refuses(&format!("ls {state} | grep secret")).await;
    bench.refuses(&format!("cat {}/theirs", other.path().display())).await;
    bench.refuses(&format!("ln -sf {state}/secret soft && cat soft")).await;
    bench.refuses(&format!("ln {state}/secret hard")).await;
}

pub(crate) async fn files_outside_cannot_be_changed(mode: SandboxMode) {
    let bench = Bench::new(options(mode)).await;
    fs::write(bench.state.path().join("file"), "x").unwrap();
    let file = format!("{}/file", bench.state.path().display());
    for command in ["echo x >>", "chmod 666", "touch -d 2001-01-01", "chown $(id -u)", "mv -t ."] {
        bench.refuses(&format!("{command} {file}")).await;
    }
    bench.refuses(&format!("echo x > {file}")).await;
    bench.refuses(&format!("ln -sf {file} link && chmod 600 link")).await;
    bench.refuses("mkdir ../beside").await;
}

pub(crate) async fn read_folder_gives_programs_but_takes_no_changes(mode: SandboxMode) {
    let tools = tempfile::tempdir().unwrap();
    let program = tools.path().join("bin/greet");
    fs::create_dir(tools.path().join("bin")).unwrap();
    fs::write(&program, "#!/bin/sh\necho hello").unwrap();
    fs::set_permissions(&program, Permissions::from_mode(0o755)).unwrap();
    let bench = Bench::new(SandboxOptions { read: vec![tools.path().to_owned()], ..options(mode) }).await;
    assert_eq!(bench.allows("greet").await, "hello\n");
    let program = program.display();
    bench.refuses(&python(&format!(r#"os.fchmod(os.open("{program}", os.O_RDONLY), 0o700)"#))).await;
    bench.refuses(&python(&format!(r#"os.truncate("{program}", 0)"#))).await;
    bench.refuses(&format!("echo >> {program}")).await;
    bench.refuses(&format!("rm {program}")).await;
}

pub(crate) async fn read_folder_may_not_hold_the_workspaces(mode: SandboxMode) {
    let project = tempfile::tempdir().unwrap();
    let bench = Bench::new(SandboxOptions { read: vec![project.path().to_owned()], ..options(mode) }).await;
    let exposed = Workspace::create_in(project.path()).unwrap();
    assert!(bench.sandbox.run(&exposed, "true").await.unwrap_err().0.contains("move the state folder"));
}

pub(crate) async fn network_is_reached_only_when_granted(mode: SandboxMode) {
    let tcp = TcpListener::bind("127.0.0.1:0").unwrap();
    let udp = UdpSocket::bind("127.0.0.1:0").unwrap();
    let connect =
        python(&format!(r#"s.create_connection(("127.0.0.1", {}))"#, tcp.local_addr().unwrap().port()));
    let bench = Bench::new(options(mode)).await;
    bench.refuses(&connect).await;
    let open = Bench::new(SandboxOptions { network: true, ..options(mode) }).await;
    open.allows(&connect).await;

    // Sending may succeed on a private loopback, so what counts is which datagram arrives first.
    let port = udp.local_addr().unwrap().port();
    let send =
        |text| python(&format!(r#"s.socket(type=s.SOCK_DGRAM).sendto(b"{text}", ("127.0.0.1", {port}))"#));
    bench.run(&send("shut")).await;
    open.allows(&send("open")).await;
    let mut received = [0; 4];
    udp.recv(&mut received).unwrap();
    assert_eq!(&received, b"open");
}

pub(crate) async fn unix_sockets_of_the_host_are_never_reached(mode: SandboxMode) {
    let folder = tempfile::tempdir().unwrap();
    let _stream = UnixListener::bind(folder.path().join("stream")).unwrap();
    let _datagram = UnixDatagram::bind(folder.path().join("datagram")).unwrap();
    let read = vec![folder.path().to_owned()];
    let folder = folder.path().display();
    for network in [false, true] {
        let bench = Bench::new(SandboxOptions { network, read: read.clone(), ..options(mode) }).await;
        bench.refuses(&python(&format!(r#"s.socket(s.AF_UNIX).connect("{folder}/stream")"#))).await;
        let send = format!(r#"s.socketpair(type=s.SOCK_DGRAM)[0].sendto(b"x", "{folder}/datagram")"#);
        bench.refuses(&python(&send)).await;
        bench.allows(&python("s.socketpair()")).await;
    }
}

pub(crate) async fn other_processes_cannot_be_seen_or_touched(mode: SandboxMode) {
    let bench = Bench::new(options(mode)).await;
    let mut other =
        Command::new("cat").env_clear().env("MARK", "hidden").stdin(Stdio::piped()).spawn().unwrap();
    let id = other.id();
    bench.refuses(&format!("grep -q hidden /proc/{id}/environ")).await;
    bench.refuses(&format!("grep -q cat /proc/{id}/cmdline")).await;
    bench.refuses(&format!("prlimit --pid {id} --nofile=64:64")).await;
    bench.refuses(&format!("kill -CONT {id}")).await;
    assert!(other.wait().unwrap().success());
}

pub(crate) async fn root_keeps_no_capability(mode: SandboxMode) {
    let bench = Bench::new(options(mode)).await;
    if bench.allows("echo x > locked; chmod 0 locked; id -u").await == "0\n" {
        bench.refuses("cat locked").await;
    }
}
