//! Causal attention with rotary positions, in which groups of query heads share their keys and values.

use rayon::prelude::*;

use crate::config::Config;
use crate::prefix::{Head, Slot};
use crate::product::{Order, product};
use crate::rowwise::softmax;

/// From this many tokens on, one query head is enough work for a thread.
const MANY_TOKENS: usize = 16;

/// Attention for the tokens that are read in one pass, in any layer.
pub(crate) struct Attention {
    heads: usize,
    kv_heads: usize,
    dims: usize,
    /// For each token, the sine and cosine of each pair of a head's dimensions.
    rotations: Vec<Vec<(f32, f32)>>,
}

impl Attention {
    pub(crate) fn new(config: &Config, start: usize, tokens: usize) -> Self {
        let frequencies = config.rotary_frequencies();
        let rotation = |position: usize| {
            frequencies.iter().map(|frequency| (position as f32 * frequency).sin_cos()).collect()
        };
        Self {
            heads: config.num_attention_heads,
            kv_heads: config.kv_heads(),
            dims: config.head_dim(),
            rotations: (start..start + tokens).map(rotation).collect(),
        }
    }

    /// Maps `[tokens, queries then keys then values]` to `[tokens, heads × dims]`, and adds the keys and values to
    /// `slot`.
    pub(crate) fn attend(&self, mut projected: Vec<f32>, slot: &mut Slot, layer: usize) -> Vec<f32> {
        let Self { heads, kv_heads, dims, .. } = *self;
        let tokens = self.rotations.len();
        let width = (heads + 2 * kv_heads) * dims;
        for (token, rotation) in projected.chunks_mut(width).zip(&self.rotations) {
            token.chunks_mut(dims).take(heads + kv_heads).for_each(|head| rotate(head, rotation));
        }
        let head = |index: usize| projected.chunks(width).map(move |token| &token[index * dims..][..dims]);
        let memory = slot.layer(layer, tokens);
        for (index, memory) in memory.iter_mut().enumerate() {
            head(heads + index).for_each(|key| memory.keys.extend(key));
            head(heads + kv_heads + index).for_each(|value| memory.values.extend(value));
        }

        let queries = (0..heads).flat_map(head).collect::<Vec<_>>().concat();
        let group = heads / kv_heads;
        // Heads that share keys are treated as more tokens of one head, so that the keys are fetched once.
        let together = if tokens < MANY_TOKENS { group } else { 1 };
        let mixed: Vec<Vec<f32>> = (queries.par_chunks(together * tokens * dims).enumerate())
            .map(|(index, queries)| self.mix(queries, &memory[index * together / group]))
            .collect();
        let by_head: Vec<&[f32]> = mixed.iter().flat_map(|mixed| mixed.chunks(dims)).collect();
        let by_token = (0..tokens).flat_map(|token| by_head[token..].iter().step_by(tokens).copied());
        by_token.collect::<Vec<_>>().concat()
    }

    /// The rows of `queries` run through the new tokens, once for each head.
    fn mix(&self, queries: &[f32], memory: &Head) -> Vec<f32> {
        let tokens = self.rotations.len();
        let length = memory.keys.len() / self.dims;
        let scale = (self.dims as f32).sqrt().recip();
        let mut weights = product(queries, &memory.keys, self.dims, Order::ByColumn);
        for (index, weights) in weights.chunks_mut(length).enumerate() {
            let (seen, later) = weights.split_at_mut(length - tokens + index % tokens + 1);
            softmax(seen, scale);
            later.fill(0.0);
        }
        product(&weights, &memory.values, length, Order::ByRow)
    }
}

/// Each dimension in the first half of a head is paired with the same one in the second.
fn rotate(head: &mut [f32], rotation: &[(f32, f32)]) {
    let (first, second) = head.split_at_mut(rotation.len());
    for ((x, y), (sin, cos)) in first.iter_mut().zip(second).zip(rotation) {
        let turned = *x * cos - *y * sin;
        *y = *x * sin + *y * cos;
        *x = turned;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const HEADS: usize = 4;
    const KV_HEADS: usize = 2;
    const DIMS: usize = 8;
    const WIDTH: usize = (HEADS + 2 * KV_HEADS) * DIMS;

    /// One head's output for one token, straight from the definition.
    fn exact(projected: &[f32], token: usize, head: usize) -> Vec<f32> {
        let part = |token: usize, head: usize| &projected[token * WIDTH + head * DIMS..][..DIMS];
        let rotated = |token: usize, head: usize, dim: usize| {
            let pair = dim % (DIMS / 2);
            let angle = token as f32 / 10_000_f32.powf(2.0 * pair as f32 / DIMS as f32);
            let part = part(token, head);
            let partner = if dim == pair { -part[dim + DIMS / 2] } else { part[pair] };
            part[dim] * angle.cos() + partner * angle.sin()
        };
        let key_head = HEADS + head / (HEADS / KV_HEADS);
        let score = |other| {
            (0..DIMS).map(|dim| rotated(token, head, dim) * rotated(other, key_head, dim)).sum::<f32>()
        };
        let weights: Vec<f32> =
            (0..=token).map(|other| (score(other) / (DIMS as f32).sqrt()).exp()).collect();
        let mixed = |dim: usize| {
            (0..=token).map(|other| weights[other] * part(other, key_head + KV_HEADS)[dim]).sum::<f32>()
        };
        (0..DIMS).map(|dim| mixed(dim) / weights.iter().sum::<f32>()).collect()
    }

    #[test]
    fn passes_of_any_size_agree_with_the_definition() {
        let config = serde_json::json!({
            "hidden_size": HEADS * DIMS, "num_attention_heads": HEADS, "num_key_value_heads": KV_HEADS,
            "num_hidden_layers": 1, "vocab_size": 1, "rms_norm_eps": 0, "max_position_embeddings": 64,
        });
        let config: Config = serde_json::from_value(config).unwrap();
        let mut rng = fastrand::Rng::with_seed(7);
        let projected: Vec<f32> = (0..64 * WIDTH).map(|_| 4.0 * rng.f32() - 2.0).collect();
        let mut slot = Slot::new(&config);
        for tokens in [1, 3, MANY_TOKENS + 1, 1, MANY_TOKENS - 1] {
            let start = slot.len();
            let new = projected[start * WIDTH..][..tokens * WIDTH].to_vec();
            let found = Attention::new(&config, start, tokens).attend(new, &mut slot, 0);
            slot.commit(&vec![0; tokens]);
            let exact: Vec<f32> = (0..tokens * HEADS)
                .flat_map(|row| exact(&projected, start + row / HEADS, row % HEADS))
                .collect();
            assert_eq!(found.len(), exact.len());
            assert!(found.iter().zip(exact).all(|(a, b)| (a - b).abs() < 1e-4), "{tokens} after {start}");
        }
    }
}
