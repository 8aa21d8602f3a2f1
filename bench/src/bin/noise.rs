//! How often twenty rounds of the real `evolve` validate anything, on a scripted model whose answers are right by
//! chance alone. Its reflections propose new changes every round, so the search never runs out of things to try.

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use clap::Parser;
use hivewright_colony::evolution::OnPass;
use hivewright_colony::{Colony, ModelConfig, Models, Toolbox};
use hivewright_core::Digest;
use hivewright_core::case::Case;
use hivewright_core::chat::{Reply, Request, Usage};
use hivewright_core::gate::Verdict;
use hivewright_core::skill::Skill;
use hivewright_model::{Client, ClientOptions, Model, ModelError, Price};
use hivewright_store::{Actor, Store};
use serde_json::json;

const ROUNDS: usize = 20;
const CASES: usize = 400;
const BASELINE: f64 = 0.6;

#[derive(Parser)]
struct Arguments {
    #[arg(long, default_value_t = 100)]
    runs: u64,
}

/// Luck is a hash of the seed and the request, so a run does not depend on the order of its calls.
struct Chance {
    seed: u64,
    reflects: bool,
}

#[async_trait]
impl Model for Chance {
    async fn complete(&self, request: &Request) -> Result<Reply, ModelError> {
        let luck = Digest::of(format!("{}{}", self.seed, json!(request)));
        let mut rng = fastrand::Rng::with_seed(u64::from_str_radix(luck.short(), 16).unwrap_or_default());
        let text = if self.reflects {
            let edit = format!("Rule {}.", rng.u32(..));
            let lesson = format!("Lesson {}.", rng.u32(..));
            let edits = json!([{ "find": "", "replace": edit }]);
            let lessons = json!([{ "kind": "approach", "text": lesson }]);
            json!({ "explanation": "", "root_cause": "faulty_reasoning", "confidence_percent": 50, "edits": edits, "lessons": lessons }).to_string()
        } else {
            if rng.f64() < BASELINE { "right" } else { "wrong" }.to_owned()
        };
        let usage = Usage { input_tokens: rng.u64(50..150), output_tokens: 1, ..Usage::default() };
        Ok(Reply { text, usage, latency_ms: rng.u64(200..1200), ..Reply::default() })
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let runs = Arguments::parse().runs;
    let mut lucky = 0;
    let mut finalists = 0;
    let mut claimed = 0.0;
    for seed in 0..runs {
        let folder = tempfile::tempdir()?;
        let colony = colony(folder.path(), seed).await?;
        for _ in 0..ROUNDS {
            let report = colony.evolution().round("noise", OnPass::Report).await?.report;
            if let Some(rationale) = &report.rationale {
                let live = rationale.tried.iter().find(|tried| tried.changes.is_empty());
                claimed += rationale.tried[0].search_score - live.map_or(BASELINE, |live| live.search_score);
                finalists += 1;
            }
            if report.verdict == Some(Verdict::Passed) {
                lucky += 1;
                break;
            }
        }
        eprintln!("{lucky} of {} runs", seed + 1);
    }
    println!("Something was validated in {lucky} of {runs} runs of {ROUNDS} rounds.");
    println!(
        "{finalists} finalists met the gate, {:+.1} points ahead on search cases on average.",
        100.0 * claimed / f64::from(finalists)
    );
    Ok(())
}

async fn colony(folder: &Path, seed: u64) -> Result<Colony> {
    let store = Store::sqlite(&folder.join("state.db")).await?;
    let person = Actor::Person("benchmark".into());
    store
        .add_skill(
            &Skill { name: "noise".into(), instructions: "Answer.".into(), ..Skill::default() },
            &[],
            &person,
        )
        .await?;
    let cases =
        (0..CASES).map(|n| Case::new(&n.to_string(), Some("right"))).collect::<Result<Vec<_>, _>>()?;
    store.import_cases("noise", &cases, &person, "generated").await?;
    let model_config = |reflects| -> Result<ModelConfig> {
        let options = ClientOptions { price: Price::default(), concurrency: 1, retries: 0 };
        let client =
            Client::new("openai-compatible/chance".parse()?, Arc::new(Chance { seed, reflects }), options);
        Ok(ModelConfig {
            client: Arc::new(client),
            max_output_tokens: 100,
            context_tokens: 8000,
            tool_calls: Default::default(),
            is_priced: true,
            media: Default::default(),
        })
    };
    let toolbox = Toolbox::new(folder.join("work"), Default::default(), Default::default());
    Ok(Colony::new(store, Models { worm: model_config(true)?, ..Models::all(model_config(false)?) }, toolbox))
}
