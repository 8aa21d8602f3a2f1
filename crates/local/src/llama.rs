//! The Llama architecture's forward pass. Activations are `[tokens, width]`, token by token.

use std::path::PathBuf;

use anyhow::{Result, ensure};

use crate::attention::Attention;
use crate::checkpoint::{Checkpoint, Matrix};
use crate::config::Config;
use crate::linear::Linear;
use crate::prefix::Slot;
use crate::rowwise::{add, rms_norm, swiglu};

pub(crate) struct Llama {
    config: Config,
    embedding: Matrix<'static>,
    layers: Vec<Layer>,
    norm: Vec<f32>,
    head: Linear,
}

/// Projections that read the same input are stacked into one matrix.
struct Layer {
    attention_norm: Vec<f32>,
    query_key_value: Linear,
    attention_out: Linear,
    mlp_norm: Vec<f32>,
    gate_up: Linear,
    down: Linear,
}

impl Llama {
    pub(crate) fn load(config: &Config, weights: &[PathBuf]) -> Result<Self> {
        let checkpoint = Checkpoint::open(weights)?;
        let width = config.hidden_size;
        let head = if config.tie_word_embeddings { "model.embed_tokens" } else { "lm_head" };
        let layers = (0..config.num_hidden_layers).map(|index| Layer::load(config, &checkpoint, index));
        Ok(Self {
            layers: layers.collect::<Result<_>>()?,
            embedding: checkpoint.matrix("model.embed_tokens", None, width)?.into_owned(),
            norm: checkpoint.vector("model.norm", width)?,
            head: Linear::stacked(&[checkpoint.matrix(head, None, width)?], width)?,
            config: config.clone(),
        })
    }

    /// Appends `tokens` to what `slot` has read, and returns the logits of the token after them.
    pub(crate) fn read(&self, tokens: &[u32], slot: &mut Slot) -> Result<Vec<f32>> {
        let known = |&token: &u32| (token as usize) < self.embedding.rows();
        ensure!(tokens.iter().all(known), "the tokenizer has tokens that the weights do not");
        let eps = self.config.rms_norm_eps;
        let attention = Attention::new(&self.config, slot.len(), tokens.len());
        let mut x: Vec<f32> = tokens.iter().flat_map(|&token| self.embedding.row(token as usize)).collect();
        for (index, layer) in self.layers.iter().enumerate() {
            let projected = layer.query_key_value.forward(&rms_norm(&x, &layer.attention_norm, eps));
            add(&mut x, &layer.attention_out.forward(&attention.attend(projected, slot, index)));
            if index + 1 == self.layers.len() {
                x.drain(..x.len() - self.config.hidden_size);
            }
            let gate_up = layer.gate_up.forward(&rms_norm(&x, &layer.mlp_norm, eps));
            add(&mut x, &layer.down.forward(&swiglu(&gate_up, layer.down.inputs())));
        }
        slot.commit(tokens);
        Ok(self.head.forward(&rms_norm(&x, &self.norm, eps)))
    }
}

impl Layer {
    fn load(config: &Config, checkpoint: &Checkpoint, index: usize) -> Result<Self> {
        let path = |name: &str| format!("model.layers.{index}.{name}");
        let matrix =
            |name: &str, rows: usize, columns: usize| checkpoint.matrix(&path(name), Some(rows), columns);
        let width = config.hidden_size;
        let queries = config.num_attention_heads.saturating_mul(config.head_dim());
        let keys = config.kv_heads().saturating_mul(config.head_dim());
        let query_key_value = [
            matrix("self_attn.q_proj", queries, width)?,
            matrix("self_attn.k_proj", keys, width)?,
            matrix("self_attn.v_proj", keys, width)?,
        ];
        let gate = checkpoint.matrix(&path("mlp.gate_proj"), None, width)?;
        let inner = gate.rows();
        Ok(Self {
            attention_norm: checkpoint.vector(&path("input_layernorm"), width)?,
            query_key_value: Linear::stacked(&query_key_value, width)?,
            attention_out: Linear::stacked(&[matrix("self_attn.o_proj", width, queries)?], queries)?,
            mlp_norm: checkpoint.vector(&path("post_attention_layernorm"), width)?,
            gate_up: Linear::stacked(&[gate, matrix("mlp.up_proj", inner, width)?], width)?,
            down: Linear::stacked(&[matrix("mlp.down_proj", width, inner)?], inner)?,
        })
    }
}
