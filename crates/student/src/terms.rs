//! How alike texts are in their wording: the cosine of their TF-IDF vectors over words, pairs of words and runs of
//! letters. It catches what an encoder blurs, such as product names and negations.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::Hasher;

use hivewright_core::retrieval;
use hivewright_core::text::{clip, fold};

/// More would make the weights large, and say little that the beginning does not.
const MAX_CHARS: usize = 500;

/// The rows that have each term, in order.
pub(crate) type Postings = BTreeMap<u32, Vec<u16>>;

/// The same in every release, since weights hold these.
pub(crate) fn hash(text: &str) -> u64 {
    let mut hasher = fnv::FnvHasher::default();
    hasher.write(text.as_bytes());
    hasher.finish()
}

pub(crate) fn terms(text: &str) -> BTreeSet<u32> {
    let text = fold(&clip(text, MAX_CHARS));
    let words = Vec::from_iter(text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()));
    let pairs = words.windows(2).map(|pair| pair.join("\t"));
    retrieval::terms(&text).into_iter().chain(pairs).map(|term| (hash(&term) >> 24) as u32).collect()
}

pub(crate) fn postings(texts: &[String]) -> Postings {
    let mut postings = Postings::new();
    for (row, text) in (0..).zip(texts) {
        terms(text).into_iter().for_each(|term| postings.entry(term).or_default().push(row));
    }
    postings
}

pub(crate) struct TermIndex {
    pub(crate) postings: Postings,
    /// One over the length of each row's vector.
    scales: Vec<f32>,
}

/// The square of a term's inverse document frequency.
fn weight(holders: usize, rows: usize) -> f32 {
    (((rows + 1) as f32 / (holders + 1) as f32).ln() + 1.0).powi(2)
}

impl TermIndex {
    /// No posting may name a row beyond `rows`.
    pub(crate) fn new(postings: Postings, rows: usize) -> Self {
        let mut squares = vec![0.0_f32; rows];
        for holders in postings.values() {
            let weight = weight(holders.len(), rows);
            holders.iter().for_each(|&row| squares[usize::from(row)] += weight);
        }
        Self { postings, scales: squares.into_iter().map(|square| square.max(1.0).sqrt().recip()).collect() }
    }

    /// The cosine of `text` with each row. Terms that no row has are ignored.
    pub(crate) fn cosines(&self, text: &str) -> Vec<f32> {
        let mut products = vec![0.0; self.scales.len()];
        let mut square = 0.0_f32;
        for holders in terms(text).iter().filter_map(|term| self.postings.get(term)) {
            let weight = weight(holders.len(), self.scales.len());
            square += weight;
            holders.iter().for_each(|&row| products[usize::from(row)] += weight);
        }
        let own = square.max(1.0).sqrt().recip();
        products.iter_mut().zip(&self.scales).for_each(|(product, scale)| *product *= scale * own);
        products
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stored_weights_find_their_terms_in_this_release_too() {
        let terms = terms("Where's my CARD? 退款");
        assert_eq!((terms.len(), terms.iter().fold(0, |all, term| all ^ term)), (23, 1_581_485_830));
    }
}
