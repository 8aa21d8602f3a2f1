//! The steps between matrix products, which work on one row at a time and are written so that they vectorise.

use rayon::prelude::*;

/// Fewer rows are not worth handing to another thread.
const MIN_ROWS: usize = 16;

pub(crate) fn add(sums: &mut [f32], terms: &[f32]) {
    sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += term);
}

/// Divides each row by its root mean square, and multiplies it by `gains`.
pub(crate) fn rms_norm(x: &[f32], gains: &[f32], eps: f32) -> Vec<f32> {
    map_rows(x, gains.len(), gains.len(), |row, out| {
        let root = (row.iter().map(|x| x * x).sum::<f32>() / row.len() as f32 + eps).sqrt();
        for ((out, x), gain) in out.iter_mut().zip(row).zip(gains) {
            *out = x / root * gain;
        }
    })
}

/// Maps `[tokens, 2 × width]`, a gate and then its values, to `silu(gate) × values`.
pub(crate) fn swiglu(gate_up: &[f32], width: usize) -> Vec<f32> {
    map_rows(gate_up, 2 * width, width, |row, out| {
        for ((out, gate), up) in out.iter_mut().zip(&row[..width]).zip(&row[width..]) {
            *out = gate * up / (1.0 + exp(-gate));
        }
    })
}

/// Replaces scores by the softmax of `scale` times them.
pub(crate) fn softmax(scores: &mut [f32], scale: f32) {
    let largest = reduce(scores, f32::MIN, |a, b| if b > a { b } else { a });
    scores.iter_mut().for_each(|score| *score = exp((*score - largest) * scale));
    let share = reduce(scores, 0.0, |a, b| a + b).recip();
    scores.iter_mut().for_each(|score| *score *= share);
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

/// Maps each row of `from` numbers to a new one of `to`.
fn map_rows(x: &[f32], from: usize, to: usize, map: impl Fn(&[f32], &mut [f32]) + Sync) -> Vec<f32> {
    let mut out = vec![0.0; x.len() / from * to];
    let rows = x.par_chunks(from).zip(out.par_chunks_mut(to));
    rows.with_min_len(MIN_ROWS).for_each(|(row, out)| map(row, out));
    out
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
