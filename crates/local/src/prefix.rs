//! Keeps the keys and values of recent prompts, so that a shared beginning is read only once.

use std::collections::VecDeque;

use crate::config::Config;

/// Enough for both arms of a replay, a judge and Worm to take turns.
const MAX_SLOTS: usize = 6;
const MAX_BYTES: usize = 1 << 30;
/// A slot grows by this many tokens at a time.
const GROWTH: usize = 256;

/// One sequence of tokens that the model has read.
pub(crate) struct Slot {
    tokens: Vec<u32>,
    /// Layer by layer.
    heads: Vec<Head>,
    heads_per_layer: usize,
    dims: usize,
}

/// What one attention head keeps of a sequence, each as `[tokens, dimensions]`.
#[derive(Clone, Default)]
pub(crate) struct Head {
    pub(crate) keys: Vec<f32>,
    pub(crate) values: Vec<f32>,
}

impl Head {
    /// Keeps the first `kept` numbers of each buffer, and makes room for `capacity`.
    fn prepare(&mut self, kept: usize, capacity: usize) {
        for buffer in [&mut self.keys, &mut self.values] {
            buffer.truncate(kept);
            buffer.reserve_exact(capacity - kept);
        }
    }
}

impl Slot {
    pub(crate) fn new(config: &Config) -> Self {
        Self {
            tokens: Vec::new(),
            heads: vec![Head::default(); config.kv_heads() * config.num_hidden_layers],
            heads_per_layer: config.kv_heads(),
            dims: config.head_dim(),
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.tokens.len()
    }

    /// One layer's heads, to which the caller appends the keys and values of `new` tokens.
    pub(crate) fn layer(&mut self, layer: usize, new: usize) -> &mut [Head] {
        let kept = self.len() * self.dims;
        let capacity = (self.len() + new).next_multiple_of(GROWTH) * self.dims;
        let heads = &mut self.heads[layer * self.heads_per_layer..][..self.heads_per_layer];
        heads.iter_mut().for_each(|head| head.prepare(kept, capacity));
        heads
    }

    /// Marks `tokens` as read, once every layer is written.
    pub(crate) fn commit(&mut self, tokens: &[u32]) {
        self.tokens.extend(tokens);
    }

    /// Takes over the first `length` tokens of `other`, which begins with all of this slot's.
    fn catch_up(&mut self, other: &Self, length: usize) {
        let kept = self.len() * self.dims;
        let end = length * self.dims;
        for (head, other) in self.heads.iter_mut().zip(&other.heads) {
            head.prepare(kept, length.next_multiple_of(GROWTH) * self.dims);
            head.keys.extend(&other.keys[kept..end]);
            head.values.extend(&other.values[kept..end]);
        }
        self.commit(&other.tokens[self.len()..length]);
    }

    fn shared_with(&self, prompt: &[u32]) -> usize {
        self.tokens.iter().zip(prompt).take_while(|(a, b)| a == b).count()
    }

    fn bytes(&self) -> usize {
        self.heads.iter().map(|head| (head.keys.capacity() + head.values.capacity()) * size_of::<f32>()).sum()
    }
}

/// Slots, the most recently used last.
#[derive(Default)]
pub(crate) struct PrefixCache(VecDeque<Slot>);

impl PrefixCache {
    /// A slot that holds the longest known beginning of `prompt`. The oldest slot is the one overwritten.
    pub(crate) fn take(&mut self, prompt: &[u32], config: &Config) -> Slot {
        let full = self.0.len() >= MAX_SLOTS || self.0.iter().map(Slot::bytes).sum::<usize>() > MAX_BYTES / 2;
        let mut slot = self.0.pop_front_if(|_| full).unwrap_or_else(|| Slot::new(config));
        let own = slot.shared_with(prompt);
        slot.tokens.truncate(own);
        let best =
            self.0.iter().map(|other| (other.shared_with(prompt), other)).max_by_key(|(shared, _)| *shared);
        if let Some((shared, other)) = best.filter(|(shared, _)| *shared > own) {
            slot.catch_up(other, shared);
        }
        slot
    }

    pub(crate) fn put_back(&mut self, slot: Slot) {
        self.0.push_back(slot);
        while self.0.len() > 1 && self.0.iter().map(Slot::bytes).sum::<usize>() > MAX_BYTES {
            self.0.pop_front();
        }
    }
}
