//! `doctor`.

use std::collections::BTreeMap;

use clap::Args;
use hivewright_core::budget::Limit;
use hivewright_core::text::word;
use hivewright_model::{ModelName, Provider};
use serde::Serialize;
use serde_json::json;

use super::audit;
use super::context::Context;
use super::output::{Output, Result};
use super::terminal::table;
use super::usage::OWN_MODEL;

#[derive(Args)]
pub(super) struct Arguments {
    /// Also send each model one short request, which a paid one charges for
    #[arg(long)]
    call: bool,
}

#[derive(Serialize)]
struct Check {
    name: String,
    ok: bool,
    detail: String,
}

impl Check {
    fn new(name: impl Into<String>, result: std::result::Result<String, String>) -> Self {
        Self { name: name.into(), ok: result.is_ok(), detail: result.unwrap_or_else(|problem| problem) }
    }
}

impl Arguments {
    pub(super) async fn run(self, context: &Context) -> Result<Output> {
        let Context { config, store, .. } = context;
        let file = config
            .file
            .as_ref()
            .map_or("no hivewright.toml; defaults apply".to_owned(), |path| path.display().to_string());
        let database = if config.database_url.is_some() {
            "PostgreSQL".to_owned()
        } else {
            format!("SQLite in {}", config.home.display())
        };
        let chain = audit::verified(&store.verify_audit().await?);
        let today = store.spent(&hivewright_colony::today()).await?;
        let limit = config.budgets.day;
        let spent = format!(
            "{} calls, {} tokens and {} of {}",
            today.calls,
            today.tokens,
            today.usd,
            describe_limit(limit)
        );
        let sandbox = config.toolbox()?.sandbox().await;
        let mut checks = vec![
            Check::new("settings", Ok(file)),
            Check::new("store", Ok(database)),
            Check::new("audit log", chain.failure.map_or(Ok(chain.text), Err)),
            Check::new(
                "sandbox",
                sandbox.map(|sandbox| sandbox.describe()).map_err(|error| error.to_string()),
            ),
            Check::new("spent today", Ok(spent)),
        ];
        let mut roles: BTreeMap<&ModelName, Vec<String>> = BTreeMap::new();
        for (role, model) in &config.models {
            roles.entry(model).or_default().push(word(role));
        }
        for (model, roles) in roles {
            let result = self.try_model(context, model).await.map_err(|error| error.to_string());
            checks.push(Check::new(
                model.to_string(),
                result.map(|state| format!("{}: {state}", roles.join(", "))),
            ));
        }
        let failure = checks.iter().find(|check| !check.ok).map(|check| check.detail.clone());
        let row = |check: &Check| {
            [if check.ok { "ok" } else { "FAILED" }.to_owned(), check.name.clone(), check.detail.clone()]
        };
        let mut text = table(["", "check", "found"], checks.iter().map(row), "");
        if config.models.values().all(|model| model.provider == Provider::Local) {
            text += &format!(
                "\n\nThe built-in model does everything; a key alone selects no other.\n{OWN_MODEL}"
            );
        }
        Ok(Output::new(json!({ "ok": failure.is_none(), "checks": checks }), text).failing(failure))
    }

    async fn try_model(&self, context: &Context, model: &ModelName) -> Result<String> {
        let model_config = context.config.connect(model, context.terminal.bars())?;
        if !self.call {
            return Ok("set up; --call tries it".to_owned());
        }
        let reply =
            hivewright_colony::ping(&context.store, context.config.budgets.day, &model_config).await?;
        Ok(format!("answered in {} ms", reply.latency_ms))
    }
}

fn describe_limit(limit: Limit) -> String {
    let calls = limit.calls.map(|calls| format!("{calls} calls"));
    let tokens = limit.tokens.map(|tokens| format!("{tokens} tokens"));
    [calls, tokens, limit.usd.map(|usd| usd.to_string())].into_iter().flatten().collect::<Vec<_>>().join(", ")
}
