//! Keeps the keys and values of recent prompts, so that a shared beginning is read only once.

use std::collections::VecDeque;

use candle_core::{DType, Device, Result, Tensor};

use crate::config::Config;

/// Enough for both arms of a replay, a judge and Worm to take turns.
const MAX_SLOTS: usize = 6;
const MAX_BYTES: usize = 1 << 30;
/// A slot grows by this many tokens at a time.
const GROWTH: usize = 256;

/// One sequence of tokens that the model has read.
pub(crate) struct Slot {
    tokens: Vec<u32>,
    /// Each layer's keys, then its values, as `[heads, capacity, dimensions]`.
    buffers: Vec<Tensor>,
}

impl Slot {
    pub(crate) fn new(config: &Config) -> Result<Self> {
        let empty = Tensor::zeros((config.kv_heads(), 0, config.head_dim()), DType::F32, &Device::Cpu)?;
        Ok(Self { tokens: Vec::new(), buffers: vec![empty; 2 * config.num_hidden_layers] })
    }

    pub(crate) fn len(&self) -> usize {
        self.tokens.len()
    }

    /// Writes one layer's keys and values for new tokens, and returns them for all tokens so far.
    pub(crate) fn extend(
        &mut self,
        layer: usize,
        keys: &Tensor,
        values: &Tensor,
    ) -> Result<(Tensor, Tensor)> {
        Ok((self.write(2 * layer, keys)?, self.write(2 * layer + 1, values)?))
    }

    /// Marks `tokens` as read, once every layer is written.
    pub(crate) fn commit(&mut self, tokens: &[u32]) {
        self.tokens.extend(tokens);
    }

    fn write(&mut self, buffer: usize, new: &Tensor) -> Result<Tensor> {
        let start = self.tokens.len();
        let buffer = &mut self.buffers[buffer];
        let (heads, capacity, dims) = buffer.dims3()?;
        let end = start + new.dim(1)?;
        if end > capacity {
            let grown = Tensor::zeros((heads, end.next_multiple_of(GROWTH), dims), DType::F32, &Device::Cpu)?;
            if capacity > 0 {
                grown.slice_set(buffer, 1, 0)?;
            }
            *buffer = grown;
        }
        buffer.slice_set(new, 1, start)?;
        buffer.narrow(1, 0, end)
    }

    fn shared_with(&self, prompt: &[u32]) -> usize {
        self.tokens.iter().zip(prompt).take_while(|(a, b)| a == b).count()
    }

    fn bytes(&self) -> usize {
        self.buffers.iter().map(|buffer| buffer.elem_count() * size_of::<f32>()).sum()
    }
}

/// Slots, the most recently used last.
#[derive(Default)]
pub(crate) struct PrefixCache(VecDeque<Slot>);

impl PrefixCache {
    /// A slot that holds the longest known beginning of `prompt`. The oldest slot is the one overwritten.
    pub(crate) fn take(&mut self, prompt: &[u32], config: &Config) -> Result<Slot> {
        let full = self.0.len() >= MAX_SLOTS || self.0.iter().map(Slot::bytes).sum::<usize>() > MAX_BYTES / 2;
        let mut slot = self.0.pop_front_if(|_| full).map_or_else(|| Slot::new(config), Ok)?;
        let own = slot.shared_with(prompt);
        slot.tokens.truncate(own);
        let best =
            self.0.iter().map(|other| (other.shared_with(prompt), other)).max_by_key(|(shared, _)| *shared);
        if let Some((shared, other)) = best.filter(|(shared, _)| *shared > own) {
            for (index, buffer) in other.buffers.iter().enumerate() {
                slot.write(index, &buffer.narrow(1, own, shared - own)?.contiguous()?)?;
            }
            slot.commit(&prompt[own..shared]);
        }
        Ok(slot)
    }

    pub(crate) fn put_back(&mut self, slot: Slot) {
        self.0.push_back(slot);
        while self.0.len() > 1 && self.0.iter().map(Slot::bytes).sum::<usize>() > MAX_BYTES {
            self.0.pop_front();
        }
    }
}
