//! Proposing a grader that fits the expected answers.

use std::collections::BTreeSet;

use serde::Serialize;
use serde_json::Value;

use super::kind::Grader;
use super::several::Graders;
use super::{number, words};
use crate::case::Case;
use crate::text::{fold, normalise};

/// About this many cases are read, from all through the file.
const SAMPLE: usize = 500;
/// Past this, no model is likely to choose the same words.
const SHORT_WORDS: usize = 12;
const RUBRIC: &str = "The answer says what the reference says, and nothing that contradicts it.";

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Suggestion {
    pub grader: Grader,
    /// Why, as a clause.
    pub reason: &'static str,
    /// The lines for `skill.toml`.
    pub toml: String,
}

/// A better grader, where the skill looks for the expected answer word for word and right answers would fail that.
pub fn suggest(present: &Graders, cases: &[Case]) -> Option<Suggestion> {
    let [only] = &present[..] else { return None };
    if !matches!(only.grader, Grader::Equality {} | Grader::Contains { text: None }) {
        return None;
    }
    let answered: Vec<(&Case, &str)> = (cases.iter().filter(|case| case.graders.is_empty()))
        .filter_map(|case| Some((case, case.expected.as_deref()?)))
        .collect();
    let sample: Vec<_> = answered.iter().copied().step_by(answered.len().div_ceil(SAMPLE).max(1)).collect();
    let (grader, reason, lines) = fitting(&sample)?;
    Some(Suggestion { grader, reason, toml: format!("[grader]\n{lines}\n") })
}

fn fitting(sample: &[(&Case, &str)]) -> Option<(Grader, &'static str, String)> {
    let count = |fits: &dyn Fn(&str) -> bool| sample.iter().filter(|(_, answer)| fits(answer)).count();
    // These graders refuse a case whose answer they cannot read, so they must fit every one.
    let all = |fits: &dyn Fn(&str) -> bool| count(fits) == sample.len();
    let most = |fits: &dyn Fn(&str) -> bool| count(fits) * 2 > sample.len();
    let kind = |kind: &str| format!("kind = \"{kind}\"");
    let number = Grader::Number { tolerance: 0.0, relative: false };
    let distinct: BTreeSet<String> = sample.iter().map(|(_, answer)| normalise(answer)).collect();
    let spans = sample.iter().filter(|(case, answer)| is_span(case, answer)).count();
    if sample.is_empty() {
        None
    } else if all(&|answer| serde_json::from_str::<Value>(answer).is_ok_and(|json| json.is_object())) {
        let json = Grader::Json { schema: None, fields: Vec::new() };
        Some((json, "the answers are JSON objects, which can be graded field by field", kind("json")))
    } else if all(&number::has_number) && most(&is_worked) {
        Some((number, "the answers are worked solutions that end in a number", kind("number")))
    } else if distinct.len() * 2 <= sample.len() {
        // Answers that repeat are labels, whatever they look like.
        None
    } else if all(&is_quantity) {
        Some((number, "the answers are numbers, which can be written in several ways", kind("number")))
    } else if spans * 5 >= sample.len() * 4 && count(&|answer| words::count(answer) > 1) > 0 {
        Some((Grader::F1 {}, "the answers are short passages of the input", kind("f1")))
    } else if most(&|answer| words::count(answer) > SHORT_WORDS) {
        let lines = format!("{}\nrubric = \"{RUBRIC}\"", kind("judge"));
        Some((
            Grader::Judge { rubric: RUBRIC.to_owned() },
            "the answers are free text, which no model will repeat word for word",
            lines,
        ))
    } else {
        None
    }
}

fn is_worked(answer: &str) -> bool {
    answer.contains(r"\boxed{") || answer.rsplit_once("####").is_some_and(|(_, end)| is_quantity(end.trim()))
}

/// Digits with a leading zero are a code.
fn is_quantity(answer: &str) -> bool {
    let digits = answer.trim_start_matches(['-', '$', '€', '£']).trim_end_matches('%');
    let is_code = digits.strip_prefix('0').is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()));
    !is_code
        && digits.chars().all(|c| c.is_ascii_digit() || ".,/".contains(c))
        && digits.matches('/').count() < 2
        && number::has_number(digits)
}

/// System messages are not searched, since one may list every label.
fn is_span(case: &Case, answer: &str) -> bool {
    let wanted = normalise(answer);
    let mut texts = case.input.variables.values().chain([&case.input.text]).chain(&case.input.context);
    words::count(answer) <= 3 * SHORT_WORDS && texts.any(|text| fold(text).contains(&wanted))
}
