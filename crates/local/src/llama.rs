//! The Llama architecture's forward pass.

use std::path::PathBuf;

use candle_core::safetensors::MmapedSafetensors;
use candle_core::{DType, Device, Result, Tensor};
use candle_nn::ops::rms_norm;
use candle_nn::rotary_emb::rope_thd;

use crate::config::Config;
use crate::fused::{causal_softmax, swiglu};
use crate::linear::Linear;
use crate::prefix::Slot;

pub(crate) struct Llama {
    config: Config,
    embedding: Tensor,
    layers: Vec<Layer>,
    norm: Tensor,
    head: Linear,
    frequencies: Tensor,
}

/// Projections that read the same input are stacked into one matrix.
struct Layer {
    attention_norm: Tensor,
    query_key_value: Linear,
    attention_out: Linear,
    mlp_norm: Tensor,
    gate_up: Linear,
    down: Linear,
}

/// What every layer needs to know about where the new tokens stand.
struct Positions {
    cos: Tensor,
    sin: Tensor,
}

impl Llama {
    pub(crate) fn load(config: &Config, weights: &[PathBuf]) -> Result<Self> {
        #[expect(
            unsafe_code,
            reason = "the files are mapped only while they are read, and nothing here writes them"
        )]
        let files = unsafe { MmapedSafetensors::multi(weights)? };
        let tensor = |name: &str| files.load(&format!("{name}.weight"), &Device::Cpu);
        let norm = |name: &str| tensor(name)?.to_dtype(DType::F32);
        let layer = |index: usize| {
            let path = |name: &str| format!("model.layers.{index}.{name}");
            let stacked = |names: &[&str]| {
                let parts = names.iter().map(|name| tensor(&path(name))).collect::<Result<Vec<_>>>()?;
                Linear::new(&Tensor::cat(&parts, 0)?)
            };
            Ok(Layer {
                attention_norm: norm(&path("input_layernorm"))?,
                query_key_value: stacked(&["self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"])?,
                attention_out: stacked(&["self_attn.o_proj"])?,
                mlp_norm: norm(&path("post_attention_layernorm"))?,
                gate_up: stacked(&["mlp.gate_proj", "mlp.up_proj"])?,
                down: stacked(&["mlp.down_proj"])?,
            })
        };
        let embedding = tensor("model.embed_tokens")?;
        Ok(Self {
            layers: (0..config.num_hidden_layers).map(layer).collect::<Result<_>>()?,
            norm: norm("model.norm")?,
            head: Linear::new(&if config.tie_word_embeddings {
                embedding.clone()
            } else {
                tensor("lm_head")?
            })?,
            frequencies: Tensor::new(config.rotary_frequencies(), &Device::Cpu)?.unsqueeze(0)?,
            embedding,
            config: config.clone(),
        })
    }

    /// Appends `tokens` to what `slot` has read, and returns the logits of the token after them.
    pub(crate) fn read(&self, tokens: &[u32], slot: &mut Slot) -> Result<Vec<f32>> {
        let eps = self.config.rms_norm_eps;
        let positions = self.positions(slot.len(), tokens.len())?;
        let mut x = self.embedding.embedding(&Tensor::new(tokens, &Device::Cpu)?)?.to_dtype(DType::F32)?;
        for (index, layer) in self.layers.iter().enumerate() {
            let projected = layer.query_key_value.forward(&rms_norm(&x, &layer.attention_norm, eps)?)?;
            x = (x + layer.attention_out.forward(&self.attend(&projected, &positions, slot, index)?)?)?;
            if index + 1 == self.layers.len() {
                x = x.narrow(0, tokens.len() - 1, 1)?;
            }
            let gate_up = layer.gate_up.forward(&rms_norm(&x, &layer.mlp_norm, eps)?)?;
            x = (x + layer.down.forward(&swiglu(&gate_up)?)?)?;
        }
        slot.commit(tokens);
        self.head.forward(&rms_norm(&x, &self.norm, eps)?)?.flatten_all()?.to_vec1()
    }

    fn positions(&self, start: usize, count: usize) -> Result<Positions> {
        let end = start + count;
        let angles = Tensor::arange(start as f32, end as f32, &Device::Cpu)?
            .unsqueeze(1)?
            .matmul(&self.frequencies)?;
        Ok(Positions { cos: angles.cos()?, sin: angles.sin()? })
    }

    fn attend(
        &self,
        projected: &Tensor,
        positions: &Positions,
        slot: &mut Slot,
        layer: usize,
    ) -> Result<Tensor> {
        let heads = self.config.num_attention_heads;
        let kv_heads = self.config.kv_heads();
        let dims = self.config.head_dim();
        let tokens = projected.dim(0)?;
        let projected = projected.reshape((1, tokens, heads + 2 * kv_heads, dims))?;
        let rotated = projected.narrow(2, 0, heads + kv_heads)?.contiguous()?;
        let rotated = rope_thd(&rotated, &positions.cos, &positions.sin)?;
        let by_head = |all: &Tensor, first, count| {
            all.narrow(2, first, count)?.squeeze(0)?.transpose(0, 1)?.contiguous()
        };
        let (keys, values) = slot.extend(
            layer,
            &by_head(&rotated, heads, kv_heads)?,
            &by_head(&projected, heads + kv_heads, kv_heads)?,
        )?;
        // Heads that share keys are treated as more tokens of one head, so that keys are never copied.
        let queries = by_head(&rotated, 0, heads)?.reshape((kv_heads, (), dims))?;
        let weights = causal_softmax(&queries.matmul(&keys.t()?)?, tokens, (dims as f32).sqrt().recip())?;
        let mixed = weights.matmul(&values)?;
        mixed.reshape((heads, tokens, dims))?.transpose(0, 1)?.reshape((tokens, heads * dims))
    }
}
