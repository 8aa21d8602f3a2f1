//! The time and memory of `cases import`, near-copy grouping included, and how well it finds the copies. Linux only.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use hivewright_bench::{Installation, Usage};

const VOCABULARY: f64 = 50_000.0;
/// One row in this many is a near-copy of the row before it.
const COPY_EVERY: usize = 5;

#[derive(Parser)]
struct Arguments {
    /// It is also run with a tenth as many
    #[arg(long, default_value_t = 200_000)]
    rows: usize,
    /// Another build of Hivewright, to time on the same files
    #[arg(long, value_name = "PATH")]
    beside: Option<PathBuf>,
}

/// From 10 to 50 words, whose frequencies follow Zipf's law.
fn message(random: &mut fastrand::Rng) -> Vec<String> {
    Vec::from_iter((0..random.usize(10..=50)).map(|_| format!("w{}", VOCABULARY.powf(random.f64()) as u32)))
}

fn messages(rows: usize) -> Vec<String> {
    let mut random = fastrand::Rng::with_seed(1);
    let mut words = Vec::new();
    let next = |row: usize| {
        if row % COPY_EVERY < COPY_EVERY - 1 {
            words = message(&mut random);
            return words.join(" ");
        }
        match row % 3 {
            0 => format!("Re: {}", words.join(" ")),
            1 => format!("Hello. {} Thanks", words.join(" ")),
            _ => {
                let mistyped = random.usize(..words.len());
                words[mistyped].push('x');
                words.join(" ")
            }
        }
    };
    (0..rows).map(next).collect()
}

/// Imports `messages` into an empty store.
fn import(hive: &Installation, messages: &[String]) -> Result<Usage> {
    let rows =
        messages.iter().enumerate().map(|(row, text)| format!("{text},label {}\n", row / COPY_EVERY % 10));
    hive.write("cases.csv", &format!("input,expected\n{}", String::from_iter(rows)))?;
    hive.run(&["skill", "new", "sort", "--instructions", "Sort it."])?;
    hive.measure(&["cases", "import", "sort", "cases.csv"])
}

/// The share of copies that are grouped with their originals, and how many originals were wrongly joined to another.
fn grouping(hive: &Installation, messages: &[String]) -> Result<(f64, usize)> {
    let listed = hive.run(&["cases", "list", "sort"])?;
    let cases = listed.as_array().context("the cases are not a list")?;
    ensure!(cases.len() == messages.len(), "{} of {} rows are cases", cases.len(), messages.len());
    let groups: HashMap<_, _> =
        cases.iter().map(|case| (case["input"].as_str(), case.get("group").unwrap_or(&case["id"]))).collect();
    let groups = Vec::from_iter(messages.iter().map(|text| groups.get(&Some(text.as_str()))));
    let found =
        groups.chunks_exact(COPY_EVERY).filter(|rows| rows[COPY_EVERY - 2] == rows[COPY_EVERY - 1]).count();
    let originals = Vec::from_iter(groups.chunks_exact(COPY_EVERY).flat_map(|rows| &rows[..COPY_EVERY - 1]));
    let joined = originals.len() - HashSet::<_>::from_iter(&originals).len();
    Ok((found as f64 / (messages.len() / COPY_EVERY) as f64, joined))
}

fn main() -> Result<()> {
    let Arguments { rows, beside } = Arguments::parse();
    println!(
        "| Build | Rows | Seconds | Peak MiB | Copies found | Wrongly joined |\n|---|---|---|---|---|---|"
    );
    for rows in [rows / 10, rows] {
        let messages = messages(rows);
        let hive = Installation::new()?;
        let Usage { seconds, peak_mib: peak } = import(&hive, &messages)?;
        let (found, joined) = grouping(&hive, &messages)?;
        println!("| This | {rows} | {seconds:.1} | {peak:.0} | {:.1}% | {joined} |", found * 100.0);
        if let Some(other) = &beside {
            let Usage { seconds, peak_mib: peak } =
                import(&Installation::of(other.canonicalize()?)?, &messages)?;
            println!("| The other | {rows} | {seconds:.1} | {peak:.0} | | |");
        }
    }
    Ok(())
}
