//! BERT's forward pass. Activations are `[tokens, width]`, with the texts of a batch end to end and no padding.
//!
//! Every step works on one token or one text, in an order that depends on nothing else. So a text gives the same
//! bits in any batch and on any number of threads.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use rayon::prelude::*;

use super::attention::attend;
use super::files::BertConfig;
use crate::checkpoint::Checkpoint;
use crate::linear::Linear;
use crate::rowwise::{add, gelu, layer_norm};

const WORDS: &str = "embeddings.word_embeddings";
/// The most tokens that go through the feed-forward layers together, so that their activations stay in the cache.
const PART_TOKENS: usize = 64;

pub(super) struct Bert {
    width: usize,
    heads: usize,
    /// The table of words is most of a model and little of it is used, so it stays in its file.
    checkpoint: Checkpoint,
    /// Each with the embedding of the first token type added, since a text has no other.
    positions: Vec<Vec<f32>>,
    norm: Norm,
    layers: Vec<Layer>,
}

struct Layer {
    query_key_value: Linear,
    attention_out: Linear,
    attention_norm: Norm,
    up: Linear,
    down: Linear,
    output_norm: Norm,
}

struct Norm {
    gains: Vec<f32>,
    biases: Vec<f32>,
    eps: f32,
}

impl Bert {
    pub(super) fn load(config: &BertConfig, weights: &[PathBuf]) -> Result<Self> {
        let checkpoint = Checkpoint::open(weights)?;
        let width = config.hidden_size;
        checkpoint.matrix(WORDS, None, width)?;
        let first_type = checkpoint.matrix("embeddings.token_type_embeddings", None, width)?.row(0);
        let table = checkpoint.matrix(
            "embeddings.position_embeddings",
            Some(config.max_position_embeddings),
            width,
        )?;
        let mut positions: Vec<Vec<f32>> = (0..table.rows()).map(|position| table.row(position)).collect();
        positions.iter_mut().for_each(|position| add(position, &first_type));
        let layers = (0..config.num_hidden_layers).map(|index| Layer::load(config, &checkpoint, index));
        Ok(Self {
            width,
            heads: config.num_attention_heads,
            positions,
            norm: Norm::load(config, &checkpoint, "embeddings.LayerNorm")?,
            layers: layers.collect::<Result<_>>()?,
            // Mapped anew, so that the pages which the layers were read from are let go.
            checkpoint: Checkpoint::open(weights)?,
        })
    }

    pub(super) fn width(&self) -> usize {
        self.width
    }

    /// The last layer's state for each token of each text.
    pub(super) fn read(&self, texts: &[Vec<u32>]) -> Result<Vec<f32>> {
        let mut x = self.embed(texts)?;
        let tokens = x.len() / self.width;
        let part = tokens.div_ceil(tokens.div_ceil(PART_TOKENS)) * self.width;
        for layer in &self.layers {
            let projected = layer.query_key_value.forward(&x);
            let mut mixed = vec![0.0; x.len()];
            let mut start = 0;
            for text in texts {
                let end = start + text.len() * self.width;
                attend(&projected[3 * start..3 * end], self.width, self.heads, &mut mixed[start..end]);
                start = end;
            }
            x.par_chunks_mut(part).zip(mixed.par_chunks(part)).for_each(|(x, mixed)| layer.finish(x, mixed));
        }
        Ok(x)
    }

    fn embed(&self, texts: &[Vec<u32>]) -> Result<Vec<f32>> {
        let words = self.checkpoint.matrix(WORDS, None, self.width)?;
        let mut x = Vec::new();
        for (&token, position) in texts.iter().flat_map(|text| text.iter().zip(&self.positions)) {
            ensure!((token as usize) < words.rows(), "the tokenizer has tokens that the weights do not");
            let mut row = words.row(token as usize);
            add(&mut row, position);
            x.extend(row);
        }
        self.norm.apply(&mut x);
        Ok(x)
    }
}

impl Layer {
    fn load(config: &BertConfig, checkpoint: &Checkpoint, index: usize) -> Result<Self> {
        let path = |name: &str| format!("encoder.layer.{index}.{name}");
        let width = config.hidden_size;
        let inner = config.intermediate_size;
        let projections = ["attention.self.query", "attention.self.key", "attention.self.value"];
        Ok(Self {
            query_key_value: dense(checkpoint, &projections.map(path), width, width)?,
            attention_out: dense(checkpoint, &[path("attention.output.dense")], width, width)?,
            attention_norm: Norm::load(config, checkpoint, &path("attention.output.LayerNorm"))?,
            up: dense(checkpoint, &[path("intermediate.dense")], inner, width)?.with_activation(gelu),
            down: dense(checkpoint, &[path("output.dense")], width, inner)?,
            output_norm: Norm::load(config, checkpoint, &path("output.LayerNorm"))?,
        })
    }

    /// All that follows attention, whose result is `mixed`.
    fn finish(&self, x: &mut [f32], mixed: &[f32]) {
        add(x, &self.attention_out.forward(mixed));
        self.attention_norm.apply(x);
        let inner = self.up.forward(x);
        add(x, &self.down.forward(&inner));
        self.output_norm.apply(x);
    }
}

/// The layers in `names`, stacked. Each has `outputs` outputs.
fn dense(checkpoint: &Checkpoint, names: &[String], outputs: usize, inputs: usize) -> Result<Linear> {
    let parts: Vec<_> =
        names.iter().map(|name| checkpoint.matrix(name, Some(outputs), inputs)).collect::<Result<_>>()?;
    let biases: Vec<_> = names.iter().map(|name| checkpoint.bias(name, outputs)).collect::<Result<_>>()?;
    Ok(Linear::stacked(&parts, inputs)?.with_narrow_inputs().with_biases(&biases.concat()))
}

impl Norm {
    fn load(config: &BertConfig, checkpoint: &Checkpoint, name: &str) -> Result<Self> {
        Ok(Self {
            gains: checkpoint.vector(name, config.hidden_size)?,
            biases: checkpoint.bias(name, config.hidden_size)?,
            eps: config.layer_norm_eps,
        })
    }

    fn apply(&self, x: &mut [f32]) {
        x.chunks_mut(self.gains.len()).for_each(|row| layer_norm(row, &self.gains, &self.biases, self.eps));
    }
}
