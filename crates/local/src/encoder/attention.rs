//! Attention in which each token sees every token of its own text, and no other.

use rayon::prelude::*;

use crate::product::{Order, product};
use crate::rowwise::softmax;

/// Maps one text's `[tokens, queries then keys then values]` to `[tokens, width]`.
pub(super) fn attend(projected: &[f32], width: usize, heads: usize, out: &mut [f32]) {
    let dims = width / heads;
    let tokens = out.len() / width;
    let scale = (dims as f32).sqrt().recip();
    let part = |index: usize| {
        projected.chunks(3 * width).map(|token| &token[index * dims..][..dims]).collect::<Vec<_>>().concat()
    };
    let mix = |head: usize| {
        let mut weights = product(&part(head), &part(heads + head), dims, Order::ByColumn);
        weights.chunks_mut(tokens).for_each(|scores| softmax(scores, scale));
        product(&weights, &part(2 * heads + head), tokens, Order::ByRow)
    };
    let mixed: Vec<Vec<f32>> = (0..heads).into_par_iter().map(mix).collect();
    for (token, row) in out.chunks_mut(width).enumerate() {
        for (out, head) in row.chunks_mut(dims).zip(&mixed) {
            out.copy_from_slice(&head[token * dims..][..dims]);
        }
    }
}
