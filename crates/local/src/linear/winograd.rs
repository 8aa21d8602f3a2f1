//! The kernel for inputs of 8 bits on AMD's Zen 1 and Zen 2, which add three vectors of whole numbers in the time that they multiply one.
//!
//! It halves the multiplications by Winograd's identity for inner products. For inputs `a`, `b` and weights `x`, `y`:
//!
//! ```text
//! a x + b y = (a + y)(b + x) − a b − x y
//! ```
//!
//! `a b` is the same for every output, and `x y` for every token. The sums are exact.

use std::arch::x86_64::{
    __cpuid, __m128i, __m256i, _mm256_add_epi16, _mm256_add_epi32, _mm256_cvtepi8_epi16, _mm256_madd_epi16,
    _mm256_set1_epi32, _mm256_setzero_si256, _mm256_sub_epi32,
};

use bytemuck::cast;

use super::avx2;
use super::kernel::{BLOCK, Kernel, NARROW, PANEL, Rounded, Weights, blocks};

/// How many pairs lie between `a` and `b`, which are in the two halves of a block.
const APART: usize = BLOCK / 4;

struct Inputs {
    rounded: Rounded,
    /// The sum of `a b`.
    products: i32,
}

impl Inputs {
    #[inline(always)]
    fn new(rounded: Rounded) -> Self {
        let (first, second) = rounded.pairs.as_flattened().split_at(BLOCK / 2);
        let products = first.iter().zip(second).map(|(&a, &b)| i32::from(a) * i32::from(b)).sum();
        Self { rounded, products }
    }
}

/// Other processors multiply twice as fast, and gain nothing.
pub(super) fn suits_processor() -> bool {
    let signature = __cpuid(1).eax;
    let family = (signature >> 8 & 0xF) + (signature >> 20 & 0xFF);
    family == 0x17
}

#[expect(unsafe_code, reason = "the instructions are used only once the processor is known to have them")]
pub(super) fn detect() -> Option<Kernel> {
    let kernel: Kernel = |x, _| {
        let inputs = blocks(x, NARROW, Inputs::new);
        Box::new(move |panel, sums| unsafe { multiply(panel, &inputs, sums) })
    };
    avx2::detect::<NARROW>().map(|_| kernel)
}

#[target_feature(enable = "avx2,fma")]
fn multiply(panel: &[Weights], inputs: &[Inputs], sums: &mut [[f32; PANEL]]) {
    let mut wide = [[[_mm256_setzero_si256(); 2]; 2]; APART];
    for (block, weights) in panel.iter().enumerate() {
        let start = widen(weights, &mut wide);
        for (token, sums) in inputs.chunks_exact(panel.len()).zip(&mut *sums) {
            let Inputs { rounded: inputs, products } = &token[block];
            let mut whole = start.map(|start| _mm256_sub_epi32(start, _mm256_set1_epi32(*products)));
            for (pair, [x, y]) in wide.iter().enumerate() {
                let a = _mm256_set1_epi32(cast(inputs.pairs[pair]));
                let b = _mm256_set1_epi32(cast(inputs.pairs[pair + APART]));
                for half in 0..2 {
                    let product =
                        _mm256_madd_epi16(_mm256_add_epi16(a, y[half]), _mm256_add_epi16(b, x[half]));
                    whole[half] = _mm256_add_epi32(whole[half], product);
                }
            }
            avx2::add_scaled(sums, whole, weights, inputs);
        }
    }
}

/// Fills `wide` with the weights in 16 bits, and returns each output's sum of `−x y`.
#[inline]
#[target_feature(enable = "avx2,fma")]
fn widen(weights: &Weights, wide: &mut [[[__m256i; 2]; 2]; APART]) -> [__m256i; 2] {
    let mut start = [_mm256_setzero_si256(); 2];
    for (pair, [x, y]) in wide.iter_mut().enumerate() {
        avx2::fetch_ahead(&weights.pairs[2 * pair]);
        let narrow: [[__m128i; 2]; 2] = cast([weights.pairs[pair], weights.pairs[pair + APART]]);
        for half in 0..2 {
            x[half] = _mm256_cvtepi8_epi16(narrow[0][half]);
            y[half] = _mm256_cvtepi8_epi16(narrow[1][half]);
            start[half] = _mm256_sub_epi32(start[half], _mm256_madd_epi16(x[half], y[half]));
        }
    }
    start
}
