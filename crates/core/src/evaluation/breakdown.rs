//! A score taken apart: by grader, by JSON field and by label.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::Serialize;

use super::case_result::CaseResult;
use crate::Score;
use crate::evidence::Graded;
use crate::marks::{Facet, marks};

/// Where keys or names are data, there could be one for every case. The most common are kept.
const MAX_PARTS: usize = 100;
const MAX_LABELS: usize = 200;
/// This many distinct answers are taken as labels as soon as one repeats. More must each come twice on average.
const FEW_LABELS: usize = 10;

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct PartScore {
    pub name: String,
    pub score: f64,
    pub cases: usize,
}

fn means(scores: impl Iterator<Item = (String, Score)>) -> Vec<PartScore> {
    let mut sums: BTreeMap<String, (f64, usize)> = BTreeMap::new();
    for (name, score) in scores {
        let (sum, count) = sums.entry(name).or_default();
        *sum += score.get();
        *count += 1;
    }
    let mean = |(name, (sum, cases))| PartScore { name, score: sum / cases as f64, cases };
    let mut parts = Vec::from_iter(sums.into_iter().map(mean));
    parts.sort_by_key(|part| Reverse(part.cases));
    parts.truncate(MAX_PARTS);
    parts
}

fn graded(results: &[CaseResult]) -> impl Iterator<Item = &CaseResult> {
    results.iter().filter(|result| result.graded.score.is_some())
}

pub(super) fn by_grader(results: &[CaseResult]) -> Vec<PartScore> {
    let scores = graded(results).flat_map(|result| &result.graded.scores);
    means(scores.filter_map(|part| Some((part.name.clone(), part.score?))))
}

pub(super) fn by_field(results: &[CaseResult]) -> Vec<PartScore> {
    let fields = |result: &CaseResult| {
        // A grader may look at only some fields, so its score says nothing about the others.
        let answer = Graded { output: result.graded.output.clone(), ..Graded::default() };
        marks(&result.case, &answer).into_iter().filter_map(|mark| match mark.facet {
            Facet::Field(name) => Some((name, mark.is_right.into())),
            _ => None,
        })
    };
    means(graded(results).flat_map(fields))
}

/// Of one case's calls to the model, in milliseconds.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub struct Latency {
    pub median: u64,
    pub p95: u64,
}

impl Latency {
    pub(super) fn of(results: &[CaseResult]) -> Self {
        let mut all = Vec::from_iter(graded(results).map(|result| result.graded.latency_ms));
        all.sort_unstable();
        let at = |percent: usize| all.get((all.len() * percent).div_ceil(100).saturating_sub(1)).copied();
        Self { median: at(50).unwrap_or_default(), p95: at(95).unwrap_or_default() }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Confusion {
    pub labels: Vec<String>,
    /// A row for each expected label. It has a column for each label as the answer, and a last for any other answer.
    pub counts: Vec<Vec<usize>>,
}

impl Confusion {
    pub(super) fn of(results: &[CaseResult]) -> Option<Self> {
        let mut spellings: BTreeMap<Facet, &str> = BTreeMap::new();
        let mut seen = Vec::new();
        for CaseResult { case, graded, .. } in graded(results) {
            let Some(expected) = &case.expected else { continue };
            let mark = marks(case, graded).pop().filter(|mark| matches!(mark.facet, Facet::Label(_)))?;
            spellings.entry(mark.facet.clone()).or_insert(expected);
            seen.push(mark);
        }
        let count = spellings.len();
        let repeats = if count <= FEW_LABELS { seen.len() > count } else { seen.len() >= 2 * count };
        if !(2..=MAX_LABELS).contains(&count) || !repeats {
            return None;
        }
        let facets = Vec::from_iter(spellings.keys());
        let place = |facet: &Facet| facets.binary_search(&facet).unwrap_or(count);
        let mut counts = vec![vec![0; count + 1]; count];
        for mark in &seen {
            let given = if mark.is_right { Some(&mark.facet) } else { mark.given.as_ref() };
            counts[place(&mark.facet)][given.map_or(count, place)] += 1;
        }
        Some(Self { labels: spellings.values().map(|label| (*label).to_owned()).collect(), counts })
    }
}
