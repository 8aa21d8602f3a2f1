//! A model's `config.json` and `tokenizer_config.json`.

use std::f32::consts::TAU;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

#[derive(Clone, Deserialize)]
pub(crate) struct Config {
    pub(crate) hidden_size: usize,
    pub(crate) num_hidden_layers: usize,
    pub(crate) num_attention_heads: usize,
    num_key_value_heads: Option<usize>,
    head_dim: Option<usize>,
    pub(crate) vocab_size: usize,
    pub(crate) rms_norm_eps: f32,
    max_position_embeddings: usize,
    rope_theta: Option<f32>,
    #[serde(alias = "rope_parameters")]
    rope_scaling: Option<Rope>,
    #[serde(default)]
    pub(crate) tie_word_embeddings: bool,
    #[serde(default)]
    attention_bias: bool,
    #[serde(default)]
    mlp_bias: bool,
    eos_token_id: Option<OneOrMany>,
}

#[derive(Clone, Deserialize)]
#[serde(untagged)]
enum OneOrMany {
    One(u32),
    Many(Vec<u32>),
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
struct Rope {
    rope_type: String,
    rope_theta: Option<f32>,
    factor: f32,
    low_freq_factor: f32,
    high_freq_factor: f32,
    original_max_position_embeddings: f32,
}

/// The parts of `tokenizer_config.json` that shape a conversation.
#[derive(Deserialize)]
pub(crate) struct TokenizerConfig {
    pub(crate) chat_template: Option<String>,
    #[serde(default)]
    pub(crate) bos_token: Value,
    #[serde(default)]
    pub(crate) eos_token: Value,
}

pub(crate) fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let read = || Ok::<T, anyhow::Error>(serde_json::from_slice(&std::fs::read(path)?)?);
    read().with_context(|| format!("cannot read {}", path.display()))
}

impl Config {
    /// Longer prompts would take many minutes on a CPU, whatever the model allows.
    const MAX_CONTEXT: usize = 8192;

    pub(crate) fn read(path: &Path) -> Result<Self> {
        let json: Value = read_json(path)?;
        if json["model_type"] != "llama" {
            bail!("its architecture is {}; the built-in engine runs Llama models only", json["model_type"]);
        }
        let config: Self = serde_json::from_value(json).context("config.json is incomplete")?;
        ensure!(!config.attention_bias && !config.mlp_bias, "layers with a bias are not supported");
        let heads = config.num_attention_heads;
        let kv_heads = config.kv_heads();
        ensure!(
            heads > 0 && heads.is_multiple_of(kv_heads),
            "{heads} heads cannot share {kv_heads} key heads"
        );
        ensure!(config.num_hidden_layers > 0, "it has no layers");
        ensure!(config.head_dim().is_multiple_of(2), "a head must have an even number of dimensions");
        let rope = config.rope_scaling.as_ref().map_or("default", |rope| &rope.rope_type);
        ensure!(matches!(rope, "default" | "llama3"), "its kind of rope_scaling is not supported");
        Ok(config)
    }

    pub(crate) fn kv_heads(&self) -> usize {
        self.num_key_value_heads.unwrap_or(self.num_attention_heads)
    }

    pub(crate) fn head_dim(&self) -> usize {
        self.head_dim.unwrap_or(self.hidden_size / self.num_attention_heads)
    }

    pub(crate) fn context(&self) -> usize {
        self.max_position_embeddings.min(Self::MAX_CONTEXT)
    }

    pub(crate) fn end_tokens(&self) -> Vec<u32> {
        match self.eos_token_id.clone() {
            Some(OneOrMany::One(token)) => vec![token],
            Some(OneOrMany::Many(tokens)) => tokens,
            None => Vec::new(),
        }
    }

    /// Radians per position for each pair of a head's dimensions.
    pub(crate) fn rotary_frequencies(&self) -> Vec<f32> {
        let rope = self.rope_scaling.clone().unwrap_or_default();
        let theta = rope.rope_theta.or(self.rope_theta).unwrap_or(10_000.0);
        let dims = self.head_dim();
        let plain = (0..dims).step_by(2).map(|dim| theta.powf(-(dim as f32) / dims as f32));
        if rope.rope_type != "llama3" {
            return plain.collect();
        }
        // Llama 3 slows the long waves by `factor`, keeps the short ones, and blends those between.
        let stretched = plain.map(|frequency| {
            let turns = rope.original_max_position_embeddings * frequency / TAU;
            let kept = (turns - rope.low_freq_factor) / (rope.high_freq_factor - rope.low_freq_factor);
            let kept = kept.clamp(0.0, 1.0);
            frequency * (kept + (1.0 - kept) / rope.factor)
        });
        stretched.collect()
    }
}
