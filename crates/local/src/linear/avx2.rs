//! The kernel for x86 processors with AVX2, which is nearly all of those made since 2013.

use std::arch::x86_64::{
    __m128i, __m256, __m256i, _MM_HINT_T0, _mm_prefetch, _mm256_add_epi32, _mm256_cvtepi8_epi16,
    _mm256_cvtepi32_ps, _mm256_fmadd_ps, _mm256_madd_epi16, _mm256_mul_ps, _mm256_set1_epi32, _mm256_set1_ps,
    _mm256_setzero_si256,
};

use bytemuck::cast;

use super::kernel::{BLOCK, Kernel, PANEL, Rounded, Weights, blocks};

/// Tokens whose sums fit in the sixteen vector registers, beside the weights.
const TILE: usize = 6;
/// How far ahead weights are fetched. Writing a token waits on memory, and the processor's own fetching stops at
/// the end of each page. Each panel is followed by the next, and a fetch past the last one is harmless.
const AHEAD: usize = 2 * size_of::<Weights>();

#[expect(unsafe_code, reason = "the instructions are used only once the processor is known to have them")]
pub(super) fn detect<const LIMIT: i16>() -> Option<Kernel> {
    let kernel: Kernel = |x, _| {
        let inputs = blocks(x, LIMIT, |block| block);
        Box::new(move |panel, sums| unsafe { multiply(panel, &inputs, sums) })
    };
    (is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma")).then_some(kernel)
}

#[target_feature(enable = "avx2,fma")]
fn multiply(panel: &[Weights], inputs: &[Rounded], sums: &mut [[f32; PANEL]]) {
    for (inputs, sums) in inputs.chunks(TILE * panel.len()).zip(sums.chunks_mut(TILE)) {
        match sums.len() {
            1 => tile::<1>(panel, inputs, sums),
            2 => tile::<2>(panel, inputs, sums),
            3 => tile::<3>(panel, inputs, sums),
            4 => tile::<4>(panel, inputs, sums),
            5 => tile::<5>(panel, inputs, sums),
            _ => tile::<TILE>(panel, inputs, sums),
        }
    }
}

#[target_feature(enable = "avx2,fma")]
fn tile<const TOKENS: usize>(panel: &[Weights], inputs: &[Rounded], sums: &mut [[f32; PANEL]]) {
    for (block, weights) in panel.iter().enumerate() {
        let tokens: [&Rounded; TOKENS] = std::array::from_fn(|token| &inputs[token * panel.len() + block]);
        let mut whole = [[_mm256_setzero_si256(); 2]; TOKENS];
        for pair in 0..BLOCK / 2 {
            if pair.is_multiple_of(2) {
                fetch_ahead(&weights.pairs[pair]);
            }
            let halves: [__m128i; 2] = cast(weights.pairs[pair]);
            let low = _mm256_cvtepi8_epi16(halves[0]);
            let high = _mm256_cvtepi8_epi16(halves[1]);
            for token in 0..TOKENS {
                let both = _mm256_set1_epi32(cast(tokens[token].pairs[pair]));
                whole[token][0] = _mm256_add_epi32(whole[token][0], _mm256_madd_epi16(low, both));
                whole[token][1] = _mm256_add_epi32(whole[token][1], _mm256_madd_epi16(high, both));
            }
        }
        for token in 0..TOKENS {
            add_scaled(&mut sums[token], whole[token], weights, tokens[token]);
        }
    }
}

#[inline]
#[target_feature(enable = "avx2,fma")]
pub(super) fn fetch_ahead(pair: &[[i8; 2]; PANEL]) {
    _mm_prefetch::<_MM_HINT_T0>(pair.as_ptr().wrapping_byte_add(AHEAD).cast());
}

/// Adds the product of one block of `weights` and `inputs`, which is `whole` before their scales.
#[inline]
#[target_feature(enable = "avx2,fma")]
pub(super) fn add_scaled(sums: &mut [f32; PANEL], whole: [__m256i; 2], weights: &Weights, inputs: &Rounded) {
    let scales: [__m256; 2] = cast(weights.scales);
    let mut total: [__m256; 2] = cast(*sums);
    for half in 0..2 {
        let scale = _mm256_mul_ps(scales[half], _mm256_set1_ps(inputs.scale));
        total[half] = _mm256_fmadd_ps(_mm256_cvtepi32_ps(whole[half]), scale, total[half]);
    }
    *sums = cast(total);
}
