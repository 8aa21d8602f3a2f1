//! What a search knows of earlier ones: its skill's archive, and insights from every skill.

use std::collections::BTreeMap;

use hivewright_core::Score;
use hivewright_core::case::Case;
use hivewright_core::skill::delta::Operator;
use hivewright_store::Store;
use hivewright_store::strategies::{Archived, Insight};

use super::policy::{MAX_ITEMS, OperatorRecord};
use crate::Result;

const HINTS: usize = 3;

#[derive(Default)]
pub(crate) struct History {
    pub(crate) archive: Vec<Archived>,
    pub(crate) insights: Vec<Insight>,
}

/// Where a variant stands among the others.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize)]
pub struct Rank {
    pub children: usize,
    /// Cases on which none did better, and some did worse.
    pub best_on: usize,
    /// It is best on some case, and no other variant does all that it does and more.
    pub on_front: bool,
}

/// A case's name in the archive.
pub(super) fn key(case: &Case) -> String {
    case.id().short().to_owned()
}

/// The cases that both ran, and on which `first` did better.
pub(super) fn leads(first: &Archived, second: &Archived) -> usize {
    first
        .scores
        .iter()
        .filter(|(case, own)| second.scores.get(*case).is_some_and(|other| *own > other))
        .count()
}

fn dominates(first: &Archived, second: &Archived) -> bool {
    second.scores.iter().all(|(case, other)| first.scores.get(case).is_some_and(|own| own >= other))
        && leads(first, second) > 0
}

pub(crate) fn ranks(archive: &[Archived]) -> Vec<Rank> {
    let mut spans: BTreeMap<&String, (f64, f64)> = BTreeMap::new();
    for (case, score) in archive.iter().flat_map(|variant| &variant.scores) {
        let (worst, best) = spans.entry(case).or_insert((1.0, 0.0));
        *worst = worst.min(score.get());
        *best = best.max(score.get());
    }
    let is_best =
        |(case, score): &(&String, &Score)| score.get() > spans[case].0 && score.get() >= spans[case].1;
    let rank = |variant: &Archived| {
        let best_on = variant.scores.iter().filter(is_best).count();
        Rank {
            children: archive.iter().filter(|other| other.parents.contains(&variant.digest)).count(),
            best_on,
            on_front: best_on > 0 && !archive.iter().any(|other| dominates(other, variant)),
        }
    };
    archive.iter().map(rank).collect()
}

pub(crate) fn operator_records(insights: &[Insight]) -> [OperatorRecord; Operator::ALL.len()] {
    Operator::ALL.map(|name| {
        let lifts = || insights.iter().filter(|insight| insight.operator == name).map(|insight| insight.lift);
        let tried = lifts().count();
        let wins = lifts().filter(|&lift| lift > 0.0).count();
        OperatorRecord {
            name,
            tried,
            wins,
            lift: lifts().fold(0.0, |sum, lift| sum + lift) / tried.max(1) as f64,
        }
    })
}

impl History {
    pub(crate) async fn of(store: &Store, skill: &str) -> Result<Self> {
        // One place among the policy's items is kept for the live version.
        let each = (MAX_ITEMS as u32 - 1) / 2;
        Ok(Self { archive: store.archive(skill, each).await?, insights: store.insights().await? })
    }

    /// Learns from a search without storing anything.
    pub(crate) fn absorb(&mut self, variants: Vec<Archived>, insights: Vec<Insight>) {
        for variant in variants {
            match self.archive.iter_mut().find(|known| known.digest == variant.digest) {
                Some(known) => *known = known.clone().updated(variant),
                None => self.archive.push(variant),
            }
        }
        self.archive.drain(..self.archive.len().saturating_sub(MAX_ITEMS - 1));
        self.insights.extend(insights);
    }

    /// Whether an operator has ever improved on a parent of this skill.
    pub(super) fn has_proved(&self, operator: Operator) -> bool {
        self.archive.iter().any(|variant| variant.operator == Some(operator) && variant.lift > 0.0)
    }

    pub(super) fn missed_by(&self, case: &Case) -> usize {
        let key = key(case);
        self.archive
            .iter()
            .filter(|variant| variant.scores.get(&key).is_some_and(|it| *it < Score::ONE))
            .count()
    }

    /// The written changes that helped most, on any skill. Rules are about one skill's answers.
    pub(super) fn hints(&self) -> Vec<&str> {
        let mut helped: Vec<&Insight> = self
            .insights
            .iter()
            .filter(|insight| {
                insight.operator.reflects() && insight.operator != Operator::Rules && insight.lift > 0.0
            })
            .collect();
        helped.sort_by(|a, b| b.lift.total_cmp(&a.lift));
        helped.dedup_by_key(|insight| &insight.change);
        helped.into_iter().take(HINTS).map(|insight| insight.change.as_str()).collect()
    }
}
