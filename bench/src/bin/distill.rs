//! A student of Banking77's 77 intents beside TRACER: what each answers of the test file and of unrelated messages.
//!
//! The data is PolyAI's (Casanueva et al. 2020, CC BY 4.0). The unrelated messages are the questions of XQuAD and
//! GSM8K, and the openings of the Schema-Guided Dialogues.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::Parser;
use hivewright_bench::{Installation, Usage, read_cases, run_python};
use hivewright_core::case::Case;
use hivewright_local::LocalEncoder;
use hivewright_model::Encoder;
use serde::Deserialize;
use serde_json::json;

const AGREEMENT: f64 = 0.95;
/// From each of the three sources.
const UNRELATED: usize = 100;

#[derive(Parser)]
struct Arguments {
    /// The folder with banking77, xquad, gsm8k and dialogues
    tasks: PathBuf,
    /// A Python that has bench/tracer-requirements.txt installed; without one, TRACER is left out
    #[arg(long)]
    python: Option<PathBuf>,
}

struct Data {
    train: Vec<Case>,
    test: Vec<Case>,
    unrelated: Vec<Case>,
}

/// How one side did.
struct Row {
    fit: Usage,
    /// The share of the test file that it answered, and of those answers that were right.
    coverage: f64,
    accuracy: f64,
    /// The share of unrelated messages that it answered.
    unrelated: f64,
}

#[derive(Deserialize)]
struct Routed {
    answers: Vec<Option<String>>,
    seconds: f64,
    peak_mib: f64,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let Arguments { tasks, python } = Arguments::parse();
    let banking = |file: &str| read_cases(&tasks.join("banking77").join(file), &["text"], Some("category"));
    let data =
        Data { train: banking("train.csv")?, test: banking("test.csv")?, unrelated: unrelated(&tasks)? };
    println!(
        "| Who | Answers | Right | Unrelated answered | Seconds to fit | Peak MiB |\n{}|",
        "|---".repeat(6)
    );
    let print = |name: &str, Row { fit, coverage, accuracy, unrelated }| {
        let [coverage, accuracy, unrelated] = [coverage, accuracy, unrelated].map(|share| share * 100.0);
        let Usage { seconds, peak_mib } = fit;
        println!(
            "| {name} | {coverage:.1}% | {accuracy:.1}% | {unrelated:.1}% | {seconds:.0} | {peak_mib:.0} |"
        );
    };
    for agreement in [0.0, AGREEMENT] {
        print(&format!("`--agreement {agreement}`"), student(&data, agreement)?);
    }
    if let Some(python) = python {
        print(&format!("TRACER at {AGREEMENT}"), tracer(&data, &python).await?);
    }
    Ok(())
}

fn unrelated(tasks: &Path) -> Result<Vec<Case>> {
    let sources = [
        read_cases(&tasks.join("xquad/test.csv"), &["question"], Some("answer"))?,
        read_cases(&tasks.join("gsm8k/test.jsonl"), &["question"], Some("answer"))?,
        read_cases(&tasks.join("dialogues/train.jsonl"), &[], None)?,
    ];
    let openings = |cases: Vec<Case>| cases.into_iter().filter(|case| case.input.before().is_empty());
    let alone = |case: Case| Case {
        input: case.input.text.as_str().into(),
        expected: Some("none".into()),
        ..Case::default()
    };
    Ok(sources.into_iter().flat_map(|cases| openings(cases).take(UNRELATED)).map(alone).collect())
}

fn student(data: &Data, agreement: f64) -> Result<Row> {
    let hive = Installation::new()?;
    for (name, cases) in [("train", &data.train), ("test", &data.test), ("unrelated", &data.unrelated)] {
        hive.write_cases(&format!("{name}.jsonl"), cases)?;
    }
    let intents = BTreeSet::from_iter(data.train.iter().filter_map(|case| case.expected.as_deref()));
    hive.write(
        "intent/SKILL.md",
        "---\nname: intent\ndescription: Names an intent.\n---\nName the customer's intent.",
    )?;
    hive.write("intent/skill.toml", &format!("[output]\nlabels = {}", json!(intents)))?;
    hive.run(&["skill", "add", "intent"])?;
    hive.run(&["cases", "import", "intent", "train.jsonl"])?;
    let fit = hive.measure(&["distill", "intent", "--agreement", &agreement.to_string(), "--promote"])?;
    let on_test = hive.run(&["eval", "intent", "--cases", "test.jsonl"])?;
    let on_unrelated = hive.run(&["eval", "intent", "--cases", "unrelated.jsonl"])?;
    Ok(Row {
        fit,
        coverage: on_test["student"]["coverage"].as_f64().context("no student was promoted")?,
        accuracy: on_test["student"]["score"].as_f64().unwrap_or_default(),
        unrelated: on_unrelated["student"]["coverage"].as_f64().unwrap_or_default(),
    })
}

/// Its time leaves out the encoding.
async fn tracer(data: &Data, python: &Path) -> Result<Row> {
    let encoder = LocalEncoder::new("all-MiniLM-L6-v2", Default::default());
    let texts = |cases: &[Case]| Vec::from_iter(cases.iter().map(|case| case.input.text.clone()));
    let job = json!({
        "agreement": AGREEMENT,
        "rows": Vec::from_iter(data.train.iter().map(|case| (&case.input.text, &case.expected))),
        "vectors": encoder.encode(&texts(&data.train)).await?.vectors,
        "asked": encoder.encode(&[texts(&data.test), texts(&data.unrelated)].concat()).await?.vectors,
    });
    let Routed { answers, seconds, peak_mib } =
        run_python(python, include_str!("../../run_tracer.py"), &job)?;
    let (on_test, on_unrelated) = answers.split_at(data.test.len());
    let answered = |answers: &[Option<String>]| answers.iter().flatten().count() as f64;
    let right = on_test.iter().zip(&data.test).filter(|(answer, case)| **answer == case.expected).count();
    Ok(Row {
        fit: Usage { seconds, peak_mib },
        coverage: answered(on_test) / on_test.len() as f64,
        accuracy: right as f64 / answered(on_test),
        unrelated: answered(on_unrelated) / on_unrelated.len() as f64,
    })
}
