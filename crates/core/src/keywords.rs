//! The words that set some texts apart from others. A count over hundreds of cases shows what a few quoted ones cannot.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use unicode_segmentation::UnicodeSegmentation;

use crate::text::fold;

/// A keyword is in at least this many of the texts that the ones before it miss, and in this share of all.
const LEAST_TEXTS: usize = 3;
const LEAST_SHARE: f64 = 0.05;
/// Of all the texts that have it, at least this share are the wanted ones.
const LEAST_PRECISION: f64 = 0.7;

/// A named number is tried against this many thresholds.
const THRESHOLDS: usize = 10;

fn words(text: &str) -> Vec<String> {
    fold(text).unicode_words().map(str::to_owned).collect()
}

/// Each number, with the word before it.
fn named_numbers(words: &[String]) -> impl Iterator<Item = (&String, f64)> {
    let named = words.windows(2).filter(|pair| pair[0].starts_with(char::is_alphabetic));
    named.filter_map(|pair| Some((&pair[0], pair[1].parse().ok().filter(|number: &f64| number.is_finite())?)))
}

/// For each word that has a number after it in most texts, values that divide those numbers evenly.
fn thresholds<'a>(texts: &[&'a Vec<String>]) -> HashMap<&'a String, Vec<f64>> {
    let mut numbers: HashMap<&String, Vec<f64>> = HashMap::new();
    for (name, number) in texts.iter().flat_map(|words| named_numbers(words)) {
        numbers.entry(name).or_default().push(number);
    }
    numbers.retain(|_, all| 2 * all.len() > texts.len());
    for all in numbers.values_mut() {
        all.sort_by(f64::total_cmp);
        *all = (1..THRESHOLDS).map(|step| all[(all.len() - 1) * step / THRESHOLDS]).collect();
    }
    numbers
}

/// Its words, each two in a row, and the side of each threshold that its numbers are on.
fn terms(words: &[String], thresholds: &HashMap<&String, Vec<f64>>) -> BTreeSet<String> {
    let runs = words
        .windows(1)
        .chain(words.windows(2))
        .filter(|run| run.iter().all(|word| word.parse::<f64>().is_err()));
    let mut terms = BTreeSet::from_iter(runs.map(|run| run.join(" ")));
    for (name, number) in named_numbers(words) {
        for threshold in thresholds.get(name).into_iter().flatten() {
            let side = if number > *threshold { "above" } else { "at most" };
            terms.insert(format!("{name} {side} {threshold}"));
        }
    }
    terms
}

/// Up to `most` words, pairs or bounds on a number that point to `own` rather than `others`.
pub fn keywords(own: &[&str], others: &[&str], most: usize) -> Vec<String> {
    let [own, others] = [own, others].map(|texts| Vec::from_iter(texts.iter().copied().map(words)));
    let thresholds = thresholds(&Vec::from_iter(own.iter().chain(&others)));
    let mut uncovered = Vec::from_iter(own.iter().map(|words| terms(words, &thresholds)));
    let mut counts: HashMap<String, [usize; 2]> = HashMap::new();
    uncovered.iter().flatten().for_each(|term| counts.entry(term.clone()).or_default()[0] += 1);
    for term in others.iter().flat_map(|words| terms(words, &thresholds)) {
        counts.entry(term).and_modify(|[_, elsewhere]| *elsewhere += 1);
    }
    let precision = |term: &String| counts[term][0] as f64 / (counts[term][0] + counts[term][1] + 1) as f64;
    let least = LEAST_TEXTS.max((LEAST_SHARE * own.len() as f64) as usize);
    let mut chosen = Vec::new();
    while chosen.len() < most {
        let mut covers: BTreeMap<&String, usize> = BTreeMap::new();
        uncovered.iter().flatten().for_each(|term| *covers.entry(term).or_default() += 1);
        let telling =
            covers.into_iter().filter(|(term, count)| *count >= least && precision(term) >= LEAST_PRECISION);
        let worth = telling.map(|(term, count)| (term, count as f64 * precision(term).powi(2)));
        let best = worth.max_by(|a, b| a.1.total_cmp(&b.1).then(b.0.len().cmp(&a.0.len())));
        let Some(best) = best.map(|(term, _)| term.clone()) else { break };
        uncovered.retain(|terms| !terms.contains(&best));
        chosen.push(best);
    }
    chosen
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(own: impl Fn(usize) -> String, other: impl Fn(usize) -> String, expected: &[&str]) {
        let texts = [Vec::from_iter((0..12).map(own)), Vec::from_iter((0..12).map(other))];
        let [own, others] = texts.each_ref().map(|texts| Vec::from_iter(texts.iter().map(String::as_str)));
        assert_eq!(keywords(&own, &others, 5), expected);
    }

    #[test]
    fn words_that_are_common_elsewhere_or_rare_here_are_passed_over() {
        let own = |n: usize| format!("My card {} x{n}", ["was Stolen", "is stolen", "is lost"][n % 3]);
        check(own, |n| format!("My card {}", ["is late", "was bent"][n % 2]), &["stolen", "lost"]);
    }

    #[test]
    fn a_number_points_to_a_label_by_a_threshold() {
        check(
            |n| format!("Amount: {}, day {n}", 600 + n),
            |n| format!("Amount: {}, day {n}", 50 * (n / 2)),
            &["amount above 250"],
        );
    }
}
