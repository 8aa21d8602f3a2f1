//! Whether a text is finished: it has its parts, its length, and words of its own.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;
use unicode_segmentation::UnicodeSegmentation;

use super::{MOST_NAMED, letters};
use crate::text::one_line;

/// A shorter sentence may well stand twice, as a heading or a refrain does.
const LONG_SENTENCE_WORDS: usize = 8;
const LEAST_SECTION_WORDS: usize = 2;

static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)lorem ipsum|\[(?:insert|your|add|todo|tbd|placeholder)\b[^\]]*\](?:[^(]|$)")
        .expect("the pattern is valid")
});
static LENGTH: LazyLock<Regex> = LazyLock::new(|| {
    let bound = "(?:(?<most>at most|under|up to|no more than|fewer than|less than|maximum(?: of)?)|(?<least>at least|over|more than|minimum(?: of)?))";
    Regex::new(&format!(r"(?i)(?:{bound} )?(?:(?<from>\d[\d,]*)(?: to |[-–]))?(?<to>\d[\d,]*)[ -]words?\b"))
        .expect("the pattern is valid")
});

/// `instructions` are the skill's, which a weak model copies out instead of following them.
pub fn problem(text: &str, headings: &[String], goal: &str, instructions: &str) -> Option<String> {
    let sentences = text.unicode_sentences().filter(|it| it.unicode_words().count() >= LONG_SENTENCE_WORDS);
    let sentences = Vec::from_iter(sentences.map(letters));
    let instructions = letters(instructions);
    let copied = sentences.iter().filter(|sentence| instructions.contains(*sentence)).count();
    let repeated = sentences.len() - HashSet::<&String>::from_iter(&sentences).len();
    let placeholder = PLACEHOLDER.find(text).map(|found| one_line(found.as_str(), 60));
    let problems = [
        text.unicode_words().next().is_none().then(|| "It is empty.".to_owned()),
        (3 * copied > sentences.len())
            .then(|| "It copies your instructions; write what the goal asks for.".to_owned()),
        (4 * repeated > sentences.len()).then(|| "It repeats its own sentences.".to_owned()),
        placeholder.map(|placeholder| format!("It still has the placeholder {placeholder}")),
        length_problem(text.unicode_words().count(), goal),
    ];
    let missing = headings.iter().filter(|heading| !has_section(text, heading)).take(MOST_NAMED);
    let missing =
        missing.map(|heading| format!("It needs the heading \"## {heading}\", with text under it."));
    problems.into_iter().flatten().chain(missing).reduce(|first, next| format!("{first}\n{next}"))
}

/// A goal that names one length is held to it. A length that is no bound may be missed by a third.
fn length_problem(words: usize, goal: &str) -> Option<String> {
    let [asked] = &Vec::from_iter(LENGTH.captures_iter(goal))[..] else { return None };
    let number = |name| asked.name(name)?.as_str().replace(',', "").parse::<u32>().ok().map(|it| it as usize);
    let to = number("to")?;
    let from = number("from").unwrap_or(to);
    let allowed = match (asked.name("most"), asked.name("least")) {
        (Some(_), _) => 0..=to,
        (_, Some(_)) => from..=usize::MAX,
        _ => from - from / 3..=to + to / 3,
    };
    let remedy = if words < from { "Write more" } else { "Shorten it" };
    (!allowed.contains(&words))
        .then(|| format!("It has {words} words, and the goal says {:?}. {remedy}.", &asked[0]))
}

/// The section runs to the next heading that is as high as its own.
fn has_section(text: &str, heading: &str) -> bool {
    let level = |line: &str| match line.chars().take_while(|c| *c == '#').count() {
        0 => (line.starts_with("**") && line.trim_end_matches([':', ' ']).ends_with("**")).then_some(7),
        marks => Some(marks),
    };
    let wanted = letters(heading);
    let mut lines = text.lines().map(str::trim);
    let is_named = |line: &str| letters(line).trim_start_matches(char::is_numeric).starts_with(&wanted);
    let Some(own) = lines.by_ref().find_map(|line| level(line).filter(|_| is_named(line))) else {
        return false;
    };
    let body = lines.take_while(|line| level(line).is_none_or(|level| level > own));
    body.flat_map(UnicodeSegmentation::unicode_words).nth(LEAST_SECTION_WORDS - 1).is_some()
}
