//! What a kernel computes, and how its operands lie in memory.

use rayon::prelude::*;

use crate::simd::vectorised;

/// Inputs that share a scale. 64 × 127 × 32767 fits an `i32` with room to spare.
pub(super) const BLOCK: usize = 64;
/// Outputs that are computed together.
pub(super) const PANEL: usize = 16;
/// The largest whole numbers in 16 bits and in 8.
pub(super) const WIDE: i16 = i16::MAX;
pub(super) const NARROW: i16 = i8::MAX as i16;

/// One block of inputs for one panel of outputs, ordered as the kernel reads it.
#[derive(Clone)]
#[repr(C, align(64))]
pub(super) struct Weights {
    /// For each pair of inputs, each output's two weights.
    pub(super) pairs: [[[i8; 2]; PANEL]; BLOCK / 2],
    pub(super) scales: [f32; PANEL],
}

/// One block of numbers as whole numbers, and the scale that turns them back.
#[derive(Clone)]
pub(super) struct Rounded {
    pub(super) pairs: [[i16; 2]; BLOCK / 2],
    pub(super) scale: f32,
}

/// Rounds the inputs, `[tokens, width]`, ready for any number of panels.
pub(super) type Kernel = fn(x: &[f32], width: usize) -> Product;
/// Adds one panel's product with each token's inputs to that token's sums.
pub(super) type Product = Box<dyn Fn(&[Weights], &mut [[f32; PANEL]]) + Sync>;

impl Rounded {
    #[inline(always)]
    pub(super) fn new(values: &[f32; BLOCK], limit: i16) -> Self {
        let limit = f32::from(limit);
        // The bits of non-negative floats sort as the floats do, and integers vectorise where `f32::max` does not.
        let largest = f32::from_bits(values.iter().map(|value| value.abs().to_bits()).fold(0, u32::max));
        let factor = if largest > 1e-30 { limit / largest } else { 0.0 };
        // Adding 1.5 × 2²³ leaves the nearest whole number in the low bits, with no call to `round`.
        let mut whole = [0; BLOCK];
        for (whole, value) in whole.iter_mut().zip(values) {
            *whole = (value * factor + 12_582_912.0).to_bits() as i16;
        }
        Self { pairs: bytemuck::cast(whole), scale: largest / limit }
    }
}

/// Each block of `x`, rounded to at most `limit` and then put in a kernel's own form.
pub(super) fn blocks<T: Send>(x: &[f32], limit: i16, form: impl Fn(Rounded) -> T + Sync) -> Vec<T> {
    let block = |values| {
        vectorised(
            #[inline(always)]
            || form(Rounded::new(values, limit)),
        )
    };
    x.as_chunks().0.par_iter().with_min_len(256).map(block).collect()
}
