//! How the built-in detector scores on series of the Numenta Anomaly Benchmark, by its standard profile.
//!
//! The data and the scoring rule are Numenta's (Lavin and Ahmad 2015, MIT licence).

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use clap::Parser;
use hivewright_supervisor::detect::{Detector, Reading, Standard, read_series};
use jiff::Timestamp;

const FALSE_ALARM: f64 = 0.11;

#[derive(Parser)]
struct Arguments {
    /// The folder with windows.json and the series that it names
    data: PathBuf,
}

struct Series {
    name: String,
    readings: Vec<Reading>,
    /// The rows of each labelled anomaly, in order.
    windows: Vec<RangeInclusive<usize>>,
    footprint: usize,
    /// Reading the file included.
    took: Duration,
}

#[derive(Default)]
struct Tally {
    /// How much better than raising no alarm.
    gain: f64,
    found: usize,
    false_alarms: usize,
}

fn main() -> Result<()> {
    let Arguments { data } = Arguments::parse();
    let labels = std::fs::read(data.join("windows.json")).context("the folder needs a windows.json")?;
    let labels: BTreeMap<String, Vec<[String; 2]>> = serde_json::from_slice(&labels)?;
    let all: Vec<Series> =
        labels.into_iter().map(|(name, windows)| detect(&data, name, &windows)).collect::<Result<_>>()?;
    let windows: usize = all.iter().map(|series| series.windows.len()).sum();
    ensure!(windows > 0, "windows.json labels no anomaly");

    println!("| series | windows | found | false alarms | raw score |\n|---|---|---|---|---|");
    for series in &all {
        let Tally { gain, found, false_alarms } = series.tally(|reading| reading.anomaly);
        let name = &series.name;
        let windows = series.windows.len();
        println!("| {name} | {windows} | {found} | {false_alarms} | {:.2} |", gain - windows as f64);
    }
    // A perfect detector turns each window's -1 into +1.
    let score = |fires: &dyn Fn(&Reading) -> bool| {
        100.0 * all.iter().map(|series| series.tally(fires).gain).sum::<f64>() / (2 * windows) as f64
    };
    println!("\nscore of the anomaly flag: {:.1}", score(&|reading| reading.anomaly));
    let thresholds = (1..200).map(|step| f64::from(step) / 200.0);
    let scores = thresholds.map(|threshold| (score(&|reading| reading.score >= threshold), threshold));
    let (best, threshold) = scores.max_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or_default();
    println!("score at the best single threshold ({threshold}): {best:.1}");
    let rows: usize = all.iter().map(|series| series.readings.len()).sum();
    let took: Duration = all.iter().map(|series| series.took).sum();
    println!("{rows} rows, read and judged at {:.0} a second", rows as f64 / took.as_secs_f64());
    println!("largest footprint: {} bytes", all.iter().map(|series| series.footprint).max().unwrap_or(0));
    Ok(())
}

fn detect(data: &Path, name: String, windows: &[[String; 2]]) -> Result<Series> {
    let start = Instant::now();
    let bytes = std::fs::read(data.join(&name)).with_context(|| format!("cannot read {name}"))?;
    let points = read_series(&name, &bytes)?;
    let mut detector = Standard::default();
    let readings = points.iter().map(|point| detector.observe(point.at, point.value)).collect();
    let took = start.elapsed();
    let row = |text: &String| -> Result<usize> {
        let at: Timestamp = format!("{text}Z").parse()?;
        points.iter().position(|point| point.at == at).with_context(|| format!("{name} has no row at {text}"))
    };
    let windows = windows.iter().map(|[first, last]| Ok(row(first)?..=row(last)?)).collect::<Result<_>>()?;
    Ok(Series { name, readings, windows, footprint: detector.footprint(), took })
}

impl Series {
    fn tally(&self, fires: impl Fn(&Reading) -> bool) -> Tally {
        let probation = (self.readings.len() * 15 / 100).min(750);
        let mut tally = Tally::default();
        let mut last_found = None;
        for row in (probation..self.readings.len()).filter(|row| fires(&self.readings[*row])) {
            let window = self.windows.iter().rfind(|window| *window.start() <= row);
            let Some((end, width)) = window.map(|window| (*window.end(), window.clone().count() as f64))
            else {
                tally.false_alarms += 1;
                tally.gain -= FALSE_ALARM;
                continue;
            };
            if row > end {
                tally.false_alarms += 1;
                tally.gain += FALSE_ALARM * sigmoid((row - end) as f64 / (width - 1.0));
            } else if last_found.replace(end) != Some(end) {
                tally.found += 1;
                tally.gain += 1.0 + sigmoid(-((end - row + 1) as f64) / width) / sigmoid(-1.0);
            }
        }
        tally
    }
}

/// `position` is measured from a window's end, in widths of the window.
fn sigmoid(position: f64) -> f64 {
    if position > 3.0 { -1.0 } else { 2.0 / (1.0 + (5.0 * position).exp()) - 1.0 }
}
