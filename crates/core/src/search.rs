//! The terms by which a text is found, in any script.

use std::collections::HashSet;

use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

use crate::Digest;
use crate::retrieval::is_syllabic;
use crate::text::{clip_middle, fold};

/// Of each text. The middle of a longer one is not searched.
const MOST_CHARACTERS: usize = 20_000;
const MOST_SOUGHT: usize = 32;
/// A word of this many letters also finds the words that begin with it. The index has prefixes of these lengths.
const PREFIXES: std::ops::RangeInclusive<usize> = 4..=14;
/// Past these lengths a word is taken for an id or a blob, which is sought whole or not at all.
const LONGEST_WITH_DIGITS: usize = 9;
const LONGEST_WORD: usize = 40;

/// A term that a match must have. It holds no ASCII but letters and digits, so no query language can misread it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Sought {
    pub term: String,
    pub is_prefix: bool,
}

/// The distinct terms of some texts.
pub fn terms<'a>(texts: impl IntoIterator<Item = &'a str>) -> Vec<String> {
    let mut terms = Vec::new();
    for text in texts {
        for run in runs(&clip_middle(text, MOST_CHARACTERS)) {
            match run {
                Run::Word(word) => terms.push(word),
                Run::Unspaced(run) => {
                    terms.extend(run.windows(1).chain(run.windows(2)).map(String::from_iter))
                }
            }
        }
    }
    let mut seen = HashSet::new();
    terms.retain(|term| seen.insert(term.clone()));
    terms
}

/// What a person's query asks for: each of its words, in any order.
pub fn sought(query: &str) -> Vec<Sought> {
    let of_run = |run: Run| match run {
        Run::Word(term) => vec![Sought { is_prefix: PREFIXES.contains(&term.chars().count()), term }],
        Run::Unspaced(run) => {
            let pairs = run.windows(run.len().min(2)).map(String::from_iter);
            pairs.map(|term| Sought { term, is_prefix: false }).collect()
        }
    };
    runs(query).into_iter().flat_map(of_run).take(MOST_SOUGHT).collect()
}

/// A term that stands for exactly this text: three characters of private use, which no word has.
pub fn exact(text: &str) -> String {
    let hash = Digest::of(text).number();
    (0..3)
        .filter_map(|place| char::from_u32(0xF0000 + ((hash >> (16 * place)) & 0xFFFF) as u32 % 0xFFFE))
        .collect()
}

enum Run {
    Word(String),
    /// Of a script that has no spaces between its words, or joins particles to them.
    Unspaced(Vec<char>),
}

fn is_unspaced(c: char) -> bool {
    // Thai and Lao, Myanmar, and Khmer.
    is_syllabic(c) || matches!(c, '\u{0E00}'..='\u{0EFF}' | '\u{1000}'..='\u{109F}' | '\u{1780}'..='\u{17FF}')
}

/// Without letter case or accents. Most text is ASCII, for which the tables would take most of the time.
fn plain(text: &str) -> String {
    if text.is_ascii() {
        return text.to_ascii_lowercase();
    }
    fold(text).nfd().filter(|c| !matches!(c, '\u{0300}'..='\u{036F}')).nfc().collect()
}

fn runs(text: &str) -> Vec<Run> {
    let mut runs = Vec::new();
    for piece in plain(text).split(|c: char| !c.is_alphanumeric() && !is_combining_mark(c)) {
        let piece = Vec::from_iter(piece.chars());
        for run in piece.chunk_by(|a, b| is_unspaced(*a) == is_unspaced(*b)) {
            runs.push(if is_unspaced(run[0]) { Run::Unspaced(run.to_vec()) } else { Run::Word(word(run)) });
        }
    }
    runs
}

fn word(letters: &[char]) -> String {
    let longest = if letters.iter().any(char::is_ascii_digit) { LONGEST_WITH_DIGITS } else { LONGEST_WORD };
    let word = String::from_iter(letters);
    if letters.len() > longest { exact(&word) } else { word }
}
