//! A sequential test for a rise in a loss from 0 to 1, such as errors or lost quality, that may begin at any time.
//!
//! Each block multiplies a wealth by the likelihood of its results if the arms had the rates `p + δ (1 - p)` and `p`,
//! over their likelihood if both had the weighted mean of those. Whatever rate the arms truly share, that factor's
//! expectation is at most 1 (Turner, Ly and Grünwald, *Generic e-variables for exact sequential k-sample tests*), so
//! the wealth reaches `1 / α` with chance at most `α`. It is spread over several sizes `δ`, and over starting points.

use super::traffic::{Block, Tally};

const SIZES: [f64; 5] = [0.04, 0.12, 0.25, 0.5, 0.95];
/// The share of the wealth that is staked on the rise having been there from the start.
const FROM_THE_START: f64 = 0.7;
/// Half of the rest is staked on it beginning within this many blocks.
const LATER_SCALE: f64 = 50.0;

pub(super) struct Rise {
    pub(super) wealth: f64,
    /// The rise that was observed since the likeliest starting point.
    pub(super) size: f64,
}

fn log_likelihood(tally: Tally, rate: f64) -> f64 {
    tally.sum * rate.ln() + (tally.count - tally.sum) * (1.0 - rate).ln()
}

/// The stake on the rise beginning at block `n`. These add up to 1.
fn stake(n: usize) -> f64 {
    let later = n as f64 + LATER_SCALE;
    if n == 0 { FROM_THE_START } else { (1.0 - FROM_THE_START) * LATER_SCALE / (later * (later - 1.0)) }
}

impl Rise {
    /// Against the control arm, whose rate is estimated from the blocks before each.
    pub(super) fn over_control(blocks: &[Block]) -> Self {
        let mut past = Tally { count: 2.0, sum: 0.3 };
        let with_rate = |block: &Block| {
            let rate = past.mean();
            past = past.add(block.control);
            (*block, rate, block.control.mean())
        };
        Self::test(&blocks.iter().map(with_rate).collect::<Vec<_>>(), |block, high, low| {
            (block.candidate.count * high + block.control.count * low)
                / (block.candidate.count + block.control.count)
        })
    }

    /// Against a known rate.
    pub(super) fn over(bar: f64, losses: impl Iterator<Item = f64>) -> Self {
        let alone = |sum| (Block { candidate: Tally { count: 1.0, sum }, ..Block::default() }, bar, bar);
        Self::test(&losses.map(alone).collect::<Vec<_>>(), |_, _, low| low)
    }

    /// Each block comes with the control's expected rate and its observed one.
    fn test(blocks: &[(Block, f64, f64)], shared_rate: fn(&Block, f64, f64) -> f64) -> Self {
        let mut wealth = 0.0;
        let mut likeliest = (0.0, 0);
        for size in SIZES {
            let mut total = 0.0;
            let mut best = (0.0, 0);
            for (n, (block, rate, _)) in blocks.iter().enumerate() {
                let low = rate.clamp(0.005, 0.98);
                let high = low + size * (1.0 - low);
                let shared =
                    log_likelihood(block.candidate.add(block.control), shared_rate(block, high, low));
                let factor = (log_likelihood(block.candidate, high) + log_likelihood(block.control, low)
                    - shared)
                    .exp();
                let stake = stake(n);
                total = ((total + stake) * factor).min(f64::MAX / 1e30);
                best = if stake > best.0 { (stake * factor, n) } else { (best.0 * factor, best.1) };
            }
            wealth += total / SIZES.len() as f64;
            likeliest = if best.0 > likeliest.0 { best } else { likeliest };
        }
        let since = &blocks[likeliest.1..];
        let rise: f64 = since.iter().map(|(block, _, control)| block.candidate.mean() - control).sum();
        Self { wealth, size: rise / since.len().max(1) as f64 }
    }
}
