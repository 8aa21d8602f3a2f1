//! The kernel for inputs of 8 bits on x86 processors with AVX-512 VNNI, which makes 64 products in one instruction.

use std::arch::x86_64::{
    __m512i, _mm512_cvtepi32_ps, _mm512_dpbusd_epi32, _mm512_fmadd_ps, _mm512_mul_ps,
    _mm512_permutexvar_epi16, _mm512_set1_epi8, _mm512_set1_epi32, _mm512_set1_ps, _mm512_xor_si512,
};

use bytemuck::cast;

use super::avx2::fetch_ahead;
use super::kernel::{BLOCK, Kernel, NARROW, PANEL, Rounded, Weights, blocks};

/// Tokens that are summed side by side. It takes ten sums to keep the multipliers busy.
const TILE: usize = 12;

/// The instruction wants unsigned weights, so each has 128 added.
#[derive(Clone, Copy)]
struct Inputs {
    fours: [[i8; 4]; BLOCK / 4],
    /// What takes those additions out again.
    start: i32,
    scale: f32,
}

impl Inputs {
    const NONE: Self = Self { fours: [[0; 4]; BLOCK / 4], start: 0, scale: 0.0 };

    #[inline(always)]
    fn new(Rounded { pairs, scale }: Rounded) -> Self {
        let mut bytes = [0; BLOCK];
        let mut sum = 0;
        for (byte, &whole) in bytes.iter_mut().zip(pairs.as_flattened()) {
            *byte = whole as i8;
            sum += whole;
        }
        Self { fours: cast(bytes), start: -128 * i32::from(sum), scale }
    }
}

#[expect(unsafe_code, reason = "the instructions are used only once the processor is known to have them")]
pub(super) fn detect() -> Option<Kernel> {
    let kernel: Kernel = |x, width| {
        let tiles = tiles(&blocks(x, NARROW, Inputs::new), width / BLOCK);
        Box::new(move |panel, sums| unsafe { multiply(panel, &tiles, sums) })
    };
    (is_x86_feature_detected!("avx512bw") && is_x86_feature_detected!("avx512vnni")).then_some(kernel)
}

/// Tile by tile, then block by block, so that one pointer reaches all of a tile's tokens.
fn tiles(inputs: &[Inputs], blocks: usize) -> Vec<[Inputs; TILE]> {
    let mut tiles = Vec::with_capacity(inputs.len().div_ceil(TILE) + blocks);
    for tokens in inputs.chunks(TILE * blocks) {
        let block =
            |block| std::array::from_fn(|token| *tokens.get(token * blocks + block).unwrap_or(&Inputs::NONE));
        tiles.extend((0..blocks).map(block));
    }
    tiles
}

#[target_feature(enable = "avx512bw,avx512vnni")]
fn multiply(panel: &[Weights], tiles: &[[Inputs; TILE]], sums: &mut [[f32; PANEL]]) {
    for (inputs, sums) in tiles.chunks(panel.len()).zip(sums.chunks_mut(TILE)) {
        match sums.len() {
            ..=4 => tile::<4>(panel, inputs, sums),
            5..=8 => tile::<8>(panel, inputs, sums),
            _ => tile::<TILE>(panel, inputs, sums),
        }
    }
}

#[target_feature(enable = "avx512bw,avx512vnni")]
fn tile<const TOKENS: usize>(panel: &[Weights], inputs: &[[Inputs; TILE]], sums: &mut [[f32; PANEL]]) {
    // Puts each output's weights from two pairs side by side.
    let order: __m512i = cast(std::array::from_fn::<_, 32, _>(|at| (at / 2 + at % 2 * PANEL) as u16));
    let mut totals = [_mm512_set1_ps(0.0); TOKENS];
    totals.iter_mut().zip(&*sums).for_each(|(total, &sums)| *total = cast(sums));
    for (weights, tokens) in panel.iter().zip(inputs) {
        let mut whole: [__m512i; TOKENS] =
            std::array::from_fn(|token| _mm512_set1_epi32(tokens[token].start));
        for (four, pairs) in weights.pairs.as_chunks::<2>().0.iter().enumerate() {
            fetch_ahead(&pairs[0]);
            let unsigned =
                _mm512_xor_si512(_mm512_permutexvar_epi16(order, cast(*pairs)), _mm512_set1_epi8(-128));
            for token in 0..TOKENS {
                let inputs = _mm512_set1_epi32(cast(tokens[token].fours[four]));
                whole[token] = _mm512_dpbusd_epi32(whole[token], unsigned, inputs);
            }
        }
        for token in 0..TOKENS {
            let scale = _mm512_mul_ps(cast(weights.scales), _mm512_set1_ps(tokens[token].scale));
            totals[token] = _mm512_fmadd_ps(_mm512_cvtepi32_ps(whole[token]), scale, totals[token]);
        }
    }
    sums.iter_mut().zip(totals).for_each(|(sums, total)| *sums = cast(total));
}
