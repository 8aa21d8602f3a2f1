//! Whether the numbers in a document follow from its sources.

use std::collections::{BTreeMap, HashSet};
use std::sync::LazyLock;

use regex::Regex;
use unicode_segmentation::UnicodeSegmentation;

use super::MOST_NAMED;
use crate::numbers::Notation;
use crate::text::{fold, one_line};

/// A whole number up to this is as likely to count the document's own points, as in "the top 3".
const SMALL: f64 = 10.0;
/// A longer text in a table is a remark, and not a name.
const MAX_LABEL_WORDS: usize = 4;
/// The share by which a figure may be off after one of [`HEDGES`].
const HEDGED: f64 = 0.05;
const HEDGES: [&str; 9] =
    ["about", "around", "approximately", "roughly", "nearly", "almost", "over", "than", "under"];

static NUMBER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\b(\d+(?:[.,]\d+)*)(?:(\s?%|(?:[kKM]|bn|\s(?:percent|thousand|million|billion))\b)|\b)")
        .expect("the pattern is valid")
});
/// Addresses, and the numbers of headings, items and references.
static NOT_FIGURES: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"https?://\S+|^[\s#*]*\d+(?:\.\d+)*[.)]\s|^#+\s*\d+(?:\.\d+)+\s|\[\d+\]")
        .expect("the pattern is valid")
});

/// Numbers that are known to be true, each under the label of the row or group that it belongs to.
#[derive(Debug, Default)]
pub struct Facts {
    /// The empty label is for those that belong to no one row or group.
    by_label: BTreeMap<String, Vec<f64>>,
}

/// A number as a document has it.
struct Figure<'a> {
    written: &'a str,
    /// What it may mean, each with how far rounding can have moved it.
    readings: Vec<(f64, f64)>,
}

impl Facts {
    pub fn add(&mut self, label: &str, value: f64) {
        let label = words(label);
        if label.len() <= MAX_LABEL_WORDS && value.is_finite() {
            self.by_label.entry(label.join(" ")).or_default().push(value.abs());
        }
    }

    /// Adds each number in `text`, with no label.
    pub fn add_text(&mut self, text: &str) {
        for figure in NUMBER.captures_iter(text).map(|found| figure(&found, false)) {
            figure.readings.into_iter().for_each(|(value, _)| self.add("", value));
        }
    }

    /// Adds the rows of a table whose cells are parted by ` | `. A number is under each text of its row.
    pub fn add_rows(&mut self, table: &str) {
        for row in table.lines() {
            let (numbers, texts): (Vec<&str>, Vec<&str>) =
                row.split(" | ").partition(|cell| cell.parse::<f64>().is_ok());
            let labels = if texts.is_empty() { &[""][..] } else { &texts };
            for value in numbers.iter().filter_map(|cell| cell.parse().ok()) {
                labels.iter().for_each(|label| self.add(label, value));
            }
            texts.into_iter().for_each(|text| self.add_text(text));
        }
    }

    /// A sentence that names labels may have their figures, and those with no label. Any other may have any figure.
    pub fn problem(mut self, document: &str, needs_figures: bool) -> Option<String> {
        self.by_label.values_mut().for_each(|values| values.sort_by(f64::total_cmp));
        let mut all = Vec::from_iter(self.by_label.values().flatten().copied());
        all.sort_by(f64::total_cmp);
        let mut has_figures = false;
        let mut wrong = Vec::new();
        for line in document.lines().map(|line| NOT_FIGURES.replace_all(line, " ")) {
            for sentence in line.unicode_sentences() {
                let named = self.named_in(sentence);
                let known = if named.is_empty() { vec![&all] } else { [named, self.unlabelled()].concat() };
                for figure in figures(sentence) {
                    has_figures = true;
                    if !figure.is_small() && !known.iter().any(|values| figure.is_among(values)) {
                        wrong.push(format!("\n{} in \"{}\"", figure.written, one_line(sentence, 120)));
                    }
                }
            }
        }
        if wrong.is_empty() {
            return (needs_figures && !has_figures).then(|| "It gives no figure from the data.".to_owned());
        }
        let named = String::from_iter(wrong.into_iter().take(MOST_NAMED));
        Some(format!(
            "These figures do not follow from the data. Look each one up or compute it, or remove it:{named}"
        ))
    }

    fn unlabelled(&self) -> Vec<&Vec<f64>> {
        Vec::from_iter(self.by_label.get(""))
    }

    fn named_in(&self, sentence: &str) -> Vec<&Vec<f64>> {
        let words = words(sentence);
        let runs = (1..=MAX_LABEL_WORDS).flat_map(|length| words.windows(length)).map(|run| run.join(" "));
        // A year or a letter in a sentence does not show which row it is about.
        let labels = runs.filter(|run| run.len() > 1 && run.contains(char::is_alphabetic));
        HashSet::<String>::from_iter(labels).iter().filter_map(|label| self.by_label.get(label)).collect()
    }
}

impl Figure<'_> {
    fn is_small(&self) -> bool {
        self.written.parse::<u32>().is_ok_and(|whole| f64::from(whole) <= SMALL)
    }

    /// `values` are sorted.
    fn is_among(&self, values: &[f64]) -> bool {
        self.readings.iter().any(|(value, slack)| {
            let next = values.get(values.partition_point(|known| *known < value - slack));
            next.is_some_and(|known| *known <= value + slack)
        })
    }
}

fn words(text: &str) -> Vec<String> {
    fold(text)
        .split_word_bounds()
        .flat_map(|word| word.split(['\'', '’']).next())
        .filter(|word| word.contains(char::is_alphanumeric))
        .map(str::to_owned)
        .collect()
}

fn figures(sentence: &str) -> impl Iterator<Item = Figure<'_>> {
    NUMBER.captures_iter(sentence).map(|found| {
        let before = sentence[..found.get_match().start()].trim_end_matches(|c: char| !c.is_alphabetic());
        let word = before.rsplit(' ').next().unwrap_or_default();
        figure(&found, HEDGES.iter().any(|hedge| hedge.eq_ignore_ascii_case(word)))
    })
}

fn figure<'a>(found: &regex::Captures<'a>, is_hedged: bool) -> Figure<'a> {
    let scales: &[f64] = match found.get(2).map_or("", |unit| unit.as_str().trim()) {
        "%" | "percent" => &[1.0, 0.01],
        "k" | "K" | "thousand" => &[1e3, 1.0],
        "M" | "million" => &[1e6, 1.0],
        "bn" | "billion" => &[1e9, 1.0],
        _ => &[1.0],
    };
    let read = |notation: Notation| {
        let plain = notation.respell(&found[1])?;
        let decimals = plain.split_once('.').map(|(_, decimals)| decimals.len() as i32);
        let value: f64 = plain.parse().ok()?;
        let rounding = 0.5001 * 10_f64.powi(-decimals.unwrap_or(0));
        Some((value, if is_hedged { rounding.max(HEDGED * value) } else { rounding }))
    };
    let mut readings = Vec::from_iter([Notation::Point, Notation::Comma].into_iter().filter_map(read));
    // Read as a decimal, 1,200 would match any 1.2.
    if readings.len() == 2 {
        readings.retain(|(value, _)| value.fract() == 0.0 || !found[1].contains(','));
    }
    let scaled =
        readings.iter().flat_map(|(value, slack)| scales.iter().map(move |by| (value * by, slack * by)));
    let readings = Vec::from_iter(scaled);
    // What is no number in either notation, such as a date or a version, is its first part.
    let first = || found[1].split(['.', ',']).next()?.parse().ok().map(|part| (part, 0.0));
    let readings = if readings.is_empty() { Vec::from_iter(first()) } else { readings };
    Figure { written: found.get_match().as_str(), readings }
}
