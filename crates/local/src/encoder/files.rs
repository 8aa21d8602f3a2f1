//! The files that make up a sentence-transformers model, and the settings in them.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use indicatif::MultiProgress;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::config::read_json;
use crate::source::Source;

const SHORT_NAMES: [&str; 2] = ["all-MiniLM-L6-v2", "paraphrase-multilingual-MiniLM-L12-v2"];
const MODULES: &str = "modules.json";

pub(super) struct EncoderFiles {
    pub(super) config: BertConfig,
    pub(super) pooling: Pooling,
    /// With the tokens that open and close a text.
    pub(super) max_tokens: usize,
    pub(super) lower_case: bool,
    pub(super) tokenizer: PathBuf,
    pub(super) weights: Vec<PathBuf>,
}

#[derive(Deserialize)]
pub(super) struct BertConfig {
    pub(super) hidden_size: usize,
    pub(super) intermediate_size: usize,
    pub(super) num_hidden_layers: usize,
    pub(super) num_attention_heads: usize,
    pub(super) max_position_embeddings: usize,
    pub(super) layer_norm_eps: f32,
    hidden_act: String,
    position_embedding_type: Option<String>,
}

/// How the vectors of a text's tokens become one.
#[derive(Clone, Copy)]
pub(super) enum Pooling {
    Mean,
    /// The first token's.
    Cls,
}

#[derive(Deserialize)]
struct Module {
    path: String,
    #[serde(rename = "type")]
    class: String,
}

#[derive(Deserialize)]
struct SentenceConfig {
    max_seq_length: Option<usize>,
    #[serde(default)]
    do_lower_case: bool,
}

pub(super) async fn locate(name: &str, bars: &MultiProgress) -> Result<EncoderFiles> {
    let short = SHORT_NAMES.iter().find(|short| short.eq_ignore_ascii_case(name));
    let known = short.map(|short| format!("sentence-transformers/{short}"));
    let source = Source::named(name, known, &SHORT_NAMES.join(", "), bars)?;
    // The small files come first, so that an unusable model is refused before its weights are downloaded.
    let config = BertConfig::read(&source.require("config.json").await?)?;
    let pooling = pooling(&source).await?;
    let sentence: SentenceConfig = read_json(&source.require("sentence_bert_config.json").await?)?;
    let max_tokens = match sentence.max_seq_length {
        Some(limit) => limit,
        None => tokenizer_limit(&source).await?,
    };
    Ok(EncoderFiles {
        max_tokens: max_tokens.min(config.max_position_embeddings),
        config,
        pooling,
        lower_case: sentence.do_lower_case,
        tokenizer: source.require("tokenizer.json").await?,
        weights: source.weights().await?,
    })
}

impl BertConfig {
    fn read(path: &Path) -> Result<Self> {
        let json: Value = read_json(path)?;
        if json["model_type"] != "bert" {
            bail!("its architecture is {}; the built-in encoder runs BERT models only", json["model_type"]);
        }
        let config: Self = serde_json::from_value(json).context("config.json is incomplete")?;
        ensure!(
            config.hidden_act == "gelu",
            "its activation is {}, and only gelu is supported",
            config.hidden_act
        );
        let positions = config.position_embedding_type.as_deref().unwrap_or("absolute");
        ensure!(
            positions == "absolute",
            "its positions are {positions}, and only absolute ones are supported"
        );
        let heads = config.num_attention_heads;
        let width = config.hidden_size;
        ensure!(heads > 0 && width.is_multiple_of(heads), "{heads} heads cannot share a width of {width}");
        Ok(config)
    }
}

async fn pooling(source: &Source) -> Result<Pooling> {
    let modules = source.find(MODULES).await?;
    let modules =
        modules.with_context(|| format!("it has no {MODULES}; choose a sentence-transformers model"))?;
    let modules: Vec<Module> = read_json(&modules)?;
    let classes: Vec<&str> = modules.iter().filter_map(|module| module.class.rsplit('.').next()).collect();
    ensure!(
        matches!(classes[..], ["Transformer", "Pooling"] | ["Transformer", "Pooling", "Normalize"]),
        "its modules are {classes:?}, and only Transformer, Pooling and Normalize are supported, in that order"
    );
    let file = format!("{}/config.json", modules[1].path);
    let settings: Map<String, Value> = read_json(&source.require_listed(&file, MODULES).await?)?;
    // A mode is either named or has a flag of its own.
    let flags = settings
        .iter()
        .filter(|(_, set)| **set == true)
        .filter_map(|(flag, _)| flag.strip_prefix("pooling_mode_"));
    let modes: Vec<&str> =
        settings.get("pooling_mode").and_then(Value::as_str).into_iter().chain(flags).collect();
    match modes[..] {
        ["mean" | "mean_tokens"] => Ok(Pooling::Mean),
        ["cls" | "cls_token"] => Ok(Pooling::Cls),
        _ => bail!("its pooling is {modes:?}, and only the mean or the CLS token is supported"),
    }
}

async fn tokenizer_limit(source: &Source) -> Result<usize> {
    let settings: Value = read_json(&source.require("tokenizer_config.json").await?)?;
    // No limit is written as 10³⁰, which the cast makes the largest `usize`.
    Ok(settings["model_max_length"].as_f64().map_or(usize::MAX, |limit| limit as usize))
}
