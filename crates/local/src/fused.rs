//! The two steps that take an exponential of every element. Done in one vectorised pass each, they cost a quarter
//! of what candle's separate operations do.

use candle_core::{CpuStorage, CustomOp1, Layout, Result, Shape, Tensor, bail};
use rayon::prelude::*;

/// Maps `[tokens, 2 × width]`, a gate and then its values, to `silu(gate) × values`.
pub(crate) fn swiglu(gate_up: &Tensor) -> Result<Tensor> {
    let width = gate_up.dim(1)? / 2;
    let map = |_: usize, row: &[f32], out: &mut [f32]| {
        for ((out, gate), up) in out.iter_mut().zip(&row[..width]).zip(&row[width..]) {
            *out = gate * up / (1.0 + exp(-gate));
        }
    };
    gate_up.apply_op1_no_bwd(&ByRow { width, map })
}

/// Softmax over scaled attention scores, whose rows run through the last `tokens` positions again and again.
/// Each position gives no weight to those after it.
pub(crate) fn causal_softmax(scores: &Tensor, tokens: usize, scale: f32) -> Result<Tensor> {
    let width = scores.dim(candle_core::D::Minus1)?;
    let map = |index: usize, row: &[f32], out: &mut [f32]| {
        let seen = width - tokens + index % tokens + 1;
        let row = &row[..seen];
        let out = &mut out[..seen];
        let largest = reduce(row, f32::MIN, |a, b| if b > a { b } else { a });
        out.iter_mut().zip(row).for_each(|(out, score)| *out = exp((score - largest) * scale));
        let share = reduce(out, 0.0, |a, b| a + b).recip();
        out.iter_mut().for_each(|out| *out *= share);
    };
    scores.apply_op1_no_bwd(&ByRow { width, map })
}

/// Within a few parts in a million, and free of branches and calls so that loops over it vectorise.
#[inline(always)]
fn exp(x: f32) -> f32 {
    /// Adding this leaves the nearest whole number in the low bits.
    const ROUNDER: f32 = 12_582_912.0;
    let x = x.clamp(-80.0, 80.0);
    let shifted = x * std::f32::consts::LOG2_E + ROUNDER;
    let rest = x - (shifted - ROUNDER) * std::f32::consts::LN_2;
    let series =
        1.0 + rest * (1.0 + rest * (0.5 + rest * (1.0 / 6.0 + rest * (1.0 / 24.0 + rest * (1.0 / 120.0)))));
    series * f32::from_bits(shifted.to_bits().wrapping_add(127) << 23)
}

/// A fold in eight lanes, since the compiler may not reorder floats to do so itself.
fn reduce(values: &[f32], start: f32, join: impl Fn(f32, f32) -> f32) -> f32 {
    let (chunks, rest) = values.as_chunks::<8>();
    let lanes = chunks
        .iter()
        .fold([start; 8], |lanes, chunk| std::array::from_fn(|lane| join(lanes[lane], chunk[lane])));
    lanes.iter().chain(rest).copied().fold(start, &join)
}

/// Maps each row, given its index, to a new one of `width` that starts as zeros.
struct ByRow<F> {
    width: usize,
    map: F,
}

impl<F: Fn(usize, &[f32], &mut [f32]) + Sync> CustomOp1 for ByRow<F> {
    fn name(&self) -> &'static str {
        "by-row"
    }

    fn cpu_fwd(&self, storage: &CpuStorage, layout: &Layout) -> Result<(CpuStorage, Shape)> {
        let Some((start, end)) = layout.contiguous_offsets() else { bail!("rows must be contiguous") };
        let Some((&length, outer)) = layout.dims().split_last() else { bail!("a scalar has no rows") };
        let rows = storage.as_slice::<f32>()?[start..end].par_chunks(length);
        let mut out = vec![0.0; rows.len() * self.width];
        let pairs = rows.zip(out.par_chunks_mut(self.width)).enumerate().with_min_len(16);
        pairs.for_each(|(index, (row, out))| (self.map)(index, row, out));
        Ok((CpuStorage::F32(out), [outer, &[self.width]].concat().into()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exp_is_close_to_the_standard_one() {
        for x in (-8000..8000).map(|step| step as f32 / 100.0) {
            assert!((exp(x) / x.exp() - 1.0).abs() < 1e-5, "{x}");
        }
        assert!(exp(f32::MIN) < 1e-30);
    }
}
