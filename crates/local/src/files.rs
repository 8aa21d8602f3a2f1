//! The files that make up a language model.

use std::path::PathBuf;

use anyhow::{Context, Result};
use indicatif::MultiProgress;

use crate::config::{Config, TokenizerConfig, read_json};
use crate::source::Source;

pub(crate) struct ModelFiles {
    pub(crate) config: Config,
    pub(crate) tokenizer: PathBuf,
    pub(crate) tokenizer_config: TokenizerConfig,
    pub(crate) weights: Vec<PathBuf>,
}

/// The repository of the SmolLM2 size that a local model's `name` gives, if it gives one.
pub(crate) fn smollm2_repository(name: &str) -> Option<String> {
    let name = name.to_uppercase();
    let size = name.trim_start_matches("SMOLLM2-").trim_end_matches("-INSTRUCT");
    matches!(size, "135M" | "360M" | "1.7B").then(|| format!("HuggingFaceTB/SmolLM2-{size}-Instruct"))
}

pub(crate) async fn locate(name: &str, bars: &MultiProgress) -> Result<ModelFiles> {
    let source = Source::named(name, smollm2_repository(name), "360M, 1.7B", bars)?;
    // The small files come first, so that an unusable model is refused before its weights are downloaded.
    let config = Config::read(&source.require("config.json").await?)?;
    let mut tokenizer_config: TokenizerConfig = read_json(&source.require("tokenizer_config.json").await?)?;
    if tokenizer_config.chat_template.is_none() {
        let template = source.find("chat_template.jinja").await?;
        let template =
            template.context("the model has no chat template; choose an instruction-tuned model")?;
        tokenizer_config.chat_template = Some(std::fs::read_to_string(template)?);
    }
    let tokenizer = source.require("tokenizer.json").await?;
    Ok(ModelFiles { config, tokenizer, tokenizer_config, weights: source.weights().await? })
}
