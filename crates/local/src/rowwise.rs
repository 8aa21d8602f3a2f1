//! The steps between matrix products, which work on one row at a time and are written so that they vectorise.

use rayon::prelude::*;

use crate::simd::vectorised;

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

/// Gives a row a mean of 0 and a variance of 1, then multiplies it by `gains` and adds `biases`.
pub(crate) fn layer_norm(row: &mut [f32], gains: &[f32], biases: &[f32], eps: f32) {
    let mean = reduce(row, 0.0, |a, b| a + b) / row.len() as f32;
    row.iter_mut().for_each(|x| *x -= mean);
    let factor = (sum_of_squares(row) / row.len() as f32 + eps).sqrt().recip();
    for ((x, gain), bias) in row.iter_mut().zip(gains).zip(biases) {
        *x = *x * factor * gain + bias;
    }
}

/// `x Φ(x)`, with the normal distribution Φ from formula 26.2.17 of Abramowitz and Stegun.
pub(crate) fn gelu(values: &mut [f32]) {
    vectorised(
        #[inline(always)]
        || {
            for x in values {
                let t = (1.0 + 0.231_641_9 * x.abs()).recip();
                // The formula's coefficients, divided by √(2π).
                let series = t
                    * (0.127_414_8
                        + t * (-0.142_248_37 + t * (0.710_706_9 + t * (-0.726_576 + t * 0.530_702_7))));
                *x = x.max(0.0) - x.abs() * series * exp(-0.5 * *x * *x);
            }
        },
    );
}

fn sum_of_squares(values: &[f32]) -> f32 {
    let (chunks, rest) = values.as_chunks::<8>();
    let lanes = chunks
        .iter()
        .fold([0.0; 8], |lanes, chunk| std::array::from_fn(|lane| lanes[lane] + chunk[lane] * chunk[lane]));
    lanes.iter().sum::<f32>() + rest.iter().map(|x| x * x).sum::<f32>()
}

/// Replaces scores by the softmax of `scale` times them.
pub(crate) fn softmax(scores: &mut [f32], scale: f32) {
    vectorised(
        #[inline(always)]
        || {
            let largest = reduce(scores, f32::MIN, |a, b| if b > a { b } else { a });
            for score in scores.iter_mut() {
                *score = exp((*score - largest) * scale);
            }
            let share = reduce(scores, 0.0, |a, b| a + b).recip();
            scores.iter_mut().for_each(|score| *score *= share);
        },
    );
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
#[inline(always)]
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

    #[test]
    fn gelu_is_the_input_times_the_normal_distribution() {
        let mut values = [-40.0, -3.0, -1.0, 0.0, 0.5, 2.0, 40.0];
        gelu(&mut values);
        let exact = [0.0, -0.004_049_694, -0.158_655_25, 0.0, 0.345_731_23, 1.954_499_7, 40.0];
        assert!(values.iter().zip(exact).all(|(a, b)| (a - b).abs() < 1e-5), "{values:?}");
    }

    #[test]
    fn layer_norm_centres_and_scales_a_row() {
        let mut row = [1.0, 5.0].repeat(5);
        layer_norm(&mut row, &[3.0; 10], &[1.0; 10], 0.0);
        assert_eq!(row, [-2.0, 4.0].repeat(5));
    }
}
