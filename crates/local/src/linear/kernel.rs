//! What a kernel computes, and how its operands lie in memory.

/// Inputs that share a scale. 64 × 127 × 32767 fits an `i32` with room to spare.
pub(super) const BLOCK: usize = 64;
/// Outputs that are computed together.
pub(super) const PANEL: usize = 16;

/// One block of inputs for one panel of outputs, ordered as the kernel reads it.
#[derive(Clone)]
#[repr(C, align(64))]
pub(super) struct Weights {
    /// For each pair of inputs, each output's two weights.
    pub(super) pairs: [[[i8; 2]; PANEL]; BLOCK / 2],
    pub(super) scales: [f32; PANEL],
}

/// One block of one token's inputs.
#[derive(Clone)]
pub(super) struct Inputs {
    pub(super) pairs: [[i16; 2]; BLOCK / 2],
    pub(super) scale: f32,
}

/// Adds one panel's product with each token's inputs to that token's sums.
pub(super) type Kernel = fn(panel: &[Weights], inputs: &[Inputs], sums: &mut [[f32; PANEL]]);
