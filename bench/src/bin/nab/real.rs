//! NAB's series, and others derived from them that keep their labels.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use hivewright_supervisor::detect::read_series;
use jiff::Timestamp;

use crate::series::{Series, probation};

/// Reads every series that `windows.json` names.
pub(crate) fn read(data: &Path) -> Result<Vec<Series>> {
    let labels = std::fs::read(data.join("windows.json")).context("the folder needs a windows.json")?;
    let labels: BTreeMap<String, Vec<[String; 2]>> = serde_json::from_slice(&labels)?;
    ensure!(labels.values().any(|windows| !windows.is_empty()), "windows.json labels no anomaly");
    labels.into_iter().map(|(name, windows)| read_one(data, name, &windows)).collect()
}

fn read_one(data: &Path, name: String, windows: &[[String; 2]]) -> Result<Series> {
    let bytes = std::fs::read(data.join(&name)).with_context(|| format!("cannot read {name}"))?;
    let points: Vec<_> = read_series(&name, &bytes)?.iter().map(|point| (point.at, point.value)).collect();
    let row = |text: &String| -> Result<usize> {
        let wanted: Timestamp = format!("{text}Z").parse()?;
        let row = points.iter().position(|(at, _)| *at == wanted);
        row.with_context(|| format!("{name} has no row at {text}"))
    };
    let windows = windows.iter().map(|[first, last]| Ok(row(first)?..=row(last)?)).collect::<Result<_>>()?;
    Ok(Series { family: Some(family(&name)), name, points, windows })
}

/// A series' folder, except that CloudWatch's are split by service, and EC2's by what is measured.
fn family(name: &str) -> String {
    match name.split_once('/') {
        Some(("realAWSCloudwatch", file)) => {
            let words = if file.starts_with("ec2_") { 2 } else { 1 };
            file.split('_').take(words).collect::<Vec<_>>().join("_")
        }
        Some((folder, _)) => folder.to_owned(),
        None => name.to_owned(),
    }
}

/// The mean of each hour.
pub(crate) fn hourly(series: &Series) -> Series {
    let hour = |at: Timestamp| at.as_second().div_euclid(3600);
    averaged(series, series.points.chunk_by(|a, b| hour(a.0) == hour(b.0)))
}

/// The means of equal runs of values, 1,500 at most.
pub(crate) fn shortened(series: &Series) -> Series {
    averaged(series, series.points.chunks(series.points.len().div_ceil(1500)))
}

fn averaged<'a>(series: &Series, runs: impl Iterator<Item = &'a [(Timestamp, f64)]>) -> Series {
    let mut points = Vec::new();
    let mut new_rows = Vec::new();
    for run in runs {
        new_rows.extend(std::iter::repeat_n(points.len(), run.len()));
        points.push((run[0].0, run.iter().map(|(_, value)| value).sum::<f64>() / run.len() as f64));
    }
    let windows = series.windows.iter().map(|window| new_rows[*window.start()]..=new_rows[*window.end()]);
    derived(series, points, windows)
}

/// The values from last to first, so that each event has another past.
pub(crate) fn reversed(series: &Series) -> Series {
    let last = series.points.len() - 1;
    let points = series.points.iter().zip(series.points.iter().rev()).map(|(old, new)| (old.0, new.1));
    let windows = series.windows.iter().rev().map(|window| last - window.end()..=last - window.start());
    derived(series, points.collect(), windows)
}

/// A window is dropped if its event, which is at its middle, is now too early to be scored.
fn derived(
    series: &Series,
    points: Vec<(Timestamp, f64)>,
    windows: impl Iterator<Item = RangeInclusive<usize>>,
) -> Series {
    let first_scored = probation(points.len());
    let windows = windows.filter(|window| window.start().midpoint(*window.end()) >= first_scored).collect();
    Series { name: series.name.clone(), family: series.family.clone(), points, windows }
}
