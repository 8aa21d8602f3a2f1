//! `watch exec`. The job matters more than its record, so it runs even when it cannot be recorded.

use std::ffi::OsString;
use std::fmt::Display;
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::Stdio;

use hivewright_supervisor::event::Schedule;
use hivewright_supervisor::{Error, Ping, Signal, Supervisor, run_to_end};
use serde_json::json;
use tokio::process::Command;
use tokio::signal::unix::{SignalKind, signal};

use crate::cli::output::Output;
use crate::files;

#[derive(clap::Args)]
pub(in crate::cli) struct Exec {
    /// The workflow's name [default: the program's]
    #[arg(long)]
    name: Option<String>,
    /// When it is due, as in "0 2 * * *", so that a missed run is noticed. This does not schedule it
    #[arg(long)]
    cron: Option<String>,
    /// The schedule's time zone [default: this machine's]
    #[arg(long, requires = "cron")]
    time_zone: Option<String>,
    #[arg(from_global)]
    json: bool,
    /// The program and its arguments; for a pipeline, sh -c '…'
    #[arg(last = true, required = true)]
    command: Vec<OsString>,
}

impl Exec {
    pub(super) async fn run(self, supervisor: Result<Supervisor, String>) -> Output {
        let warn = |error: &dyn Display| tracing::warn!("the run is not recorded: {error}");
        let supervisor = supervisor.inspect_err(|error| warn(error)).ok();
        let name = self.name.clone().unwrap_or_else(|| files::name_of(Path::new(&self.command[0])));
        let local = || jiff::tz::TimeZone::system().iana_name().map(str::to_owned);
        let mut schedule =
            self.cron.clone().map(|cron| Schedule { cron, time_zone: self.time_zone.clone().or_else(local) });
        let mut ping = async |signal, run, detail| {
            let ping = Ping { name: name.clone(), signal, run, schedule: None, detail };
            let supervisor = supervisor.as_ref()?;
            let stored = match supervisor.ping(Ping { schedule: schedule.clone(), ..ping.clone() }).await {
                // A slip in the schedule must not hide the job's failures too.
                Err(Error::Invalid(error)) if schedule.is_some() => {
                    tracing::warn!("a missed run will not be noticed: {error}");
                    schedule = None;
                    supervisor.ping(ping).await
                }
                stored => stored,
            };
            stored.inspect_err(|error| warn(error)).ok()
        };
        let run = ping(Signal::Start, None, String::new()).await;
        // The statuses that a shell gives.
        let (status, detail) = self.wait().await.unwrap_or_else(|error| {
            let program = self.command[0].to_string_lossy();
            let why = format!("{program} cannot be run: {error}; {}", remedy(&program, error.kind()));
            tracing::error!("{why}");
            (if error.kind() == io::ErrorKind::NotFound { 127 } else { 126 }, why)
        });
        let run = ping(Signal::Exit(status), run, detail).await;
        let output = Output::new(json!({ "name": name, "run": run, "exit_status": status }), "");
        Output {
            status,
            ..output.failing((status != 0).then(|| format!("{name} ended with status {status}")))
        }
    }

    /// Its exit status, and the end of its stderr. Its stdout is its own, unless that is needed for JSON.
    async fn wait(&self) -> io::Result<(u8, String)> {
        let mut interrupt = signal(SignalKind::interrupt())?;
        let mut terminate = signal(SignalKind::terminate())?;
        let stdout = if self.json { io::stderr().into() } else { Stdio::inherit() };
        let mut child = Command::new(&self.command[0])
            .args(&self.command[1..])
            .stdout(stdout)
            .stderr(Stdio::piped())
            .spawn()?;
        let id = child.id().map(|id| id.to_string());
        let mut ending = std::pin::pin!(run_to_end(&mut child, true));
        let (status, detail) = loop {
            tokio::select! {
                ended = &mut ending => break ended?,
                // A terminal sends this to the job too, and how the job then ends is worth recording.
                _ = interrupt.recv() => {}
                _ = terminate.recv() => drop(Command::new("sh").args(["-c", "kill \"$0\""]).args(&id).status().await),
            }
        };
        Ok((status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8, detail))
    }
}

fn remedy(program: &str, fault: io::ErrorKind) -> String {
    match fault {
        io::ErrorKind::PermissionDenied => format!("try `chmod +x {program}`"),
        _ if program.contains(' ') => {
            "no shell reads the command, so give a line of shell to `sh -c`".to_owned()
        }
        _ if !program.contains('/') && Path::new(program).is_file() => format!("write it as ./{program}"),
        _ => "give its full path, since cron has its own folder and a short PATH".to_owned(),
    }
}
