//! The built-in sentence encoder beside ONNX Runtime, on the same cores: how close its vectors are, and how fast.
//!
//! The texts are PolyAI's Banking77 (Casanueva et al. 2020, CC BY 4.0).

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, Result};
use clap::Parser;
use hivewright_bench::{read_cases, run_python};
use hivewright_local::LocalEncoder;
use hivewright_model::Encoder;
use serde::Deserialize;
use serde_json::json;

const REPOSITORY: &str = "sentence-transformers/all-MiniLM-L6-v2";
const MAX_TOKENS: usize = 256;
const ONNX_REPOSITORY: &str = "Xenova/all-MiniLM-L6-v2";
/// The first is the reference for every cosine.
const PEERS: [(&str, &str); 2] =
    [("ONNX Runtime, 32 bits", "onnx/model.onnx"), ("ONNX Runtime, 8 bits", "onnx/model_quantized.onnx")];
/// Messages that are joined into one long text, which then fills the model's limit.
const JOINED: usize = 40;

#[derive(Parser)]
struct Arguments {
    /// The folder with test.csv
    data: PathBuf,
    /// A Python that has bench/onnx-requirements.txt installed
    #[arg(long, default_value = "python3")]
    python: PathBuf,
    /// How often each side is measured, in turn with the others
    #[arg(long, default_value = "3")]
    rounds: NonZeroUsize,
    /// The size of ONNX Runtime's batches, in tokens
    #[arg(long, default_value_t = 512)]
    batch_tokens: usize,
}

/// One side's turn at some texts. Its times include tokenising and pooling.
#[derive(Deserialize)]
struct Run {
    vectors: Vec<Vec<f32>>,
    bulk_seconds: f64,
    single_seconds: Vec<f64>,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let arguments = Arguments::parse();
    let cases = read_cases(&arguments.data.join("test.csv"), &["text"], Some("category"))?;
    let short = Vec::from_iter(cases.into_iter().map(|case| case.input.text));
    let long: Vec<String> = short.chunks(JOINED).map(|messages| messages.join(" ")).collect();
    let encoder = LocalEncoder::new(REPOSITORY, Default::default());
    println!("| texts | encoder | least cosine | mean cosine | texts a second | one text, ms |");
    println!("{}|", "|---".repeat(6));
    for (kind, texts) in [("short", short), ("long", long)] {
        let mut ours = Vec::new();
        let mut theirs = PEERS.map(|_| Vec::new());
        for _ in 0..arguments.rounds.get() {
            ours.push(run_ours(&encoder, &texts).await?);
            for ((_, file), runs) in PEERS.iter().zip(&mut theirs) {
                runs.extend(run_onnx(&arguments, file, &texts)?);
            }
        }
        let reference = theirs[0].first().context("there is no reference to compare with")?;
        let peers = PEERS.iter().map(|&(name, _)| name).zip(&theirs);
        for (name, runs) in
            [("Hivewright", &ours)].into_iter().chain(peers).filter(|(_, runs)| !runs.is_empty())
        {
            println!("| {} {kind} | {name} | {} |", texts.len(), figures(runs, reference));
        }
    }
    Ok(())
}

fn warm_up(texts: &[String]) -> &[String] {
    &texts[..texts.len().div_ceil(20)]
}

/// Those that are also encoded one at a time.
fn singles(texts: &[String]) -> Vec<String> {
    texts.iter().step_by(4).cloned().collect()
}

async fn run_ours(encoder: &LocalEncoder, texts: &[String]) -> Result<Run> {
    encoder.encode(warm_up(texts)).await?;
    let started = Instant::now();
    let vectors = encoder.encode(texts).await?.vectors;
    let bulk_seconds = started.elapsed().as_secs_f64();
    let mut single_seconds = Vec::new();
    for text in singles(texts) {
        let started = Instant::now();
        encoder.encode(&[text]).await?;
        single_seconds.push(started.elapsed().as_secs_f64());
    }
    Ok(Run { vectors, bulk_seconds, single_seconds })
}

/// `None` if the file cannot be downloaded.
fn run_onnx(arguments: &Arguments, file: &str, texts: &[String]) -> Result<Option<Run>> {
    let job = json!({
        "repository": REPOSITORY,
        "max_tokens": MAX_TOKENS,
        "onnx_repository": ONNX_REPOSITORY,
        "file": file,
        "threads": std::thread::available_parallelism()?,
        "batch_tokens": arguments.batch_tokens,
        "warm_up": warm_up(texts),
        "texts": texts,
        "singles": singles(texts),
    });
    run_python(&arguments.python, include_str!("../../run_onnx.py"), &job)
}

/// The cells of one side's row. Times are medians over all rounds.
fn figures(runs: &[Run], reference: &Run) -> String {
    let cosines: Vec<f64> = (runs[0].vectors.iter().zip(&reference.vectors))
        .map(|(ours, theirs)| ours.iter().zip(theirs).map(|(&a, &b)| f64::from(a) * f64::from(b)).sum())
        .collect();
    let least = cosines.iter().copied().fold(f64::INFINITY, f64::min);
    let mean = cosines.iter().sum::<f64>() / cosines.len() as f64;
    let rate = cosines.len() as f64 / median(runs.iter().map(|run| run.bulk_seconds).collect());
    let single = median(runs.iter().flat_map(|run| run.single_seconds.clone()).collect());
    format!("{least:.5} | {mean:.5} | {rate:.1} | {:.2}", single * 1e3)
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}
