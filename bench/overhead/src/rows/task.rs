//! A task of three model calls and two file tools, beside LangGraph.

use std::collections::HashSet;
use std::fmt;
use std::future::ready;
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use futures::future::try_join_all;
use serde_json::json;
use tokio::sync::Semaphore;

use super::ratio::{Ratio, Target};
use crate::hive::{Hive, is_zero};
use crate::http::{Connection, request};
use crate::model::{self, Model, Reply, Request};
use crate::options::Options;
use crate::peers;
use crate::process::{Server, isolated, output};

const WIDTH: u32 = 16;
pub(super) const WARM_UP: u32 = 2 * WIDTH;
const INSTRUCTIONS: &str = "Keep notes in files. Read each one back before you say that it is saved.";
const PATIENCE: Duration = Duration::from_secs(60);

fn goal(number: u32) -> String {
    format!("Save note #{number}# in note.txt.")
}

fn note(number: &str) -> String {
    format!("Note {number}: the parcel left the depot this morning, and should arrive before the weekend.")
}

/// Writes the note, reads it, and gives its number only if it came back.
fn next_step(request: &Request) -> (Reply, bool) {
    let number = request.said_by("user").find_map(|goal| goal.split('#').nth(1)).unwrap_or_default();
    match Vec::from_iter(request.said_by("tool"))[..] {
        [] => (model::tool_call("write_file", json!({"path": "note.txt", "content": note(number)})), false),
        [_] => (model::tool_call("read_file", json!({"path": "note.txt"})), false),
        [_, read] if read.contains(&note(number)) => (model::text(&format!("Saved {number}")), true),
        _ => (model::text("The note was lost"), true),
    }
}

fn ensure_saved(numbers: Range<u32>, outputs: impl IntoIterator<Item = String>) -> Result<()> {
    let outputs = HashSet::<_>::from_iter(outputs);
    let wrong = numbers.filter(|number| !outputs.contains(&format!("Saved {number}"))).count();
    ensure!(wrong == 0, "{wrong} tasks did not succeed with their own note");
    Ok(())
}

#[derive(Clone, Copy)]
pub(super) struct Cost {
    pub(super) cpu_ms: f64,
    pub(super) per_second: f64,
    peak_mib: f64,
}

impl Cost {
    fn new(tasks: u32, cpu_seconds: f64, seconds: f64, peak_kib: f64) -> Self {
        let tasks = f64::from(tasks);
        Self {
            cpu_ms: cpu_seconds * 1000.0 / tasks,
            per_second: tasks / seconds,
            peak_mib: peak_kib / 1024.0,
        }
    }
}

impl fmt::Display for Cost {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { cpu_ms, per_second, peak_mib } = self;
        write!(
            f,
            "{cpu_ms:.2} ms of CPU a task, {per_second:.0} tasks a second, {peak_mib:.1} MiB at the peak"
        )
    }
}

/// An installation with the skill, and its model.
pub(super) struct Notes {
    pub(super) hive: Hive,
    model: Model,
    /// The model gives a place back at each task's last call, so the server is not polled while it works.
    places: Arc<Semaphore>,
    submitted: u32,
}

impl Notes {
    pub(super) fn new(options: &Options, database_url: Option<&str>) -> Result<Self> {
        let places = Arc::new(Semaphore::new(WIDTH as usize));
        let freed = places.clone();
        let model = Model::start(move |request| {
            let (reply, is_last) = next_step(&request);
            freed.add_permits(is_last.into());
            ready(reply)
        })?;
        let hive = Hive::new(options, &format!("[calls]\nconcurrency = {WIDTH}\n"))?.on(&model);
        let hive = hive.with("HIVEWRIGHT_DATABASE_URL", database_url);
        Ok(Self { hive: hive.install("write_file read_file", INSTRUCTIONS)?, model, places, submitted: 0 })
    }

    /// Starts a server, warms it up, and measures `tasks` on it.
    pub(super) async fn measure(&mut self, tasks: u32) -> Result<Cost> {
        let server = self.hive.serve()?;
        self.run(&server, WARM_UP).await?;
        self.run(&server, tasks).await
    }

    pub(super) async fn run(&mut self, server: &Server, tasks: u32) -> Result<Cost> {
        let numbers = self.submitted..self.submitted + tasks;
        self.submitted = numbers.end;
        let cpu = server.cpu()?;
        let started = Instant::now();
        let share = |client| numbers.clone().skip(client).step_by(WIDTH as usize);
        try_join_all((0..WIDTH as usize).map(|client| self.submit(server, share(client)))).await?;
        tokio::time::timeout(PATIENCE, self.all_ended(server)).await.context("some tasks did not end")??;
        let seconds = started.elapsed().as_secs_f64();
        let cpu = server.cpu()? - cpu;
        let cost = Cost::new(tasks, cpu.as_secs_f64(), seconds, server.peak_kib()?);

        let succeeded = self.hive.succeeded(server, tasks as usize).await?;
        ensure_saved(numbers, succeeded.into_iter().filter_map(|task| task.output))?;
        let calls = self.model.calls();
        ensure!(calls == 3 * self.submitted, "{} tasks made {calls} model calls", self.submitted);
        Ok(cost)
    }

    async fn submit(&self, server: &Server, numbers: impl Iterator<Item = u32>) -> Result<()> {
        let mut connection = Connection::open(server.address).await?;
        for number in numbers {
            let place = tokio::time::timeout(PATIENCE, self.places.acquire());
            place.await.context("tasks do not reach their third model call")??.forget();
            let task = json!({"goal": goal(number), "skill": self.hive.skill, "plan": false});
            connection.ask(&request("/api/v1/tasks", &self.hive.token, Some(&task))).await?;
        }
        Ok(())
    }

    async fn all_ended(&self, server: &Server) -> Result<()> {
        drop(self.places.acquire_many(WIDTH).await?);
        let mut connection = Connection::open(server.address).await?;
        let metrics = request("/metrics", &self.hive.token, None);
        loop {
            tokio::time::sleep(Duration::from_millis(5)).await;
            if is_zero(&connection.ask(&metrics).await?, "hivewright_open_tasks") {
                return Ok(());
            }
        }
    }
}

fn langgraph(options: &Options, tasks: u32) -> Result<Cost> {
    let python = peers::langgraph(options)?;
    let run = |tasks: u32| {
        let folder = options.scratch()?;
        let model = Model::start(|request| ready(next_step(&request).0))?;
        let goals = |numbers: Range<u32>| Vec::from_iter(numbers.map(goal));
        let job = json!({
            "url": model.url(), "instructions": INSTRUCTIONS, "width": WIDTH,
            "goals": goals(0..tasks), "warm_up": goals(tasks..tasks + WARM_UP),
        });
        let arguments = ["-c", include_str!("../../peers/langgraph_tasks.py"), &job.to_string()];
        let printed = output(isolated(&python, folder.path()).args(arguments))?;
        let (cpu, seconds, peak, outputs): (f64, f64, f64, Vec<String>) = serde_json::from_slice(&printed)?;
        ensure_saved(0..tasks, outputs)?;
        ensure!(model.calls() == 3 * (tasks + WARM_UP), "LangGraph made {} model calls", model.calls());
        Ok(Cost::new(tasks, cpu, seconds, peak))
    };
    // Python compiles its modules at their first import, which would raise the peak.
    run(1)?;
    run(tasks)
}

pub(crate) async fn measure(options: &Options) -> Result<Vec<Ratio>> {
    let tasks = options.tasks.unwrap_or(options.size(3000, 200));
    let ours = Notes::new(options, options.database_url.as_deref())?.measure(tasks).await?;
    println!("Hivewright, {tasks} tasks: {ours}");
    if options.alone {
        return Ok(Vec::new());
    }
    let tasks = options.size(500, 32);
    let theirs = langgraph(options, tasks)?;
    println!("LangGraph, {tasks} tasks: {theirs}");
    let less = |what: &str, unit: &str, figure: fn(Cost) -> f64, times| Ratio {
        work: format!("Task: times less {what}"),
        ours: format!("{:.2} {unit}", figure(ours)),
        against: format!("LangGraph, {:.1} {unit}", figure(theirs)),
        result: figure(theirs) / figure(ours),
        target: Target::AtLeast(times),
    };
    Ok(vec![less("CPU", "ms", |cost| cost.cpu_ms, 20.0), less("memory", "MiB", |cost| cost.peak_mib, 4.0)])
}
