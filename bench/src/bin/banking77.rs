//! How much `evolve` gains on ten random Banking77 intents, measured on test rows that it never saw.
//!
//! The data is PolyAI's (Casanueva et al. 2020, CC BY 4.0).

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, Result};
use clap::Parser;
use hivewright_bench::{Installation, read_cases};
use hivewright_core::case::{Case, Split};
use hivewright_core::retrieval::Index;
use hivewright_core::skill::Example;
use hivewright_core::text::normalise;
use serde_json::json;

const INTENTS: usize = 10;
const COLUMNS: [&str; 7] =
    ["test rows", "unconstrained", "constrained", "evolved", "BM25", "calls", "minutes"];

#[derive(Parser)]
struct Arguments {
    /// The folder with train.csv and test.csv
    data: PathBuf,
    /// One draw of intents for each seed
    #[arg(long, value_delimiter = ',', default_value = "1,2,3")]
    seeds: Vec<u64>,
}

fn main() -> Result<()> {
    let Arguments { data, seeds } = Arguments::parse();
    let train = read_cases(&data.join("train.csv"), &["text"], Some("category"))?;
    let test = read_cases(&data.join("test.csv"), &["text"], Some("category"))?;
    let draws: Vec<Draw> = seeds.iter().map(|&seed| draw(seed, &train, &test)).collect::<Result<_>>()?;
    println!("| seed | {} | gain | shipped |\n{}|", COLUMNS.join(" | "), "|---".repeat(COLUMNS.len() + 3));
    let print = |name: String, figures: [f64; 7], shipped: &str| {
        let cells = figures.map(|figure| format!("{figure:.1}").trim_end_matches(".0").to_owned());
        let [_, _, constrained, evolved, ..] = figures;
        println!("| {name} | {} | {:+.1} | {shipped} |", cells.join(" | "), evolved - constrained);
    };
    for (seed, draw) in seeds.iter().zip(&draws) {
        print(seed.to_string(), draw.figures, &draw.shipped);
    }
    let mean =
        |column: usize| draws.iter().map(|draw| draw.figures[column]).sum::<f64>() / draws.len() as f64;
    print("mean".to_owned(), std::array::from_fn(mean), "");
    Ok(())
}

struct Draw {
    /// In the order of [`COLUMNS`]. Scores are percentages; calls and minutes are those of `evolve`.
    figures: [f64; 7],
    shipped: String,
}

fn draw(seed: u64, train: &[Case], test: &[Case]) -> Result<Draw> {
    let all: BTreeSet<&str> = train.iter().filter_map(|case| case.expected.as_deref()).collect();
    let mut intents = Vec::from_iter(all);
    fastrand::Rng::with_seed(seed).shuffle(&mut intents);
    intents.truncate(INTENTS);
    let drawn = |case: &&Case| case.expected.as_deref().is_some_and(|intent| intents.contains(&intent));
    let train: Vec<&Case> = train.iter().filter(drawn).collect();
    // A few messages are in both files.
    let seen: BTreeSet<String> = train.iter().map(|case| normalise(&case.input.text)).collect();
    let test: Vec<&Case> =
        test.iter().filter(drawn).filter(|case| !seen.contains(&normalise(&case.input.text))).collect();

    let hive = Installation::new()?;
    hive.write_cases("train.jsonl", train.iter().copied())?;
    hive.write_cases("test.jsonl", test.iter().copied())?;
    let prompt = format!(
        "Classify the bank customer's message. Reply with only its intent, one of: {}",
        intents.join(", ")
    );
    for (name, settings) in
        [("bare", String::new()), ("constrained", format!("[output]\nlabels = {}", json!(intents)))]
    {
        hive.write(
            &format!("{name}/SKILL.md"),
            &format!("---\nname: {name}\ndescription: Names an intent.\n---\n{prompt}"),
        )?;
        // No label comes near this length, so the cap only ends replies that are already wrong.
        hive.write(&format!("{name}/skill.toml"), &format!("max_output_tokens = 32\n{settings}"))?;
        hive.run(&["skill", "add", name])?;
    }
    let score = |skill: &str| -> Result<f64> {
        Ok(100.0
            * hive.run(&["eval", skill, "--cases", "test.jsonl"])?["score"].as_f64().context("no score")?)
    };
    let unconstrained = score("bare")?;
    let constrained = score("constrained")?;

    hive.run(&["cases", "import", "bare", "train.jsonl"])?;
    let started = Instant::now();
    let report = hive.run(&["evolve", "bare"])?;
    let minutes = started.elapsed().as_secs_f64() / 60.0;
    let shipped = match report["id"].as_str().filter(|_| report["verdict"] == "passed") {
        Some(id) => {
            hive.run(&["candidate", "promote", id])?;
            serde_json::from_value::<Vec<String>>(report["rationale"]["changes"].clone())?.join("; ")
        }
        None => format!("nothing: {}", report["verdict"]),
    };
    let calls = report["spend"]["calls"].as_f64().context("no count of calls")?;
    let figures =
        [test.len() as f64, unconstrained, constrained, score("bare")?, bm25(&train, &test), calls, minutes];
    eprintln!("seed {seed}: {figures:.1?}");
    Ok(Draw { figures, shipped })
}

/// The label of the nearest search case, with no model: the same cases and the same index that Worm's pool has.
fn bm25(train: &[&Case], test: &[&Case]) -> f64 {
    let example = |case: &&Case| Some(Example { input: case.input.clone(), output: case.expected.clone()? });
    let pool: Vec<Example> =
        train.iter().filter(|case| case.split() == Split::Search).filter_map(example).collect();
    let index = Index::new(&pool);
    let is_right = |case: &&&Case| {
        index.rank(&case.input.text).first().map(|&best| &pool[best].output) == case.expected.as_ref()
    };
    100.0 * test.iter().filter(is_right).count() as f64 / test.len() as f64
}
