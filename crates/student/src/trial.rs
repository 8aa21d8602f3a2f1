//! Counting how a student does on rows that it has not seen.

use std::collections::BTreeMap;

use hivewright_core::Digest;
use hivewright_core::budget::Usd;
use hivewright_core::case::Case;
use hivewright_core::gate::{Tally, is_shown_worse};
use hivewright_core::regression::{Facet, Regression};
use hivewright_core::student::{Check, Threshold};

use crate::answers::Answers;
use crate::guess::Guess;

/// A label that the student never gives is lost if it answers this many of that label's rows wrongly.
const LEAST_LOST: usize = 3;

/// The student's guess on the one row that stands for a group.
#[derive(Debug, Clone)]
pub struct Attempt {
    row: Digest,
    /// `None` where it leaves the row to the model whatever its threshold.
    pub(crate) guess: Option<Guess>,
    is_right: bool,
    /// Each label of the right answer, and whether the guess has it.
    labels: Vec<(Facet, bool)>,
    is_recorded: bool,
}

impl Attempt {
    /// `is_recorded` says that the case's answer is the model's, and not a label.
    pub fn new(answers: &Answers, case: &Case, guess: Option<Guess>, is_recorded: bool) -> Self {
        let answer = guess.as_ref().and_then(|guess| guess.answer.as_deref()).unwrap_or_default();
        let is_right = case.answers().into_iter().any(|right| answers.agree(answer, right));
        let right = answers.labels(case.expected.as_deref().unwrap_or_default());
        let labels = right.into_iter().zip(answers.labels(answer)).map(|(right, given)| {
            let has_it = is_right || right == given;
            (right, has_it)
        });
        let row = Digest::of_parts([case.id().as_str(), case.expected.as_deref().unwrap_or_default()]);
        Self { row, is_right, labels: labels.collect(), guess, is_recorded }
    }

    fn answers_at(&self, threshold: Threshold) -> bool {
        self.guess.as_ref().is_some_and(|guess| guess.at(threshold).is_ok())
    }
}

pub fn tally<'a>(attempts: impl IntoIterator<Item = &'a Attempt>, threshold: Threshold) -> Tally {
    let mut tally = Tally::default();
    for attempt in attempts {
        let answers = attempt.answers_at(threshold);
        tally.groups += 1;
        tally.answered += usize::from(answers);
        tally.agreed += usize::from(answers && attempt.is_right);
    }
    tally
}

pub fn check(attempts: &[Attempt], threshold: Threshold, promise: f64, model_cost: Usd) -> Check {
    Check {
        promise,
        rows: Digest::of_parts(attempts.iter().map(|attempt| attempt.row.as_str())),
        tally: tally(attempts, threshold),
        recorded: tally(attempts.iter().filter(|attempt| attempt.is_recorded), threshold),
        lost: lost(attempts, threshold),
        model_cost,
    }
}

/// A rare label can be lost whole within the promised agreement. Passing its rows on to the model loses nothing.
fn lost(attempts: &[Attempt], threshold: Threshold) -> Vec<Regression> {
    let mut tallies: BTreeMap<&Facet, Tally> = BTreeMap::new();
    for attempt in attempts {
        let answers = attempt.answers_at(threshold);
        for (label, has_it) in &attempt.labels {
            let tally = tallies.entry(label).or_default();
            tally.groups += 1;
            tally.answered += usize::from(answers);
            tally.agreed += usize::from(answers && *has_it);
        }
    }
    let regression = |(label, tally): (&Facet, Tally)| {
        let wrong = tally.answered - tally.agreed;
        let kept = tally.groups - wrong;
        let is_lost = is_shown_worse(wrong, kept) || (tally.agreed == 0 && wrong >= LEAST_LOST.max(kept));
        is_lost.then(|| Regression {
            facet: label.clone(),
            cases: tally.groups,
            baseline_right: tally.groups,
            candidate_right: kept,
        })
    };
    tallies.into_iter().filter_map(regression).collect()
}
