//! The operators that need an encoder: examples that are found by meaning, and a student.

use hivewright_core::case::Case;
use hivewright_core::skill::delta::{Change, Operator};
use hivewright_core::skill::{Nearest, Skill};
use hivewright_student::Answers;

use super::constraint;
use super::pool::Idea;
use super::search::Search;
use crate::distillation::Fitter;
use crate::encoding::Encoding;
use crate::{Error, Result};

/// With fewer search cases, examples do as well as a student.
pub(super) const LEAST_CASES: usize = 100;
/// A student is tried as answering all that is familiar, and as answering where it was right this often.
const ACCURACIES: [f64; 2] = [0.0, 0.95];

impl Search<'_> {
    /// `ideas` are those of the other operators. An encoder that cannot be used is done without.
    pub(super) async fn with_embeddings(
        &self,
        parent: &Skill,
        cases: &[Case],
        mut ideas: Vec<Idea>,
    ) -> Result<Vec<Idea>> {
        let encoders = &self.worm.models.encoders;
        let Some(encoder) = encoders.usual() else { return Ok(ideas) };
        let fitter = Fitter {
            encoding: Encoding { encoders, budget: self.budget },
            encoder,
            progress: self.worm.progress,
        };
        let added = async {
            let similar = self.similar_examples(fitter, &ideas).await?;
            Ok(Vec::from_iter(similar.into_iter().chain(self.students(fitter, parent, cases).await?)))
        };
        match added.await {
            Ok(changes) => ideas.extend(changes.into_iter().map(|change| (change.operator(), vec![change]))),
            Err(error @ (Error::Model(_) | Error::Invalid(_))) => {
                self.note(format!("Worm tried no student, and found examples by their words alone: {error}"));
            }
            Err(error) => return Err(error),
        }
        Ok(ideas)
    }

    /// The last pool among `ideas`, searched by embeddings.
    async fn similar_examples(&self, fitter: Fitter<'_>, ideas: &[Idea]) -> Result<Option<Change>> {
        let pool = ideas.iter().flat_map(|(_, changes)| changes).rev().find_map(|change| match change {
            Change::Nearest(nearest) => Some(nearest),
            _ => None,
        });
        let Some(nearest) = pool.filter(|_| self.priority(Operator::SimilarExamples) > 0.0) else {
            return Ok(None);
        };
        // Better to find out now than in the race.
        fitter.encoding.one(fitter.encoder, String::new()).await?;
        Ok(Some(Change::Nearest(Nearest { encoder: Some(fitter.encoder.to_owned()), ..nearest.clone() })))
    }

    /// In the race, each case is answered as if its group had been left out of the fit.
    async fn students(&self, fitter: Fitter<'_>, parent: &Skill, cases: &[Case]) -> Result<Vec<Change>> {
        let labels = Vec::from_iter(cases.iter().filter_map(|case| case.expected.as_deref()));
        // A student that promises an agreement is the loop's to refit.
        let is_promised = self.live.student.as_ref().is_some_and(|student| student.agreement.is_some());
        let has_shape = parent.output.is_some() || constraint::infer(parent, cases).is_some();
        let applies = self.is_one_call() && has_shape && !is_promised && !self.evaluator.has_program();
        let is_wanted = applies && labels.len() >= LEAST_CASES && self.priority(Operator::Student) > 0.0;
        let Some(answers) = is_wanted.then(|| Answers::of(parent, &labels).ok()).flatten() else {
            return Ok(Vec::new());
        };
        let fitted = fitter.fit(answers, &Vec::from_iter(cases.iter().map(|case| (case, true)))).await?;
        self.worm.store.put_weights(&fitted.bytes).await?;
        let thresholds = ACCURACIES.into_iter().filter_map(|accuracy| fitted.ladder.laxest_with(accuracy));
        Ok(thresholds.map(|threshold| Change::Student(fitted.student(threshold, None))).collect())
    }
}
