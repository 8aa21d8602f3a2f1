//! One bare call against the check-and-repair loop, on HumanEval problems (OpenAI, Chen et al. 2021, MIT).
//!
//! The loop's check runs the examples that the problem's own docstring shows. Both are graded by the data set's
//! tests, as a hidden check that no model sees. The model is the one that `HIVEWRIGHT_MODEL` names.

use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, Result};
use clap::Parser;
use hivewright_bench::Installation;
use serde_json::Value;

const SKILL: &str = "---\nname: function\ndescription: Completes a Python function.\n---\n\
    Complete the Python function. Reply with one code block that has its imports and the whole function, without its docstring.";
const CHECKER: &str = include_str!("../../humaneval_check.py");

#[derive(Parser)]
struct Arguments {
    /// problems.jsonl
    data: PathBuf,
    /// How many problems to take: the first whose docstrings have `>>>` examples with results
    #[arg(long, default_value_t = 30)]
    problems: usize,
    /// A hivewright.toml to use
    #[arg(long)]
    config: Option<PathBuf>,
}

fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

fn has_examples(prompt: &str) -> bool {
    let lines: Vec<&str> = prompt.lines().map(str::trim).collect();
    lines
        .windows(2)
        .any(|pair| pair[0].starts_with(">>> ") && pair[1].starts_with(|c| !matches!(c, '>' | '"')))
}

fn main() -> Result<()> {
    let Arguments { data, problems, config } = Arguments::parse();
    let hive = Installation::configured(config.as_deref())?;
    hive.write("function/SKILL.md", SKILL)?;
    hive.write("function/skill.toml", "max_output_tokens = 400")?;
    hive.write("function/check.py", CHECKER)?;
    hive.run(&["skill", "add", "function"])?;
    let all: Vec<Value> =
        std::fs::read_to_string(data)?.lines().map(serde_json::from_str).collect::<Result<_, _>>()?;
    let chosen: Vec<&Value> = all
        .iter()
        .filter(|problem| problem["prompt"].as_str().is_some_and(has_examples))
        .take(problems)
        .collect();

    let mut results = Vec::new();
    let mut calls = [0; 2];
    let mut seconds = [0.0; 2];
    for problem in &chosen {
        let field = |name: &str| problem[name].as_str().with_context(|| format!("a problem has no {name}"));
        let check = format!("python3 .skill/check.py {} {}", field("entry_point")?, quoted(field("prompt")?));
        let hidden = format!("{check} {}", quoted(field("test")?));
        let mut solved = [false; 2];
        for (arm, visible) in [vec![], vec!["--check", &check]].into_iter().enumerate() {
            let started = Instant::now();
            let task = hive.attempt(
                &[&["run", field("prompt")?, "--skill", "function", "--hidden-check", &hidden], &visible[..]]
                    .concat(),
            )?;
            let criteria = task["criteria"].as_array().into_iter().flatten();
            let graded = criteria.into_iter().find(|criterion| criterion["kind"] == "hidden_check");
            solved[arm] = graded.with_context(|| format!("the task was not graded: {}", task["error"]))?["status"]
                == "met";
            calls[arm] += 1 + task["repairs"].as_u64().unwrap_or(0);
            seconds[arm] += started.elapsed().as_secs_f64();
        }
        eprintln!("{}: bare {}, loop {}", field("task_id")?, solved[0], solved[1]);
        results.push(solved);
    }
    println!("| | solved of {} | model calls | minutes |\n|---|---|---|---|", results.len());
    for (arm, name) in ["one bare call", "check and repair"].into_iter().enumerate() {
        let solved = results.iter().filter(|solved| solved[arm]).count();
        println!("| {name} | {solved} | {} | {:.1} |", calls[arm], seconds[arm] / 60.0);
    }
    let count = |pair: [bool; 2]| results.iter().filter(|solved| **solved == pair).count();
    println!(
        "\nOnly the loop solved {}; only the bare call solved {}.",
        count([false, true]),
        count([true, false])
    );
    Ok(())
}
