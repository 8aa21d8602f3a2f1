//! SentencePiece's Unigram model, which splits a word into the pieces whose scores have the highest sum.
//!
//! The `tokenizers` crate has one too, but its trie has a hash map in every node, and takes hundreds of megabytes for
//! a multilingual vocabulary. Here the pieces are a sorted list.

use anyhow::{Result, ensure};
use serde::Deserialize;

/// How far an unknown character scores below the rarest piece, as in SentencePiece.
const UNKNOWN_PENALTY: f64 = 10.0;

pub(super) struct Unigram {
    /// Sorted by text.
    pieces: Vec<Piece>,
    unknown: u32,
    unknown_score: f64,
}

struct Piece {
    text: Box<[u8]>,
    score: f64,
    id: u32,
}

#[derive(Deserialize)]
struct UnigramFile {
    vocab: Vec<(String, f64)>,
    unk_id: u32,
    #[serde(default)]
    byte_fallback: bool,
}

/// The last step of the best way to some place in a word.
#[derive(Clone, Copy)]
struct Step {
    total: f64,
    start: usize,
    id: u32,
}

impl Unigram {
    /// `markers` are left out, so that no text can spell one.
    pub(super) fn read(json: &str, markers: &[u32]) -> Result<Self> {
        let file: UnigramFile = serde_json::from_str(json)?;
        ensure!(!file.byte_fallback, "its byte_fallback is not supported");
        let lowest = file.vocab.iter().map(|&(_, score)| score).fold(0.0, f64::min);
        let mut pieces: Vec<Piece> = (file.vocab.into_iter().zip(0..))
            .map(|((text, score), id)| Piece { text: text.into_bytes().into(), score, id })
            .collect();
        pieces.retain(|piece| !markers.contains(&piece.id));
        pieces.sort_unstable_by(|a, b| a.text.cmp(&b.text));
        Ok(Self { pieces, unknown: file.unk_id, unknown_score: lowest - UNKNOWN_PENALTY })
    }

    /// Viterbi's algorithm. A run of unknown characters is one token.
    pub(super) fn tokenize(&self, word: &str) -> Vec<u32> {
        let mut best = vec![Step { total: f64::NEG_INFINITY, start: 0, id: self.unknown }; word.len() + 1];
        best[0].total = 0.0;
        for (start, character) in word.char_indices() {
            let before = best[start].total;
            let pieces = self
                .prefixes(&word.as_bytes()[start..])
                .map(|piece| (piece.text.len(), piece.score, piece.id));
            for (length, score, id) in
                pieces.chain([(character.len_utf8(), self.unknown_score, self.unknown)])
            {
                if before + score > best[start + length].total {
                    best[start + length] = Step { total: before + score, start, id };
                }
            }
        }
        let mut tokens = Vec::new();
        let mut end = word.len();
        while end > 0 {
            tokens.push(best[end].id);
            end = best[end].start;
        }
        tokens.reverse();
        tokens.dedup_by(|a, b| *a == self.unknown && *b == self.unknown);
        tokens
    }

    /// The pieces that `text` begins with. Each byte narrows the list to those that agree so far.
    fn prefixes(&self, text: &[u8]) -> impl Iterator<Item = &Piece> {
        let narrowed = text.iter().enumerate().scan(&self.pieces[..], |rest, (depth, byte)| {
            *rest = &rest[rest.partition_point(|piece| piece.text.get(depth) < Some(byte))..];
            *rest = &rest[..rest.partition_point(|piece| piece.text.get(depth) == Some(byte))];
            rest.first().map(|shortest| (shortest.text.len() == depth + 1).then_some(shortest))
        });
        narrowed.flatten()
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use serde_json::json;
    use tokenizers::Model;

    use super::*;

    #[test]
    fn words_are_split_as_the_library_splits_them() {
        let mut rng = fastrand::Rng::with_seed(7);
        let mut word = |letters: &[char], longest: usize| -> String {
            (0..rng.usize(1..=longest)).map(|_| letters[rng.usize(..letters.len())]).collect()
        };
        let texts: BTreeSet<String> = (0..60).map(|_| word(&['a', 'b', 'é', '語', '話'], 4)).collect();
        // Few different scores, so that there are ties.
        let scored = texts.into_iter().zip([-1.0, -2.0, -3.5].into_iter().cycle());
        let vocab: Vec<(String, f64)> = [("<unk>".to_owned(), 0.0)].into_iter().chain(scored).collect();
        let ours = Unigram::read(&json!({ "vocab": vocab, "unk_id": 0 }).to_string(), &[0]).unwrap();
        let library = tokenizers::models::unigram::Unigram::from(vocab, Some(0), false).unwrap();
        for _ in 0..2000 {
            let word = word(&['a', 'b', 'é', '語', '話', '?'], 12);
            let expected: Vec<u32> = library.tokenize(&word).unwrap().iter().map(|token| token.id).collect();
            assert_eq!(ours.tokenize(&word), expected, "{word}");
        }
    }

    #[test]
    fn no_text_spells_a_marker() {
        let model = json!({ "vocab": [["?", 0], ["<s>", 0], ["<", -1], ["s>", -1]], "unk_id": 0 });
        assert_eq!(Unigram::read(&model.to_string(), &[0, 1]).unwrap().tokenize("<s>"), [2, 3]);
    }
}
