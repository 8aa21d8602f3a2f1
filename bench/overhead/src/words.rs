//! Generated text.

const VOCABULARY: f64 = 50_000.0;
/// The commoner letters stand here more often.
const LETTERS: &[u8] = b"eeeeetttaaaoooiiinnnssshhrrddllcumwfgypbvk";

/// Words whose frequencies follow Zipf's law, the commoner ones shorter.
pub(crate) fn message(random: &mut fastrand::Rng, words: usize) -> String {
    let word = |_| {
        let rank = VOCABULARY.powf(random.f64()) as u64;
        let mut spelling = fastrand::Rng::with_seed(rank);
        String::from_iter(
            (0..2 + rank.ilog2() / 2).map(|_| char::from(LETTERS[spelling.usize(..LETTERS.len())])),
        )
    };
    Vec::from_iter((0..words).map(word)).join(" ")
}
