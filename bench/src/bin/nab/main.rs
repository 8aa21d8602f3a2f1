//! How the built-in detector scores on series of the Numenta Anomaly Benchmark, by its standard profile, when each
//! family of series is left out of the tuning in turn.
//!
//! The data and the scoring rule are Numenta's (Lavin and Ahmad 2015, MIT licence).

mod real;
mod series;
mod synthetic;
mod tuning;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, Result};
use clap::Parser;
use hivewright_supervisor::detect::parts::{ALARM, SURPRISE};
use hivewright_supervisor::detect::{Detector, Standard};

use crate::series::{Series, Tally};
use crate::tuning::Trial;

// The places of the sets for tuning.
const REAL: usize = 0;
const DERIVED: usize = 1;
const SHORT: usize = 2;
const SPIKY: usize = 3;
const NOISE: usize = 4;
/// Noise has no anomalies, and so no score.
const SCORED: &[usize] = &[REAL, DERIVED, SHORT, SPIKY];
/// Synthetic series are tuned on from seed 0, and reported from this one.
const FRESH_SEED: u64 = 1000;

#[derive(Parser)]
struct Arguments {
    /// The folder with windows.json and the series that it names
    data: PathBuf,
    /// Score only the constants that are built in, which takes seconds
    #[arg(long)]
    no_tuning: bool,
}

fn main() -> Result<()> {
    let Arguments { data, no_tuning } = Arguments::parse();
    let real = real::read(&data)?;
    let derived =
        [real::hourly, real::shortened, real::reversed].map(|derive| real.iter().map(derive).collect());
    print_series(&real);
    print_sets(&real, &derived);
    if no_tuning { Ok(()) } else { tune(&real, &derived) }
}

fn detect(series: &Series, detector: &mut Standard) -> Tally {
    let rows = series.points.iter().enumerate();
    series.tally(rows.filter(|(_, (at, value))| detector.observe(*at, *value).anomaly).map(|(row, _)| row))
}

fn print_series(real: &[Series]) {
    println!("| series | windows | found | false alarms | raw score |\n|---|---|---|---|---|");
    let start = Instant::now();
    let mut footprint = 0;
    for series in real {
        let mut detector = Standard::default();
        let tally = detect(series, &mut detector);
        footprint = detector.footprint().max(footprint);
        println!("| {} | {} | {:.2} |", series.name, counts(tally), tally.raw_score());
    }
    let rows: usize = real.iter().map(|series| series.points.len()).sum();
    println!("\n{rows} rows, judged at {:.0} a second", rows as f64 / start.elapsed().as_secs_f64());
    println!("largest footprint: {footprint} bytes");
}

fn print_sets(real: &[Series], [hourly, shortened, reversed]: &[Vec<Series>; 3]) {
    println!(
        "\n| with the built-in constants | windows | found | false alarms | score |\n|---|---|---|---|---|"
    );
    let fresh = |make: fn(u64) -> Series, count| (FRESH_SEED..).take(count).map(make).collect::<Vec<_>>();
    for (name, set) in [
        ("real", real),
        ("hourly", hourly),
        ("shortened", shortened),
        ("reversed", reversed),
        ("short", &fresh(synthetic::short, 100)),
        ("spiky", &fresh(synthetic::spiky, 40)),
        ("noise", &fresh(synthetic::noise, 100)),
    ] {
        let tally: Tally = set.iter().map(|series| detect(series, &mut Standard::default())).sum();
        let score = if tally.windows == 0 { String::new() } else { format!("{:.1}", tally.score()) };
        println!("| {name} | {} | {score} |", counts(tally));
    }
}

fn tune(real: &[Series], derived: &[Vec<Series>]) -> Result<()> {
    let short: Vec<Series> = (0..100).map(synthetic::short).collect();
    let noise: Vec<Series> = (0..100).map(synthetic::noise).collect();
    let spiky: Vec<Series> = (0..40).map(synthetic::spiky).collect();
    let sets = [
        real.iter().collect(),
        derived.iter().flatten().collect(),
        short.iter().collect(),
        spiky.iter().collect(),
        noise.iter().collect(),
    ];
    let mut trials = tuning::try_all(&sets);
    // NAB's profile makes a false alarm so cheap that the best score alone would page people too often.
    trials.retain(|trial| trial.is_calm(SPIKY) && trial.is_calm(NOISE));
    let families = real.iter().filter_map(|series| series.family.as_deref()).collect();
    println!("\nTuned on the other families, the series derived from them, and synthetic series:");
    leave_each_out(&trials, SCORED, &families)?;
    println!("\nTuned on the other families' real series alone, among the same calm constants:");
    leave_each_out(&trials, &[REAL], &families)?;
    let best = tuning::best(&trials, SCORED, |_| true).context("no constants have a score")?;
    let verdict = if best.surprise == SURPRISE && best.alarm == ALARM { "are" } else { "are NOT" };
    println!("\nThe best of {} calm choices on every family {verdict} the built-in constants:", trials.len());
    println!("{:?}\n{:?}", best.surprise, best.alarm);
    Ok(())
}

/// A series derived from the family is left out with it.
fn leave_each_out(trials: &[Trial], sets: &[usize], families: &BTreeSet<&str>) -> Result<()> {
    println!(
        "\n| left out | windows | found | false alarms | score | constants |\n|---|---|---|---|---|---|"
    );
    let mut real = Vec::new();
    let mut derived = Vec::new();
    for family in families {
        let is_left_out = |series: &Series| series.family.as_deref() == Some(family);
        let best = tuning::best(trials, sets, |series| !is_left_out(series))
            .with_context(|| format!("no anomaly is labelled outside {family}; pass --no-tuning"))?;
        let tally = best.tally(REAL, is_left_out);
        println!(
            "| {family} | {} | {:.1} | {:?} {:?} |",
            counts(tally),
            tally.score(),
            best.surprise,
            best.alarm
        );
        real.push(tally);
        derived.push(best.tally(DERIVED, is_left_out));
    }
    for (name, tallies) in [("pooled", real), ("their derived series, pooled", derived)] {
        let tally: Tally = tallies.into_iter().sum();
        println!("| {name} | {} | {:.1} | |", counts(tally), tally.score());
    }
    Ok(())
}

fn counts(tally: Tally) -> String {
    format!("{} | {} | {}", tally.windows, tally.found, tally.false_alarms)
}
