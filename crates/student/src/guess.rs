//! What a student makes of an input, before any threshold.

use hivewright_core::student::{PassedOn, Threshold};
use serde::{Deserialize, Serialize};

use crate::answers::{Answers, Classes};

#[derive(Debug, Clone, PartialEq)]
pub struct Guess {
    /// `None` where the likeliest answer is none that it knows.
    pub(crate) answer: Option<String>,
    pub(crate) margin: f64,
    pub(crate) similarity: f64,
}

/// A guess as weights keep it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Choice {
    classes: Classes,
    margin: f32,
    pub(crate) similarity: f32,
}

impl Choice {
    /// `scores` has one for each class of each field. It is as sure as it is of its least sure field.
    pub(crate) fn of(answers: &Answers, mut scores: impl Iterator<Item = f32>, similarity: f32) -> Self {
        let mut choice = Self { classes: Vec::new(), margin: f32::MAX, similarity };
        for size in answers.sizes() {
            let mut best = (0, f32::MIN);
            let mut second = 0.0_f32;
            for (class, score) in (0..).zip(scores.by_ref().take(size)) {
                second = second.max(score.min(best.1));
                best = if score > best.1 { (class, score) } else { best };
            }
            choice.classes.push(best.0);
            choice.margin = choice.margin.min((best.1 - second).max(0.0));
        }
        choice
    }

    pub(crate) fn guess(&self, answers: &Answers) -> Guess {
        Guess {
            answer: answers.text(&self.classes),
            margin: self.margin.into(),
            similarity: self.similarity.into(),
        }
    }
}

impl Guess {
    /// Its answer, unless it leaves the input to the model.
    pub fn at(&self, threshold: Threshold) -> Result<&str, PassedOn> {
        if self.similarity < threshold.similarity {
            return Err(PassedOn::Unfamiliar);
        }
        self.answer.as_deref().filter(|_| self.margin >= threshold.margin).ok_or(PassedOn::Unsure)
    }
}
