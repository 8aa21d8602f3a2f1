//! Rows whose texts are nearly the same, such as a message and its reply's quotation.
//!
//! A row's features are its words and pairs of words, each weighted by its rarity (`ln(rows / rows with it)`). So a
//! "Re:" that many rows have counts for little, and the one word in which two rows of a form differ counts for much.
//! Rows are compared by weighted Jaccard similarity. MinHash picks the few pairs to compare: see Leskovec, Rajaraman
//! and Ullman, *Mining of Massive Datasets*, chapter 3.

use unicode_segmentation::UnicodeSegmentation;

use super::sets::{Sets, hash};
use crate::text::fold;

/// The least similarity for near-copies, and for a row that is nearly all inside the other.
const SIMILAR: f32 = 0.6;
const SIMILAR_IF_CONTAINED: f32 = 0.5;
const CONTAINED: f32 = 0.9;
/// A feature in over a tenth of the rows belongs to their form, unless that is no more than this many rows.
const FEW_ROWS: usize = 10;
/// Rows of similarity 0.6 agree on some band with chance 1 - (1 - 0.6³)²⁰, which is over 99%.
const BANDS: u64 = 20;
const HASHES_A_BAND: usize = 3;
/// Among rows that agree on a band, each is compared with this many, so that the cost stays linear.
const NEIGHBOURS: usize = 3;
/// Features are counted in a table of at most this many slots. Two that share one only look a little less rare.
const MOST_SLOTS: usize = 1 << 26;

struct Row {
    /// The features that other rows may have too, in order.
    shared: Box<[u32]>,
    /// Of all its features.
    weight: f32,
}

/// SplitMix64's finaliser.
fn mix(mut bits: u64) -> u64 {
    bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ (bits >> 31)
}

fn features<'a>(lines: impl Iterator<Item = &'a str>) -> Box<[u32]> {
    let mut words = Vec::new();
    for line in lines {
        words.extend(fold(line).unicode_words().map(hash));
    }
    let pairs = words.windows(2).map(|pair| mix(pair[0].rotate_left(1) ^ pair[1]));
    let mut features = Vec::from_iter(words.iter().copied().chain(pairs).map(|feature| feature as u32));
    features.sort_unstable();
    features.dedup();
    features.into()
}

struct Weights {
    /// How many rows have each feature.
    counts: Vec<u16>,
    /// The weight for each count.
    by_count: Vec<f32>,
}

impl Weights {
    fn of(rows: &[Box<[u32]>]) -> Self {
        let slots = (4 * rows.iter().map(|row| row.len()).sum::<usize>())
            .next_power_of_two()
            .clamp(1 << 20, MOST_SLOTS);
        let mut counts = vec![0_u16; slots];
        for &feature in rows.iter().flatten() {
            let count = &mut counts[feature as usize & (slots - 1)];
            *count = count.saturating_add(1);
        }
        let most = FEW_ROWS.max(rows.len() / 10).min(usize::from(u16::MAX - 1));
        let by_count = (0..=most).map(|count| ((rows.len() + 1) as f32 / count.max(1) as f32).ln()).collect();
        Self { counts, by_count }
    }

    fn count(&self, feature: u32) -> usize {
        self.counts[feature as usize & (self.counts.len() - 1)].into()
    }

    fn weight(&self, feature: u32) -> f32 {
        self.by_count.get(self.count(feature)).copied().unwrap_or(0.0)
    }

    fn row(&self, features: &[u32]) -> Row {
        let shared =
            features.iter().copied().filter(|&feature| self.count(feature) > 1 && self.weight(feature) > 0.0);
        Row { shared: shared.collect(), weight: features.iter().map(|&feature| self.weight(feature)).sum() }
    }

    /// A key for each band. In each hash the features race, the heavier the faster, so two rows have the same winner
    /// with a chance equal to their weighted similarity.
    fn keys(&self, row: &Row) -> [u32; BANDS as usize] {
        let mut winners = [[(f32::INFINITY, 0); HASHES_A_BAND]; BANDS as usize];
        for &feature in &row.shared {
            let slowness = self.weight(feature).recip();
            for (race, winner) in (0_u64..).zip(winners.as_flattened_mut()) {
                let uniform = (mix(race << 32 | u64::from(feature)) >> 40) as f32 / (1 << 24) as f32;
                // The time is -ln(1 - u), which is never below u, so most features lose without a logarithm.
                if uniform * slowness < winner.0 {
                    let time = -(-uniform).ln_1p() * slowness;
                    *winner = if time < winner.0 { (time, feature) } else { *winner };
                }
            }
        }
        winners.map(|band| band.iter().fold(0, |key, &(_, feature)| mix(key ^ u64::from(feature))) as u32)
    }

    fn are_near_copies(&self, one: &Row, other: &Row) -> bool {
        let smaller = one.weight.min(other.weight);
        if smaller < SIMILAR_IF_CONTAINED * one.weight.max(other.weight) {
            return false;
        }
        let in_both = one.shared.iter().filter(|feature| other.shared.binary_search(feature).is_ok());
        let common: f32 = in_both.map(|&feature| self.weight(feature)).sum();
        let least = if common >= CONTAINED * smaller { SIMILAR_IF_CONTAINED } else { SIMILAR };
        common >= least * (one.weight + other.weight - common)
    }
}

/// `texts` has each row's lines.
pub(super) fn join<'a>(texts: impl Iterator<Item = impl Iterator<Item = &'a str>>, sets: &mut Sets) {
    let all = Vec::from_iter(texts.map(features));
    let weights = Weights::of(&all);
    let rows = Vec::from_iter(all.into_iter().map(|features| weights.row(&features)));
    let comparable = rows.iter().enumerate().filter(|(_, row)| !row.shared.is_empty());
    let keys = Vec::from_iter(comparable.map(|(position, row)| (position, weights.keys(row))));
    for band in 0..BANDS as usize {
        // Rows that agree on the next band too are the likeliest copies, so they are put side by side.
        let next = (band + 1) % BANDS as usize;
        let mut sorted =
            Vec::from_iter(keys.iter().map(|(position, keys)| (keys[band], keys[next], *position)));
        sorted.sort_unstable();
        for bucket in sorted.chunk_by(|one, other| one.0 == other.0) {
            for (place, &(.., one)) in bucket.iter().enumerate() {
                for &(.., other) in bucket[place + 1..].iter().take(NEIGHBOURS) {
                    if sets.first(one) != sets.first(other)
                        && weights.are_near_copies(&rows[one], &rows[other])
                    {
                        sets.join(one, other);
                    }
                }
            }
        }
    }
}
