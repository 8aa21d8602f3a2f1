//! The matrix product that takes nearly all of the model's time.
//!
//! A library's 8-bit kernels, such as candle's, are either chosen when it is compiled, so that a plain `cargo install`
//! gets scalar code, or need rows in multiples of 256, which SmolLM2's are not. Here weights have 8 bits and
//! activations 16 or 8, both scaled per block of 64, and the kernel is chosen when the program runs.

#[cfg(target_arch = "x86_64")]
mod avx2;
mod kernel;
#[cfg(target_arch = "x86_64")]
mod vnni;
#[cfg(target_arch = "x86_64")]
mod winograd;

use anyhow::{Result, ensure};
use rayon::prelude::*;

use self::kernel::{BLOCK, Kernel, NARROW, PANEL, Product, Rounded, WIDE, Weights, blocks};
use crate::checkpoint::Matrix;

pub(crate) struct Linear {
    /// Panel by panel, then block by block.
    weights: Vec<Weights>,
    /// Panel by panel.
    biases: Vec<[f32; PANEL]>,
    activation: fn(&mut [f32]),
    kernel: Kernel,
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
                    let Rounded { pairs: whole, scale } = Rounded::new(values, NARROW);
                    block.scales[lane] = scale;
                    for (pair, whole) in block.pairs.iter_mut().zip(whole) {
                        pair[lane] = whole.map(|weight| weight as i8);
                    }
                }
            }
        });
        let biases = vec![[0.0; PANEL]; outputs.div_ceil(PANEL)];
        Ok(Self { weights, biases, activation: |_| {}, kernel: best_kernel::<WIDE>(), inputs, outputs })
    }

    /// One layer whose outputs are those of each part in turn.
    pub(crate) fn stacked(parts: &[Matrix], inputs: usize) -> Result<Self> {
        let rows: Vec<_> =
            parts.iter().flat_map(|part| (0..part.rows()).map(move |row| (part, row))).collect();
        Self::new(rows.len(), inputs, |output| {
            let (part, row) = rows[output];
            part.row(row)
        })
    }

    pub(crate) fn with_biases(mut self, biases: &[f32]) -> Self {
        self.biases.as_flattened_mut()[..self.outputs].copy_from_slice(biases);
        self
    }

    /// `activation` is given the outputs in no order, on the thread that has them in its cache.
    pub(crate) fn with_activation(self, activation: fn(&mut [f32])) -> Self {
        Self { activation, ..self }
    }

    /// Rounds the inputs to 8 bits, which allows a faster kernel on some processors.
    pub(crate) fn with_narrow_inputs(self) -> Self {
        Self { kernel: best_narrow_kernel(), ..self }
    }

    pub(crate) fn inputs(&self) -> usize {
        self.inputs
    }

    /// Maps `[tokens, inputs]` to `[tokens, outputs]`.
    pub(crate) fn forward(&self, x: &[f32]) -> Vec<f32> {
        self.multiply(x, self.kernel)
    }

    fn multiply(&self, x: &[f32], kernel: Kernel) -> Vec<f32> {
        let tokens = x.len() / self.inputs;
        let product = kernel(x, self.inputs);
        let mut by_panel = vec![[0.0; PANEL]; self.outputs.div_ceil(PANEL) * tokens];
        let panels = self.weights.par_chunks(self.inputs / BLOCK).zip(&self.biases);
        by_panel.par_chunks_mut(tokens).zip(panels).for_each(|(sums, (panel, &biases))| {
            sums.fill(biases);
            product(panel, sums);
            (self.activation)(sums.as_flattened_mut());
        });
        let mut by_token = vec![0.0; tokens * self.outputs];
        by_token.par_chunks_mut(self.outputs).enumerate().with_min_len(16).for_each(|(token, row)| {
            let (whole, rest) = row.as_chunks_mut();
            whole.iter_mut().enumerate().for_each(|(panel, sums)| *sums = by_panel[panel * tokens + token]);
            rest.copy_from_slice(&by_panel[by_panel.len() - tokens + token][..rest.len()]);
        });
        by_token
    }
}

fn best_kernel<const LIMIT: i16>() -> Kernel {
    #[cfg(target_arch = "x86_64")]
    if let Some(kernel) = avx2::detect::<LIMIT>() {
        return kernel;
    }
    portable::<LIMIT>
}

fn best_narrow_kernel() -> Kernel {
    #[cfg(target_arch = "x86_64")]
    if let Some(kernel) = vnni::detect().or(winograd::detect().filter(|_| winograd::suits_processor())) {
        return kernel;
    }
    best_kernel::<NARROW>()
}

fn portable<const LIMIT: i16>(x: &[f32], _: usize) -> Product {
    let inputs = blocks(x, LIMIT, |block| block);
    Box::new(move |panel, sums| multiply(panel, &inputs, sums))
}

fn multiply(panel: &[Weights], inputs: &[Rounded], sums: &mut [[f32; PANEL]]) {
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
            let wide = [portable::<WIDE>, best_kernel::<WIDE>()].map(|kernel| (kernel, 0.025));
            for (kernel, most) in wide.into_iter().chain([(best_narrow_kernel(), 0.035)]) {
                let product = linear.multiply(&x, kernel);
                assert_eq!(product.len(), exact.len());
                let worst = product.iter().zip(&exact).map(|(a, b)| (a - b).abs()).fold(0.0, f32::max);
                assert!(worst < most, "{tokens} tokens: off by {worst}");
            }
        }
        Ok(())
    }

    #[test]
    #[cfg(target_arch = "x86_64")]
    fn the_x86_kernels_give_the_same_bits_even_at_the_extremes() -> Result<()> {
        let mut rng = fastrand::Rng::with_seed(7);
        let mut rows: Vec<Vec<f32>> = (0..37).map(|_| (0..192).map(|_| rng.f32() - 0.5).collect()).collect();
        rows[0].fill(1.0);
        rows[1].fill(-1.0);
        let linear = Linear::new(rows.len(), 192, |row| rows[row].clone())?;
        for tokens in 1..rows.len() {
            let x = rows[..tokens].concat();
            for kernel in [vnni::detect(), winograd::detect()].into_iter().flatten() {
                assert_eq!(
                    linear.multiply(&x, kernel),
                    linear.multiply(&x, best_kernel::<NARROW>()),
                    "{tokens} tokens"
                );
            }
        }
        Ok(())
    }

    #[test]
    fn biases_are_added_before_the_activation() -> Result<()> {
        let linear = Linear::new(2, BLOCK, |_| vec![0.0; BLOCK])?.with_biases(&[1.0, -3.0]);
        let doubled = linear.with_activation(|outputs| outputs.iter_mut().for_each(|output| *output *= 2.0));
        assert_eq!(doubled.forward(&[1.0; 2 * BLOCK]), [2.0, -6.0, 2.0, -6.0]);
        Ok(())
    }

    #[test]
    fn the_largest_values_do_not_overflow() -> Result<()> {
        let linear = Linear::new(1, 128, |_| vec![-2.0; 128])?;
        assert!((linear.forward(&[-1000.0; 128])[0] - 256_000.0).abs() < 1.0);
        assert_eq!(linear.forward(&[0.0; 128]), [0.0]);
        Ok(())
    }
}
