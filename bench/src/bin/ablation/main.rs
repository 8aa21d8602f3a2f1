//! Whether Meta pays: no evolution, a frozen strategy, a self-revising one and GEPA, on one model and one budget, all
//! scored on test rows that none of them saw. Then the learned strategy on a new skill, and both tools on pure noise.

mod arms;
mod models;
mod tasks;

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use clap::Parser;
use hivewright_colony::evolution::SeriesRound;
use hivewright_colony::meta;
use hivewright_core::gate::Verdict;
use hivewright_model::ModelName;

use self::arms::{Ground, Hive, Optimised};
use self::models::{Cached, Noise};
use self::tasks::Task;

/// At a scale of 1.
const CALLS: u64 = 200;
const ROUNDS: u64 = 2;
const TEST_ROWS: usize = 30;
const REFLECTION_TOKENS: u32 = 160;
const NOISE_RUNS: u64 = 20;

#[derive(Parser)]
struct Arguments {
    /// The folder that holds banking77/ and tables/
    data: PathBuf,
    /// A Python that has bench/gepa-requirements.txt installed
    #[arg(long, default_value = "python3")]
    python: PathBuf,
    #[arg(long, default_value = "local/360M")]
    model: ModelName,
    /// Multiplies the calls, the test rows and the length of reflections, and adds rounds
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u8).range(1..))]
    scale: u8,
    #[arg(long, value_delimiter = ',', default_value = "1,2,3")]
    seeds: Vec<u64>,
    /// Where replies are kept; a second run goes on from them
    #[arg(long, default_value = "ablation-replies.jsonl")]
    cache: PathBuf,
}

/// An arm's score on the test rows, and the calls that it made to get there.
#[derive(Clone, Copy)]
struct Cell {
    score: f64,
    calls: u64,
}

struct Row {
    task: String,
    seed: u64,
    test_rows: usize,
    cells: Vec<Cell>,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let Arguments { data, python, model, scale, seeds, cache } = Arguments::parse();
    let calls = CALLS * u64::from(scale);
    let rows = TEST_ROWS * usize::from(scale);
    let ground = Ground {
        model: Arc::new(Cached::open(&model, &cache)?),
        reflection_tokens: REFLECTION_TOKENS * u32::from(scale),
        rounds: ROUNDS + u64::from(scale.ilog2()),
        python: &python,
    };
    let mut ablation = Vec::new();
    let mut transfer = Vec::new();
    let mut trained = Vec::new();
    for &seed in &seeds {
        let frozen = ground.hive(false).await?;
        let revising = ground.hive(true).await?;
        for task in [Task::intents(&data, seed, 0, rows)?, Task::cities(&data, seed, rows)?] {
            let fixed = evolve(&frozen, &task, calls, "frozen").await?;
            let revised = evolve(&revising, &task, calls, "self-revising").await?;
            let (gepa, reported) = ground.gepa(&task, fixed.calls, seed).await?;
            eprintln!("GEPA reports {reported:+.0} points for {:?}", gepa.skill.instructions);
            ablation.push(row(&ground, &task, seed, [fixed, revised, gepa]).await?);
        }
        trained.push((seed, revising));
    }
    let arms = ["frozen", "self-revising", "GEPA"];
    let pairs = [(2, 1), (3, 2), (2, 4), (2, 0)];
    print(&ablation, arms, &pairs);

    for (seed, mut learned) in trained {
        let task = Task::intents(&data, seed, 1, rows)?;
        learned.colony.settings_mut().meta.enabled = false;
        println!("Seed {seed} ends on strategy {}.", meta::live(learned.colony.store()).await?.0.version);
        let whole = evolve(&ground.hive(false).await?, &task, calls, "bundled").await?;
        let half = evolve(&ground.hive(false).await?, &task, calls / 2, "bundled, half").await?;
        let learned = evolve(&learned, &task, calls / 2, "learned, half").await?;
        transfer.push(row(&ground, &task, seed, [whole, half, learned]).await?);
    }
    print(&transfer, ["bundled", "bundled, half", "learned, half"], &[(4, 2), (4, 3)]);
    noise(&ground, calls).await
}

async fn evolve(hive: &Hive, task: &Task, calls: u64, arm: &str) -> Result<Optimised> {
    let (optimised, rounds) = hive.evolve(task, calls).await?;
    for SeriesRound { round, report, meta, .. } in rounds {
        let changes = report.rationale.map(|rationale| rationale.changes).unwrap_or_default();
        eprintln!("{}, {arm}, round {round}: {} {changes:?}", task.skill.name, report.summary);
        for study in meta.iter().filter(|study| study.spend.calls > 0) {
            eprintln!("  {} {:?}", study.summary, study.revision.as_ref().map(|revision| &revision.changes));
        }
    }
    Ok(optimised)
}

/// BM25 and the untouched skill come before the arms.
async fn row(ground: &Ground<'_>, task: &Task, seed: u64, arms: [Optimised; 3]) -> Result<Row> {
    let mut cells = vec![Cell { score: task.bm25(), calls: 0 }];
    for Optimised { skill, calls } in
        [Optimised { skill: task.skill.clone(), calls: 0 }].into_iter().chain(arms)
    {
        cells.push(Cell { score: ground.score(task, &skill).await?, calls });
    }
    eprintln!(
        "seed {seed}, {}: {:.1?}",
        task.skill.name,
        Vec::from_iter(cells.iter().map(|it| (it.score, it.calls)))
    );
    Ok(Row { task: task.skill.name.clone(), seed, test_rows: task.test.len(), cells })
}

/// A table, then the difference between each pair of columns.
fn print(rows: &[Row], arms: [&str; 3], pairs: &[(usize, usize)]) {
    let names = [&["BM25", "no evolution"], &arms[..]].concat();
    println!("\n| task | seed | test rows | {} |\n{}|", names.join(" | "), "|---".repeat(names.len() + 3));
    for Row { task, seed, test_rows, cells } in rows {
        let cell = |Cell { score, calls }: &Cell| {
            if *calls > 0 { format!("{score:.1} ({calls})") } else { format!("{score:.1}") }
        };
        println!(
            "| {task} | {seed} | {test_rows} | {} |",
            Vec::from_iter(cells.iter().map(cell)).join(" | ")
        );
    }
    println!();
    for &(first, second) in pairs {
        let differences =
            Vec::from_iter(rows.iter().map(|row| row.cells[first].score - row.cells[second].score));
        println!("{} less {}: {}", names[first], names[second], with_interval(&differences));
    }
}

/// The mean and Student's 95% interval. Each run is one observation, so the search's own luck is counted.
fn with_interval(values: &[f64]) -> String {
    const T: [f64; 9] = [12.71, 4.30, 3.18, 2.78, 2.57, 2.45, 2.36, 2.31, 2.26];
    let n = values.len() as f64;
    let mean = values.iter().sum::<f64>() / n;
    let Some(index) = values.len().checked_sub(2) else { return format!("{mean:+.1} points") };
    let variance = values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / (n - 1.0);
    // Past the table, this is within 0.01 of the true value.
    let half = T.get(index).copied().unwrap_or(1.96 + 2.6 / (n - 1.0)) * (variance / n).sqrt();
    format!("{mean:+.1} points ({:+.1} to {:+.1})", mean - half, mean + half)
}

/// The true gain is zero, so whatever is reported is luck.
async fn noise(ground: &Ground<'_>, calls: u64) -> Result<()> {
    let task = Task::noise()?;
    let mut theirs = Vec::new();
    let mut measured = Vec::new();
    let mut passed = 0;
    for seed in 0..NOISE_RUNS {
        let ground = Ground { model: Arc::new(Noise(seed)), ..*ground };
        let (ours, rounds) = ground.hive(false).await?.evolve(&task, calls).await?;
        let mut gains = rounds
            .iter()
            .filter_map(|round| round.report.evidence.as_ref())
            .map(|found| 100.0 * found.gain.mean);
        measured.push(gains.next_back().unwrap_or(0.0));
        passed += u32::from(rounds.iter().any(|round| round.report.verdict == Some(Verdict::Passed)));
        theirs.push(ground.gepa(&task, ours.calls, seed).await?.1);
    }
    println!("\nOn pure noise, over {NOISE_RUNS} runs, GEPA reports {}.", with_interval(&theirs));
    println!(
        "Hivewright reports {} for its last finalist, and passes one in {passed} runs.",
        with_interval(&measured)
    );
    Ok(())
}
