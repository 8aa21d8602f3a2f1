//! Whether a document's quotations are in its sources.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;
use unicode_segmentation::UnicodeSegmentation;

use super::{MOST_NAMED, letters};
use crate::text::one_line;

/// Fewer words in quotation marks are a term or a name.
const LEAST_WORDS: usize = 4;
/// Each is looked for in all the sources.
const MOST_CHECKED: usize = 500;

static QUOTED: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?m)"([^"\n]*)"|“([^”\n]*)”|„([^“\n]*)“|«([^»\n]*)»|「([^」\n]*)」|^>([^"“„«「\n]+)$"#)
        .expect("the pattern is valid")
});
/// What a writer leaves out of a quotation, or adds to it.
static GAP: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"…|\.\.\.|\[[^\]]*\]").expect("the pattern is valid"));

/// The sentence that has most of the quotation's words, if it has a fair share of them.
fn nearest<'a>(quotation: &str, sources: &'a [String]) -> Option<&'a str> {
    let wanted = HashSet::<&str>::from_iter(quotation.unicode_words());
    let shared = |sentence: &&str| wanted.intersection(&sentence.unicode_words().collect()).count();
    let sentences = sources.iter().flat_map(|source| source.unicode_sentences());
    sentences.max_by_key(shared).filter(|sentence| 3 * shared(sentence) >= wanted.len())
}

/// `goal` may be quoted too, but is not a source.
pub fn problem(document: &str, sources: &[String], goal: &str) -> Option<String> {
    let read = Vec::from_iter(sources.iter().map(|source| letters(source)));
    let is_in = |text: &str, quotation: &str| GAP.split(quotation).all(|part| text.contains(&letters(part)));
    let goal = letters(goal);
    let quotations = QUOTED.captures_iter(document).map(|found| found.extract::<1>().1[0]);
    let quotations = quotations.filter(|quotation| quotation.unicode_words().count() >= LEAST_WORDS);
    let (found, mut missing): (Vec<&str>, Vec<&str>) = quotations
        .take(MOST_CHECKED)
        .partition(|quotation| read.iter().any(|source| is_in(source, quotation)));
    missing.retain(|quotation| !is_in(&goal, quotation));
    if missing.is_empty() {
        return found.is_empty().then(|| {
            "Nothing is quoted. Support each finding with a sentence copied exactly from a source, in \"double \
             quotes\"."
                .to_owned()
        });
    }
    let named = missing.iter().take(MOST_NAMED).map(|quotation| {
        let real =
            nearest(quotation, sources).map(|real| format!(" The source says: \"{}\"", one_line(real, 600)));
        format!("\n\"{}\"{}", one_line(quotation, 80), real.unwrap_or_default())
    });
    Some(format!(
        "These are in no source. Copy a source's exact words, or remove them:{}",
        String::from_iter(named)
    ))
}
