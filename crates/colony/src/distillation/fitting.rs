//! Fitting a student, and trying it on rows, with an encoder to hand.

use std::collections::HashSet;
use std::sync::Arc;

use hivewright_core::Digest;
use hivewright_core::case::Case;
use hivewright_core::student::{Student, Threshold};
use hivewright_student::{Answers, Attempt, Fit, Ladder, Training, Weights, unrelated_texts};

use super::rows::Row;
use crate::blocking::on_thread;
use crate::encoding::Encoding;
use crate::{Progress, Result};

#[derive(Clone, Copy)]
pub(crate) struct Fitter<'a> {
    pub(crate) encoding: Encoding<'a>,
    pub(crate) encoder: &'a str,
    pub(crate) progress: &'a dyn Progress,
}

/// A student that has yet to be given its threshold.
pub(crate) struct Fitted {
    pub(crate) bytes: Vec<u8>,
    pub(crate) weights: Arc<Weights>,
    pub(crate) ladder: Ladder,
    encoder: String,
    rows: usize,
}

impl Fitted {
    pub(crate) fn student(&self, threshold: Threshold, agreement: Option<f64>) -> Student {
        let weights = Digest::of(&self.bytes);
        Student { encoder: self.encoder.clone(), weights, rows: self.rows, threshold, agreement }
    }
}

impl Fitter<'_> {
    /// Each case comes with whether it stands for the traffic, and so has a say in the threshold.
    pub(crate) async fn fit(&self, answers: Answers, cases: &[(&Case, bool)]) -> Result<Fitted> {
        let Self { encoding, encoder, progress } = *self;
        let unrelated = encoding.all(encoder, &unrelated_texts(), &()).await?;
        let dimensions = unrelated.first().map_or(0, |vector| vector.len());
        let training = Training::new(answers, cases.iter().map(|(case, _)| *case), dimensions)?;
        let vectors = encoding.all(encoder, training.texts(), progress).await?;
        progress.begin(&format!("Fitting a student on {} rows", vectors.len()), 1);
        let Fit { bytes, weights, rows, least_similarity } =
            on_thread(move || training.fit(&vectors, &unrelated)).await??;
        progress.end();

        let mut groups = HashSet::new();
        let attempt = |&(case, is_fair): &(&Case, bool)| {
            let guess =
                weights.out_of_fold(&case.input).filter(|_| is_fair && groups.insert(case.group_id()))?;
            Some(Attempt::new(weights.answers(), case, Some(guess), false))
        };
        let ladder = Ladder::new(&Vec::from_iter(cases.iter().filter_map(attempt)), least_similarity);
        Ok(Fitted { bytes, weights: Arc::new(weights), ladder, encoder: encoder.to_owned(), rows })
    }

    /// The student's attempt at each group, but for those in which it was fitted on any row.
    pub(crate) async fn attempts(&self, weights: &Arc<Weights>, groups: &[Vec<Row>]) -> Result<Vec<Attempt>> {
        let is_unseen =
            |group: &&Vec<Row>| group.iter().all(|row| weights.out_of_fold(&row.case.input).is_none());
        let rows = groups.iter().filter(is_unseen).map(|group| &group[0]);
        let rows = Vec::from_iter(rows.map(|row| (row, weights.text(&row.case.input).ok())));
        let texts = Vec::from_iter(rows.iter().filter_map(|(_, text)| text.clone()));
        let vectors = self.encoding.all(self.encoder, &texts, self.progress).await?;
        let own = weights.clone();
        let mut guesses = on_thread(move || own.guess(&texts, &vectors)).await??.into_iter();
        self.progress.end();
        let attempt = |(row, text): (&Row, Option<String>)| {
            Attempt::new(weights.answers(), &row.case, text.and_then(|_| guesses.next()), row.is_recorded)
        };
        Ok(rows.into_iter().map(attempt).collect())
    }
}
