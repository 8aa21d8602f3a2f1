//! The matrix product that takes nearly all of the model's time.
//!
//! A library's 8-bit kernels, such as candle's, are either chosen when it is compiled, so that a plain `cargo install`
//! gets scalar code, or need rows in multiples of 256, which SmolLM2's are not. Here weights have 8 bits and
//! activations 16, both scaled per block of 64, and the kernel is chosen when the program runs.

#[cfg(target_arch = "x86_64")]
mod avx2;
mod kernel;

use anyhow::{Result, ensure};
use rayon::prelude::*;

use self::kernel::{BLOCK, Inputs, Kernel, PANEL, Weights};

pub(crate) struct Linear {
    /// Panel by panel, then block by block.
    weights: Vec<Weights>,
    inputs: usize,
    outputs: usize,
}

impl Linear {
    /// Quantises a matrix of `[outputs, inputs]`, which is read a row at a time.
    pub(crate) fn new(outputs: usize, inputs: usize, row: impl Fn(usize) -> Vec<f32> + Sync) -> Result<Self> {
        ensure!(
            inputs > 0 && inputs.is_multiple_of(BLOCK),
            "a layer is {inputs} wide, and the built-in engine needs a multiple of {BLOCK}"
        );
        let empty = Weights { pairs: [[[0; 2]; PANEL]; BLOCK / 2], scales: [0.0; PANEL] };
        let mut weights = vec![empty; outputs.div_ceil(PANEL) * inputs / BLOCK];
        weights.par_chunks_mut(inputs / BLOCK).enumerate().for_each(|(index, panel)| {
            for (lane, output) in (index * PANEL..outputs).take(PANEL).enumerate() {
                for (block, values) in panel.iter_mut().zip(row(output).as_chunks().0) {
                    let (whole, scale) = quantise(values, i8::MAX.into());
                    block.scales[lane] = scale;
                    for (pair, whole) in block.pairs.iter_mut().zip(whole) {
                        pair[lane] = whole.map(|weight| weight as i8);
                    }
                }
            }
        });
        Ok(Self { weights, inputs, outputs })
    }

    pub(crate) fn inputs(&self) -> usize {
        self.inputs
    }

    /// Maps `[tokens, inputs]` to `[tokens, outputs]`.
    pub(crate) fn forward(&self, x: &[f32]) -> Vec<f32> {
        self.multiply(x, best_kernel())
    }

    fn multiply(&self, x: &[f32], kernel: Kernel) -> Vec<f32> {
        let tokens = x.len() / self.inputs;
        let blocks = self.inputs / BLOCK;
        let inputs: Vec<Inputs> = (x.as_chunks().0.par_iter().with_min_len(256))
            .map(|values| quantise(values, i16::MAX.into()))
            .map(|(pairs, scale)| Inputs { pairs, scale })
            .collect();
        let mut by_panel = vec![[0.0; PANEL]; self.outputs.div_ceil(PANEL) * tokens];
        (by_panel.par_chunks_mut(tokens).zip(self.weights.par_chunks(blocks)))
            .for_each(|(sums, panel)| kernel(panel, &inputs, sums));
        let mut by_token = vec![0.0; tokens * self.outputs];
        by_token.par_chunks_mut(self.outputs).enumerate().with_min_len(16).for_each(|(token, row)| {
            let (whole, rest) = row.as_chunks_mut();
            whole.iter_mut().enumerate().for_each(|(panel, sums)| *sums = by_panel[panel * tokens + token]);
            rest.copy_from_slice(&by_panel[by_panel.len() - tokens + token][..rest.len()]);
        });
        by_token
    }
}

/// Whole numbers up to `limit` in size, and the scale that turns them back into `values`.
fn quantise(values: &[f32; BLOCK], limit: f32) -> ([[i16; 2]; BLOCK / 2], f32) {
    // The bits of non-negative floats sort as the floats do, and integers vectorise where `f32::max` does not.
    let largest = f32::from_bits(values.iter().map(|value| value.abs().to_bits()).fold(0, u32::max));
    let factor = if largest > 1e-30 { limit / largest } else { 0.0 };
    // Adding 1.5 × 2²³ leaves the nearest whole number in the low bits, with no call to `round`.
    let whole = values.map(|value| (value * factor + 12_582_912.0).to_bits() as i16);
    (bytemuck::cast(whole), largest / limit)
}

fn best_kernel() -> Kernel {
    #[cfg(target_arch = "x86_64")]
    if let Some(kernel) = avx2::detect() {
        return kernel;
    }
    portable
}

fn portable(panel: &[Weights], inputs: &[Inputs], sums: &mut [[f32; PANEL]]) {
    for (token, sums) in inputs.chunks(panel.len()).zip(sums) {
        for (weights, inputs) in panel.iter().zip(token) {
            let mut whole = [0_i32; PANEL];
            for (lanes, [a, b]) in weights.pairs.iter().zip(inputs.pairs) {
                for (sum, &[x, y]) in whole.iter_mut().zip(lanes) {
                    *sum += i32::from(x) * i32::from(a) + i32::from(y) * i32::from(b);
                }
            }
            for lane in 0..PANEL {
                sums[lane] += whole[lane] as f32 * (weights.scales[lane] * inputs.scale);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_kernel_agrees_with_the_exact_product() -> Result<()> {
        let mut rng = fastrand::Rng::with_seed(7);
        let mut random = |count: usize| (0..count).map(|_| rng.f32() - 0.5).collect::<Vec<_>>();
        let outputs = 37;
        let inputs = 192;
        let matrix = (0..outputs).map(|_| random(inputs)).collect::<Vec<_>>();
        let linear = Linear::new(outputs, inputs, |row| matrix[row].clone())?;
        for tokens in 1..=13 {
            let x = random(tokens * inputs);
            let dot = |token: &[f32], row: &[f32]| token.iter().zip(row).map(|(a, b)| a * b).sum::<f32>();
            let exact: Vec<f32> =
                x.chunks(inputs).flat_map(|token| matrix.iter().map(move |row| dot(token, row))).collect();
            for kernel in [portable, best_kernel()] {
                let product = linear.multiply(&x, kernel);
                assert_eq!(product.len(), exact.len());
                let worst = product.iter().zip(&exact).map(|(a, b)| (a - b).abs()).fold(0.0, f32::max);
                assert!(worst < 0.025, "{tokens} tokens: off by {worst}");
            }
        }
        Ok(())
    }

    #[test]
    fn the_largest_values_do_not_overflow() -> Result<()> {
        let linear = Linear::new(1, 128, |_| vec![-2.0; 128])?;
        assert!((linear.multiply(&[-1000.0; 128], best_kernel())[0] - 256_000.0).abs() < 1.0);
        assert_eq!(linear.multiply(&[0.0; 128], best_kernel()), [0.0]);
        Ok(())
    }
}
