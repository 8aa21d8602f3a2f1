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

fn words(text: &str) -> impl Iterator<Item = String> {
    text.unicode_words().map(str::to_lowercase)
}

/// True quotations can still be about something else. That shows if the question has names which the sources know, and
/// the document, apart from its headings, has none of them.
fn off_topic(document: &str, sources: &[String], goal: &str) -> Option<String> {
    let later_words = goal.unicode_sentences().flat_map(|sentence| sentence.unicode_words().skip(1));
    let names = later_words.filter(|word| word.starts_with(char::is_uppercase) && word.chars().count() > 2);
    let names = HashSet::<String>::from_iter(names.map(str::to_lowercase));
    let mentions =
        |text: &&str| HashSet::<String>::from_iter(words(text).filter(|word| names.contains(word))).len();
    if document.lines().filter(|line| !line.starts_with('#')).any(|line| mentions(&line) > 0) {
        return None;
    }
    let sentences = sources.iter().flat_map(|source| source.unicode_sentences());
    let closest = sentences.max_by_key(mentions).filter(|sentence| mentions(sentence) > 0)?;
    Some(format!(
        "The report does not mention what the question names. A source says: \"{}\"",
        one_line(closest, 600)
    ))
}

/// `goal` may be quoted too, but is not a source.
pub fn problem(document: &str, sources: &[String], goal: &str) -> Option<String> {
    let read = Vec::from_iter(sources.iter().map(|source| letters(source)));
    let is_in = |text: &str, quotation: &str| GAP.split(quotation).all(|part| text.contains(&letters(part)));
    let asked = letters(goal);
    let quotations = QUOTED.captures_iter(document).map(|found| found.extract::<1>().1[0]);
    let quotations = quotations.filter(|quotation| quotation.unicode_words().count() >= LEAST_WORDS);
    let (found, mut missing): (Vec<&str>, Vec<&str>) = quotations
        .take(MOST_CHECKED)
        .partition(|quotation| read.iter().any(|source| is_in(source, quotation)));
    missing.retain(|quotation| !is_in(&asked, quotation));
    if missing.is_empty() && found.is_empty() {
        let advice =
            "Support each finding with a sentence copied exactly from a source, in \"double quotes\".";
        return Some(format!("Nothing is quoted. {advice}"));
    }
    if missing.is_empty() {
        return off_topic(document, sources, goal);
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
