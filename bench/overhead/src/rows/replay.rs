//! A whole `candidate replay` on a slow model, against the time that its calls alone would take.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use super::ratio::{Ratio, Target};
use crate::hive::Hive;
use crate::model::{self, Model};
use crate::options::Options;

const WIDTH: u32 = 8;
const LATENCY: Duration = Duration::from_millis(100);
const LIVE: &str = "Name the queue that the message belongs in.";
const CANDIDATE: &str = "Give the queue that the message belongs in.";

/// The two versions take turns to be right, case by case, so the gate can neither pass nor reject the candidate.
fn undecidable_model() -> Result<Model> {
    let turns = Mutex::new(HashMap::new());
    Model::start(move |request| {
        let due = Instant::now() + LATENCY;
        let mut turns = turns.lock().unwrap_or_else(PoisonError::into_inner);
        let next = turns.len();
        let turn: usize = *turns.entry(String::from_iter(request.said_by("user"))).or_insert(next);
        let is_right = request.said_by("system").any(|said| said.contains(LIVE)) == turn.is_multiple_of(2);
        async move {
            // Tokio's timer would add a millisecond, which is a fifth of the allowance.
            drop(tokio::task::spawn_blocking(move || std::thread::sleep(due - Instant::now())).await);
            model::text(if is_right { "billing" } else { "returns" })
        }
    })
}

pub(crate) fn measure(options: &Options) -> Result<Vec<Ratio>> {
    let cases = options.size(1000, 100);
    let model = undecidable_model()?;
    let settings = format!("[calls]\nconcurrency = {WIDTH}\n[replay]\nmax_pairs = {cases}\n");
    let hive = Hive::new(options, &settings)?.on(&model).install("", LIVE)?;
    // About half are held out.
    let rows = (0..cases * 5 / 2).map(|n| format!("I was charged twice for order {n}.,billing\n"));
    std::fs::write(hive.folder().join("cases.csv"), format!("input,expected\n{}", String::from_iter(rows)))?;
    hive.run(&["cases", "import", &hive.skill, "cases.csv"])?;
    hive.write_skill("", CANDIDATE)?;
    let candidate = hive.run(&["skill", "propose", &hive.skill, &hive.skill])?;

    let started = Instant::now();
    let report = hive.run(&["candidate", "replay", candidate["id"].as_str().context("no candidate")?])?;
    let seconds = started.elapsed().as_secs_f64();
    let calls = model.calls();
    ensure!(report["pairs"] == cases && calls == 2 * cases, "{} pairs took {calls} calls", report["pairs"]);
    let ideal = (LATENCY * calls / WIDTH).as_secs_f64();
    println!("{cases} cases, {calls} calls, {seconds:.2} s");
    Ok(vec![Ratio {
        work: format!("Replay of {cases} cases: times the ideal"),
        ours: format!("{seconds:.2} s"),
        against: format!("The calls alone, {ideal:.2} s"),
        result: seconds / ideal,
        target: Target::AtMost(1.05),
    }])
}
