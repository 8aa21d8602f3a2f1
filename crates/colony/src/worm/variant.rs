//! One version that a search tries, and how it has scored.

use hivewright_core::candidate::Tried;
use hivewright_core::skill::delta::{Change, Operator};
use hivewright_core::{Digest, Score};

use crate::planner::Subject;

pub(super) struct Variant {
    /// All that sets it apart from the live version.
    pub(super) changes: Vec<Change>,
    pub(super) subject: Subject,
    pub(super) digest: Digest,
    pub(super) parents: Vec<Digest>,
    /// What made it in this search, if anything did.
    pub(super) operator: Option<Operator>,
    /// On the first cases of the race, in order.
    pub(super) scores: Vec<Option<Score>>,
}

impl Variant {
    pub(super) fn new(changes: Vec<Change>, subject: Subject, digest: Digest) -> Self {
        Self { changes, subject, digest, parents: Vec::new(), operator: None, scores: Vec::new() }
    }

    pub(super) fn mean(&self, cases: usize) -> f64 {
        let graded: Vec<f64> = self.scores.iter().take(cases).flatten().map(|score| score.get()).collect();
        graded.iter().sum::<f64>() / graded.len().max(1) as f64
    }

    /// On the cases that both ran.
    pub(super) fn lead_over(&self, other: &Self) -> f64 {
        let shared = self.scores.len().min(other.scores.len());
        self.mean(shared) - other.mean(shared)
    }

    pub(super) fn record(&self) -> Tried {
        let cases = self.scores.len();
        Tried {
            changes: self.changes.iter().map(Change::describe).collect(),
            cases,
            search_score: self.mean(cases),
        }
    }
}
