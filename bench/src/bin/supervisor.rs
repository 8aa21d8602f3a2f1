//! The Supervisor's resident memory under a flood of events, against its budget. It reads `/proc`, so it needs Linux.
//!
//! Senders post JSON as a webhook would, and back off when refused. The Supervisor's own loops run throughout.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use clap::Parser;
use hivewright_store::Store;
use hivewright_supervisor::{CancellationToken, Error, Settings, Supervisor};
use jiff::{SignedDuration, Timestamp};
use serde_json::json;

#[derive(Parser, Clone, Copy)]
struct Arguments {
    #[arg(long, default_value_t = 1_000_000)]
    events: u64,
    #[arg(long, default_value_t = 100_000)]
    workflows: u64,
    #[arg(long, default_value_t = 64)]
    memory_mb: u32,
    /// Events in each payload
    #[arg(long, default_value_t = 500)]
    batch: u64,
    /// Enough to keep the intake full
    #[arg(long, default_value_t = 48)]
    senders: usize,
}

/// A line of `/proc/self/status`, in MiB.
fn memory(field: &str) -> Result<f64> {
    let status = std::fs::read_to_string("/proc/self/status")?;
    let line = status.lines().find_map(|line| line.strip_prefix(field)).context("no such line in /proc")?;
    Ok(line.trim_matches(|c: char| !c.is_ascii_digit()).parse::<f64>()? / 1024.0)
}

/// Every workflow gets an event before any gets its next, which is the worst order for a cache. Runs start and end
/// in turn, one in twenty fails, every event has a metric, and workflows form chains of five.
fn event(number: u64, arguments: Arguments, end: Timestamp) -> String {
    let workflow = number % arguments.workflows;
    let round = number / arguments.workflows;
    let mut random = fastrand::Rng::with_seed(number);
    let name = |workflow| format!("team-{}/pipeline-{workflow}", workflow / 1000);
    let fails = random.u8(0..20) == 0;
    let state = if round.is_multiple_of(2) { "running" } else { ["complete", "failed"][usize::from(fails)] };
    let rounds_left = (arguments.events / arguments.workflows - round) as i64;
    let event = json!({
        "name": name(workflow),
        "run": round / 2,
        "state": state,
        "at": end - SignedDuration::from_mins(rounds_left),
        "depends_on": Vec::from_iter((!workflow.is_multiple_of(5)).then(|| name(workflow - 1))),
        "labels": { "environment": "staging" },
        "metrics": { "rows": random.u32(1000..1100) },
        "detail": if state == "failed" { "connection refused while reading the source table" } else { "" },
    });
    format!("{event}\n")
}

/// Returns how often it was refused.
async fn send(
    supervisor: Arc<Supervisor>,
    next: Arc<AtomicU64>,
    arguments: Arguments,
    end: Timestamp,
) -> Result<u64> {
    let mut refusals = 0;
    loop {
        let first = next.fetch_add(arguments.batch, Ordering::Relaxed);
        let numbers = first..arguments.events.min(first + arguments.batch);
        if numbers.is_empty() {
            return Ok(refusals);
        }
        let payload: String = numbers.map(|number| event(number, arguments, end)).collect();
        while let Err(error) = supervisor.receive("event", payload.as_bytes()).await {
            ensure!(matches!(error, Error::Overloaded), error);
            refusals += 1;
            tokio::time::sleep(Duration::from_millis(250)).await;
        }
    }
}

#[tokio::main]
async fn main() -> Result<()> {
    let arguments = Arguments::parse();
    let folder = tempfile::tempdir()?;
    let file = folder.path().join("state.db");
    let store = Store::sqlite(&file).await?;
    let settings = Settings { memory_mb: arguments.memory_mb, ..Settings::default() };
    let supervisor = Arc::new(Supervisor::new(store.clone(), settings)?);
    let stop = CancellationToken::new();
    let duties = tokio::spawn({
        let supervisor = supervisor.clone();
        let stop = stop.clone();
        async move { supervisor.run(&stop).await }
    });
    supervisor.tick().await?;
    let idle = memory("VmRSS")?;
    let began = Instant::now();
    let next = Arc::default();
    let end = Timestamp::now();
    let senders = (0..arguments.senders)
        .map(|_| tokio::spawn(send(supervisor.clone(), Arc::clone(&next), arguments, end)));
    let refusals = futures::future::try_join_all(senders).await?.into_iter().sum::<Result<u64>>()?;
    let seconds = began.elapsed().as_secs_f64();
    stop.cancel();
    duties.await?;

    let reading = Instant::now();
    let overview = supervisor.overview(50).await?;
    let overview_ms = reading.elapsed().as_millis();
    let above_idle = memory("VmHWM")? - idle;
    let stored: u64 = overview.counts.iter().map(|count| count.workflows).sum();
    let result = json!({
        "events": arguments.events,
        "workflows_stored": stored,
        "budget_mib": arguments.memory_mb,
        "idle_mib": idle,
        "peak_above_idle_mib": above_idle,
        "events_a_second": (arguments.events as f64 / seconds).round(),
        "refusals": refusals,
        "open_incidents": overview.open_incidents,
        "audit_rows": store.verify_audit().await?.entries,
        "overview_ms": overview_ms,
        "disk_mib": std::fs::metadata(&file)?.len() >> 20,
    });
    println!("{result:#}");
    ensure!(stored == arguments.workflows.min(arguments.events), "workflows were lost");
    ensure!(above_idle <= arguments.memory_mb.into(), "the budget was exceeded");
    Ok(())
}
