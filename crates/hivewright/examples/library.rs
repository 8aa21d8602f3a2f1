//! Registers a tool and an analyser, runs tasks, gives feedback, and evolves the skill.
//!
//! Run it with `cargo run --release --example library`. It uses the model that `HIVEWRIGHT_MODEL` names.

use hivewright::{Analyser, Effect, Hive, Request, Review, Tool, ToolError, ToolSpec, Workspace};
use serde_json::{Value, json};

const STOCK: [(&str, u32); 6] =
    [("lamp", 12), ("desk", 3), ("chair", 40), ("shelf", 7), ("rug", 25), ("mirror", 9)];

struct Stock;

impl Tool for Stock {
    fn spec(&self) -> ToolSpec {
        let parameters =
            json!({ "type": "object", "properties": { "item": { "type": "string" } }, "required": ["item"] });
        ToolSpec::new("stock", "How many of an item are in stock.", parameters)
    }

    fn effect(&self) -> Effect {
        Effect::OutsideRead
    }

    async fn call(&self, _: &Workspace<'_>, arguments: Value) -> Result<String, ToolError> {
        let wanted = arguments["item"].as_str().unwrap_or_default();
        let found = STOCK.iter().find(|(item, _)| wanted.starts_with(item));
        found
            .map(|(_, count)| count.to_string())
            .ok_or_else(|| ToolError::new(format!("there is no item {wanted:?}")))
    }
}

struct DigitsOnly;

impl Analyser for DigitsOnly {
    fn review(&self, result: &Review<'_>) -> Vec<String> {
        let is_bare = result.output().trim().parse::<u32>().is_ok();
        if is_bare { Vec::new() } else { vec!["The answer must be a bare number.".into()] }
    }
}

#[tokio::main]
async fn main() -> Result<(), hivewright::Error> {
    hivewright::sandbox_entry();
    let hive = Hive::open().await?.with_tool(Stock).with_analyser(DigitsOnly);
    hive.add_skill(concat!(env!("CARGO_MANIFEST_DIR"), "/examples/stock-clerk")).await?;

    for (item, count) in STOCK {
        let task = hive
            .run(Request::new(format!("How many of the {item} do we have?")).skill("stock-clerk"))
            .await?;
        println!("{item}: {} {:?}", task.error().unwrap_or(task.output()), task.findings());
        let right = count.to_string();
        hive.feedback(task.id(), f64::from(task.output().trim() == right), Some(&right)).await?;
    }

    // Six cases can prove nothing, so expect the summary to say how many more it would take.
    let evolution = hive.evolve("stock-clerk").await?;
    println!("{}", evolution.summary());
    if evolution.passed() {
        println!("Version {} is live.", hive.promote(&evolution).await?);
    }
    Ok(())
}
